//! How a machine comes by its plan, and begins to run it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::Machine;
use crate::cluster::custody::SavedPlan;
use crate::cluster::peer::Peer;
use crate::cluster::work::Work;
use crate::durable::Store;
use crate::plan::Plan;
use crate::strategy::Failure;

impl Machine {
    /// Has it keep its plan and what is durable in `store`, which it closes when it exits. Call
    /// this before anything else.
    #[doc(hidden)]
    pub fn keep_in(&mut self, store: Arc<dyn Store>) {
        self.saved_plan = Some(SavedPlan::new(store, self.name(), self.control.shape()));
    }

    /// Has it call every other machine, and make no plan. One is to be [adopted](Self::adopt).
    pub fn await_plan(&mut self) {
        let now = self.now();
        self.planning = None;
        (0..self.control.peers.len()).for_each(|peer| self.control.contact(now, peer));
    }

    /// Whether every machine that it calls has said hello.
    pub fn has_met_everyone(&self) -> bool {
        self.control.peers.iter().all(Peer::is_member)
    }

    /// Runs `plan` without waiting for the coordinator. Give every machine the same one, once all
    /// have met: one that ended before that would be waited for.
    pub fn adopt(&mut self, plan: Plan) {
        self.run(1, plan, false);
    }

    pub(super) fn needs_plan(&self) -> bool {
        self.work.is_none() && self.stop.is_none()
    }

    pub(super) fn plan(&mut self, now: Duration, waker: &Waker) {
        if !self.needs_plan() || self.planning.is_none() {
            return;
        }
        let is_own = self.control.coordinator.is_some();
        match self.saved_plan.as_mut().map_or(Ok(None), |saved| saved.poll(&self.job)) {
            Ok(Some((plan, is_new))) => return self.run(1, plan, is_own && is_new),
            Ok(None) if self.saved_plan.as_ref().is_some_and(SavedPlan::is_pending) => return,
            Ok(None) => {}
            Err(error) => return self.withdraw(error),
        }
        let Some(planning) = &mut self.planning else { return };
        match (planning.advance(now, &self.job, &mut self.control), &mut self.saved_plan) {
            (Ok(Some(plan)), Some(saved)) => {
                saved.propose(&self.job, plan, waker).unwrap_or_else(|error| self.withdraw(error));
            }
            (Ok(Some(plan)), None) => self.run(1, plan, is_own),
            (Ok(None), _) => {}
            (Err(error), _) => self.fail_everywhere(Failure::Setup(error)),
        }
    }

    pub(super) fn run(&mut self, epoch: u64, plan: Plan, is_own: bool) {
        if !self.needs_plan() {
            return;
        }
        let saved = self.saved_plan.as_mut().map_or(Ok(()), |saved| saved.save(&self.job, &plan));
        let (now, store) = (self.now(), self.saved_plan.as_ref().map(SavedPlan::store));
        match saved.and_then(|()| Work::new(now, &self.job, plan.clone(), store, &mut self.control))
        {
            Ok((work, fragments)) => {
                self.control.run(self.now(), (epoch, plan), &work.linked(), is_own);
                (self.work, self.fragments) = (Some(work), fragments);
                self.rota.call_all();
            }
            Err(error) => self.withdraw(error),
        }
    }
}
