//! The plan on disk. State lies where the plan put its nodes, so a machine that has one keeps it.

use std::sync::{Arc, Mutex};
use std::task::Waker;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::durable::fit::reconcile;
use crate::durable::keys::Kind;
use crate::durable::manifest::Manifest;
use crate::durable::{Commit, Head, Store};
use crate::fleet::skill_at;
use crate::plan::Plan;
use crate::strategy::Job;
use crate::sync::lock;

pub(in super::super) struct SavedPlan {
    store: Arc<dyn Store>,
    machine: String,
    head: Head,
    program: u64,
    was_read: bool,
    is_former: bool,
    /// A plan that this machine has made, and how its commit ended. No other machine may learn it
    /// before that, or a crash could leave the two with different plans for good.
    pending: Option<(Plan, Outcome)>,
}

type Outcome = Arc<Mutex<Option<Result<()>>>>;

#[derive(Serialize, Deserialize)]
struct Record {
    program: u64,
    plan: Plan,
}

impl SavedPlan {
    /// `program` is the digest of the machine's outline.
    pub fn new(store: Arc<dyn Store>, machine: &str, program: u64) -> Self {
        Self {
            store,
            machine: machine.to_owned(),
            head: Head::new(Kind::Machine, "plan"),
            program,
            was_read: false,
            is_former: false,
            pending: None,
        }
    }

    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    /// The stored plan, unless the program or the machines have changed so that it cannot run.
    fn load(&mut self, job: &Job) -> Result<Option<Plan>> {
        let Some(Record { program, plan }) = self.head.load(&*self.store)? else { return Ok(None) };
        let fits = program == self.program
            && job.planner.replay(&job.graph, &plan).is_ok_and(|graph| {
                plan.assignments.iter().all(|(&id, place)| {
                    let skills = &graph[id].constraints.skills;
                    let machine = job.config.machines.get(&place.machine);
                    machine.is_some_and(|machine| skills.iter().all(|skill| machine.offers(skill)))
                        || skill_at(&place.machine).is_some()
                })
            });
        if !fits {
            tracing::info!(
                "the saved plan is for another program or other machines, and is not used"
            );
        }
        Ok(fits.then_some(plan))
    }

    /// Stores `plan` ahead of any state. If that fails, so do the commits behind it.
    pub fn save(&mut self, job: &Job, plan: &Plan) -> Result<()> {
        self.pending = None;
        self.commit(job, plan, drop)
    }

    /// The same for a plan that is to run only once [`poll`](Self::poll) returns it.
    pub fn propose(&mut self, job: &Job, plan: Plan, waker: &Waker) -> Result<()> {
        let outcome = Arc::new(Mutex::new(None));
        let (told, waker) = (outcome.clone(), waker.clone());
        self.commit(job, &plan, move |ending| {
            *lock(&told) = Some(ending);
            waker.wake();
        })?;
        self.pending = Some((plan, outcome));
        Ok(())
    }

    /// Whether the plan is that of an earlier run.
    pub fn is_former(&self) -> bool {
        self.is_former
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// The plan to run, and whether this run has made it.
    pub fn poll(&mut self, job: &Job) -> Result<Option<(Plan, bool)>> {
        if !std::mem::replace(&mut self.was_read, true) {
            let plan = self.load(job)?;
            self.is_former = plan.is_some();
            return Ok(plan.map(|plan| (plan, false)));
        }
        let outcome = self.pending.as_ref().and_then(|(_, outcome)| lock(outcome).take());
        Ok(outcome.transpose()?.and_then(|()| self.pending.take()).map(|(plan, _)| (plan, true)))
    }

    /// The others have turned this machine away, so its next run must take their plan.
    pub fn forget(&self) {
        self.store.commit(Commit::new(vec![self.head.space().clear()], drop));
    }

    /// Lets another process have the store.
    pub fn close(&self) {
        self.store.close();
    }

    /// Fails, and changes nothing, if what is stored does not fit the program under `plan`.
    fn commit(
        &mut self,
        job: &Job,
        plan: &Plan,
        done: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<()> {
        let manifest =
            Manifest::of(job, &self.machine, &job.planner.replay(&job.graph, plan)?, plan)?;
        let mut writes = reconcile(&*self.store, &manifest, &job.discard)?;
        self.head.save(&Record { program: self.program, plan: plan.clone() }, &mut writes);
        self.store.commit(Commit::new(writes, done));
        Ok(())
    }
}
