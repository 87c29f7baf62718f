//! What a machine shows of itself to a caller.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::channel::oneshot;

use super::Machine;
use crate::cluster::control::Control;
use crate::cluster::custody::Custody;
use crate::cluster::notice::Report;
use crate::cluster::peer::Peer;
use crate::cluster::status::{Account, describe};
use crate::cluster::work::Work;
use crate::plan::Plan;
use crate::replica::Replicas;
use crate::status::{EdgeStatus, Status, Subject, diagnose};
use crate::strategy::Failure;

impl Machine {
    /// The whole flow, with the other machines as they last reported.
    pub fn status(&self) -> Status {
        self.status_with([])
    }

    /// The same, with the present counters of `others`, which run in this process.
    pub fn status_with<'a>(&'a self, others: impl IntoIterator<Item = &'a Self>) -> Status {
        let peers = self.control.peers.iter().filter(|peer| peer.is_shown()).map(|peer| {
            let (version, rtts, report) =
                (&peer.said.version, &peer.said.rtts, peer.report.clone());
            let settings = peer.settings.as_ref();
            (peer.name.as_str(), Account { state: peer.state(), version, rtts, report, settings })
        });
        let local = others.into_iter().chain([self]).map(|machine| {
            let Control { name, version, rtts, membership, .. } = &machine.control;
            let (state, settings) = (machine.control.own_state(), Some(&membership.settings));
            (name.as_str(), Account { state, version, rtts, report: machine.report(), settings })
        });
        let mut accounts = BTreeMap::new();
        accounts.extend(peers.chain(local));
        let until = if self.has_exited { self.advanced } else { self.now() };
        let mut status = Status {
            flow: self.job.flow.clone(),
            epoch: self.control.epoch().max(self.custody().map_or(0, Custody::epoch)),
            seconds: (until - self.started).as_secs_f64(),
            error: self.fault().map(Failure::to_string),
            ..Status::default()
        };
        let only = self.control.membership.only_copies.then_some(self.name());
        describe(&mut status, self.work.as_ref(), &accounts, only);
        status.edges = self.work.iter().flat_map(|work| EdgeStatus::all_of(&work.graph)).collect();
        diagnose(&mut status);
        status
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.control.name
    }

    /// Its variables.
    pub fn variables(&self) -> Replicas {
        self.gossip.replicas().clone()
    }

    /// The plan that runs.
    pub fn running_plan(&self) -> Option<&Plan> {
        self.work.as_ref().map(|work| &work.plan)
    }

    /// Asks `machine` what one of its nodes shows. With nothing to see, the answer is cancelled.
    #[doc(hidden)]
    pub fn look(&mut self, machine: &str, subject: Subject) -> oneshot::Receiver<Bytes> {
        let (reply, answer) = oneshot::channel();
        let peer = self.control.find(machine).map(|at| &self.control.peers[at]);
        if !self.has_exited && peer.map_or(machine == self.control.name, Peer::is_linked) {
            self.looking.ask(self.now(), peer.map(|peer| peer.name.clone()), subject, reply);
        }
        answer
    }

    pub(super) fn report(&self) -> Report {
        self.work.as_ref().map(Work::report).unwrap_or_default()
    }
}
