//! How a unit's run ends: by its streams' ends, by a stop, or by an error.
//!
//! At a stop its sources halt, and it takes what stopping senders have committed. It commits once
//! its nodes are quiet, closes its sinks, and sends its backlog for as long as there is time.

use super::super::feed::Feed;
use super::super::intake::Intake;
use super::super::journal::Journal;
use super::super::mailbox::Presence;
use super::super::outflow::{Origin, Outflow};
use super::{Stage, Unit};
use crate::executor::{Demand, End, Executor, Halt};
use crate::{Error, Moment};

impl Unit {
    /// Lets go of everything at once. What is not committed is done again by the next owner.
    pub fn dismiss(&mut self, executor: &mut Executor) {
        self.close(Stage::Abandoned, &End::Stop, executor);
        executor.dismiss();
    }

    pub(super) fn fail(&mut self, error: Error, executor: &mut Executor) {
        if self.error.is_none() {
            self.close(Stage::Abandoned, &End::Error(error.clone()), executor);
            self.error = Some(error);
        }
    }

    /// Whether to take more from `feed`.
    pub(super) fn listens_to(&self, now: Moment, feed: &Feed) -> bool {
        self.halting.is_none_or(|halting| {
            let is_stopping = match self.presence_of(&feed.channel.peer) {
                Presence::Away => false,
                Presence::Here => halting.is_everywhere,
                Presence::Stopping => true,
            };
            is_stopping && !halting.has_failed && now < halting.freeze
        })
    }

    /// Takes a stop one step further. Returns whether that leaves more to do.
    pub(super) fn wind_down(
        &mut self,
        now: Moment,
        is_busy: bool,
        executor: &mut Executor,
    ) -> bool {
        let Some(halting) = self.halting else { return false };
        self.wake_at([halting.freeze, halting.give_up].into_iter().find(|at| *at > now));
        let is_cut_off = self.is_cut_off();
        match self.stage {
            Stage::Running if now < halting.give_up && !is_cut_off => {
                let is_late = now >= halting.freeze;
                if executor.halt(if is_late { Halt::AllButSinks } else { Halt::Sources }) {
                    return true;
                }
                let is_quiet = !is_busy && !self.is_committing && !self.has_changes();
                if !is_quiet || !executor.is_settled() || (!is_late && self.expects_more(now)) {
                    return false;
                }
                self.close(Stage::Closed, &End::Stop, executor);
            }
            Stage::Unstarted | Stage::Loading | Stage::Running => {
                self.close(Stage::Abandoned, &End::Stop, executor);
            }
            Stage::Closed | Stage::Abandoned => {
                self.outflows.iter_mut().for_each(|outflow| outflow.journal.pause(&mut self.post));
                return false;
            }
        }
        true
    }

    pub(super) fn is_finished(&self) -> bool {
        let is_late = self.halting.is_some_and(|halting| self.clock.now() >= halting.give_up);
        let is_stored = !self.is_committing && !self.has_changes();
        let is_sent = |journal: &Journal| {
            journal.is_drained() || self.presence_of(&journal.channel.peer) == Presence::Away
        };
        let has_failed = self.halting.is_some_and(|halting| halting.has_failed);
        match self.stage {
            Stage::Unstarted | Stage::Loading => false,
            Stage::Running => self.is_done && is_stored && self.journals().all(Journal::is_closed),
            Stage::Closed if !is_late && !has_failed && !self.is_cut_off() => {
                self.is_done && is_stored && self.journals().all(is_sent)
            }
            Stage::Closed | Stage::Abandoned => self.is_done,
        }
    }

    fn is_cut_off(&self) -> bool {
        self.keeping.coordinator().is_some_and(|it| self.presence_of(it) == Presence::Away)
    }

    fn expects_more(&self, now: Moment) -> bool {
        let mut feeds = self.intakes.iter().flat_map(Intake::feeds);
        feeds.any(|feed| self.listens_to(now, feed) && !feed.is_spent())
            || self.spouts.iter().any(|spout| !spout.has_ended)
            || self.outflows.iter().any(Outflow::is_fed)
    }

    fn close(&mut self, stage: Stage, end: &End, executor: &mut Executor) {
        if matches!(std::mem::replace(&mut self.stage, stage), Stage::Closed | Stage::Abandoned) {
            return;
        }
        executor.close_with(end, &self.waker);
        self.gates.iter_mut().for_each(|gate| gate.close(end, executor));
        for spout in &self.spouts {
            executor.count_dropped_at(spout.border, spout.pipe.set_demand(Demand::Stopped));
        }
        for Outflow { origin, journal, .. } in &mut self.outflows {
            if let Origin::Pipe(pipe, _) = origin {
                journal.count_dropped(pipe.set_demand(Demand::Stopped));
            }
        }
    }
}
