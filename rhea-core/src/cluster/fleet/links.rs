//! Makes, renews and removes the links between this machine's hubs and their members.

use std::task::Waker;
use std::time::Duration;

use super::super::inlet::Inlet;
use super::super::outlet::Outlet;
use super::super::peer::Peer;
use super::super::rota::Turns;
use super::super::work::Work;
use super::{Hub, Presence};
use crate::Error;
use crate::fleet::skill_at;
use crate::link::Demand;
use crate::share::LinkEnd;
use crate::strategy::Job;

impl Work {
    /// Makes the hubs from `ends`: those whose peer is a fleet, and those that this machine's own
    /// copies have at them.
    pub(in super::super) fn add_hubs(&mut self, now: Duration, ends: Vec<LinkEnd>, job: &Job) {
        for end in &ends {
            let Some(skill) = skill_at(&end.peer) else { continue };
            let [from, to] = [end.edge.from, end.edge.to].map(|id| &self.graph[id]);
            let node = if from.constraints.each.is_some() { to } else { from };
            let mut hub = Hub::new(now, (self.links[&end.edge], end.clone()), skill, node, job);
            for own in ends.iter().filter(|own| own.edge == end.edge && own.peer != end.peer) {
                hub.add(None, &own.peer, own.pipe.clone());
            }
            self.hubs.push(hub);
        }
    }

    /// Gives the peer `at` a link with each hub of its skills that it has none with.
    pub(in super::super) fn attach(&mut self, (at, peer): (usize, &Peer), here: &str, job: &Job) {
        for hub in self.hubs.iter_mut().filter(|hub| peer.offers(&hub.skill)) {
            if self.inlets.with(at).iter().any(|inlet| inlet.id == hub.id)
                || self.outlets.with(at).iter().any(|outlet| outlet.id == hub.id)
            {
                continue;
            }
            let end = hub.open(at, &peer.name, &job.config.limits);
            match hub.gathers() {
                true => self.inlets.insert(Inlet::new(hub.id, at, end, here, job)),
                false => self.outlets.insert(Outlet::new(hub.id, at, end, &hub.node, job)),
            }
        }
    }

    /// Removes the links of `peer` whose streams have ended, since its new run has new copies.
    pub(in super::super) fn retire_ended_copies(&mut self, peer: usize) {
        let is_spoke = |id| self.hubs.iter().any(|hub| hub.id == id);
        self.inlets.remove(peer, |inlet| is_spoke(inlet.id) && inlet.tally().closed);
        self.outlets.remove(peer, |Outlet { id, sender, .. }| {
            is_spoke(*id) && (sender.is_finished() || sender.demand() == Demand::Cancelled)
        });
    }

    /// Removes every link of a machine that had joined, and logs what is lost with them.
    pub(in super::super) fn detach(&mut self, now: Duration, peer: usize) {
        let inlets = self.inlets.remove(peer, |_| true).into_iter().map(|mut inlet| {
            inlet.abandon(now);
            (inlet.undelivered, inlet.end)
        });
        let outlets = self.outlets.remove(peer, |_| true).into_iter();
        let outlets = outlets.map(|it| (it.tally().backlog + it.end.pipe.queued() as u64, it.end));
        for (count, LinkEnd { name, peer, .. }) in inlets.chain(outlets).filter(|it| it.0 > 0) {
            tracing::warn!("dropped {count} items of link `{name}` with machine `{peer}`");
        }
        self.hubs.iter_mut().for_each(|hub| hub.remove(Some(peer)));
    }

    /// Moves messages through the hubs.
    pub(in super::super) fn advance_hubs(
        &mut self,
        now: Duration,
        job: &Job,
        peers: &mut [Peer],
        is_stopping: bool,
        (turns, waker): (&Turns, &Waker),
    ) {
        for hub in &mut self.hubs {
            let (id, had_ended) = (hub.id, hub.ended.is_some());
            for at in turns.peers() {
                let peer = &mut peers[at];
                if let Some(inlet) = self.inlets.with(at).iter().find(|inlet| inlet.id == id) {
                    hub.note(at, presence(inlet.is_paused(), peer));
                }
                if let Some(outlet) = self.outlets.with_mut(at).iter_mut().find(|it| it.id == id) {
                    let has_left =
                        outlet.sender.demand() == Demand::Left || peer.session.has_exited();
                    let is_gone = has_left || peer.is_given_up(now, &job.config.links);
                    hub.note(at, presence(is_gone, peer));
                    if is_gone && had_ended && peer.said.finished != Some(false) {
                        outlet.abandon(peer);
                    }
                }
            }
            hub.advance(now, is_stopping, waker);
            if hub.ended.is_some() && !had_ended {
                turns.wake_all();
            }
        }
    }

    /// The first error that a copy on this machine sent towards a `gather`, where errors end.
    pub(in super::super) fn copy_failure(&self, turns: &Turns) -> Option<Error> {
        let is_copied =
            |outlet: &&Outlet| self.graph[outlet.end.edge.from].constraints.each.is_some();
        let outlets = turns.peers().flat_map(|at| self.outlets.with(at));
        let sent = outlets.filter(is_copied).find_map(|outlet| outlet.error.as_ref());
        sent.or_else(|| self.hubs.iter().find_map(Hub::own_failure)).cloned()
    }

    /// Whether `error` arose in a copy.
    pub(in super::super) fn is_of_copy(&self, error: &Error) -> bool {
        let node = error.node().and_then(|name| self.graph.find(name));
        node.is_some_and(|id| self.graph[id].constraints.each.is_some())
    }
}

fn presence(is_gone: bool, peer: &Peer) -> Presence {
    match &peer.said.failure {
        _ if !is_gone => Presence::Expected,
        Some(error) => Presence::Failed(error.clone()),
        None => Presence::Gone,
    }
}
