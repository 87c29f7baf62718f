//! How a machine comes to its end: finished, stopped or failed.

use std::time::Duration;

use super::Machine;
use crate::Error;
use crate::cluster::custody::{Custody, SavedPlan};
use crate::cluster::ending::{Lingering, Stop};
use crate::cluster::notice::Notice;
use crate::cluster::peer::Peer;
use crate::cluster::work::Work;
use crate::link::wire::Body;
use crate::strategy::{Failure, Lane};

/// Nothing acknowledges a goodbye, so it is sent this many times.
const GOODBYES: usize = 3;
/// How long a machine that has finished stays, until another has its last writes to variables.
const HAND_OVER: Duration = Duration::from_secs(3);

impl Machine {
    /// Stops this machine's sources, and delivers what they emitted within `stop_deadline`.
    /// Machines whose links with it are all live go on, and wait for its next run.
    pub fn stop(&mut self) {
        if self.stop.is_none() && !self.has_exited {
            let now = self.now();
            self.stop = Some(Stop::new(now, &self.job.config));
            self.work.iter().for_each(|work| work.handle.stop());
            self.control.stop(now);
        }
    }

    /// The same when every machine is being stopped, so that live links drain as well.
    pub fn stop_with_all(&mut self) {
        self.stop();
        self.stop.iter_mut().for_each(|stop| stop.is_everywhere = true);
    }

    /// Ends the flow with `error`, unless it has failed already: on every machine, or only on this
    /// one if the error is its copy's.
    pub fn fail(&mut self, error: Error) {
        // Inside one process, nothing could start this machine's other nodes again.
        let is_of_copy = |work: &Work| self.job.machine.is_some() && work.is_of_copy(&error);
        if !self.control.membership.only_copies && !self.work.as_ref().is_some_and(is_of_copy) {
            self.fail_everywhere(Failure::Flow(error));
        } else if self.failure.is_none() && !self.has_exited {
            self.control.fail(self.now(), Notice::FailedAlone(error.clone()));
            self.failure = Some(Failure::Flow(error));
            self.stop();
        }
    }

    /// How the run ended, once this machine may exit.
    pub fn outcome(&self) -> Option<Result<(), Failure>> {
        self.has_exited.then(|| self.fault().cloned().map_or(Ok(()), Err))
    }

    pub(super) fn fault(&self) -> Option<&Failure> {
        self.failure.as_ref().or(self.loss.as_ref())
    }

    pub(super) fn fail_everywhere(&mut self, failure: Failure) {
        if self.failure.is_none() && !self.has_exited {
            self.control.fail(self.now(), Notice::Failed(failure.clone()));
            self.failure = Some(failure);
            self.stop_with_all();
            self.stop.iter_mut().for_each(|stop| stop.has_failed = true);
        }
    }

    /// Ends this machine alone, since it cannot take part.
    pub(super) fn withdraw(&mut self, error: Error) {
        self.failure.get_or_insert(Failure::Setup(error));
        self.stop();
    }

    pub(super) fn exit_time(&self) -> Option<Duration> {
        let Self { job, control, work, stop, .. } = self;
        let (config, work, stop) = (&job.config, work.as_ref(), stop.as_ref());
        let since = self.finished?;
        let has_former_plan = self.saved_plan.as_ref().is_some_and(SavedPlan::is_former);
        let until = Lingering { since, config, control, work, stop, has_former_plan }.until();
        if self.failure.is_some() || !self.gossip.has_unconfirmed_writes() {
            return Some(until);
        }
        let handed_over = since + HAND_OVER;
        Some(until.max(stop.map_or(handed_over, |stop| handed_over.min(stop.deadline))))
    }

    pub(super) fn exit(&mut self, send: &mut dyn FnMut(&Peer, Lane, Body)) {
        self.has_exited = true;
        self.custody().into_iter().for_each(Custody::dismiss);
        self.saved_plan.iter().for_each(SavedPlan::close);
        for peer in &self.control.peers {
            if peer.session.is_up() {
                (0..GOODBYES).for_each(|_| send(peer, Lane::Urgent, Body::Bye));
            } else if peer.has_nodes && peer.said.finished.is_none() && self.stop.is_none() {
                tracing::warn!(
                    "this machine's work is done, but how `{}` fared is unknown",
                    peer.name
                );
            }
        }
    }
}
