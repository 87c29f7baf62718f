//! How long a machine stays once it is stopped or has finished.

use std::time::Duration;

use super::control::Control;
use super::peer::{Peer, Standing};
use super::work::Work;
use crate::config::Config;

/// How long a live link goes on after a stop, in case its sender is being stopped too.
const GRACE: Duration = Duration::from_millis(250);
/// A machine that has finished waits this many times `down_after` for a silent one.
const LINGER: u32 = 10;
/// The same if it had finished in an earlier run.
const RERUN_LINGER: u32 = 3;
/// How long a member that has finished goes on calling a coordinator that it has never heard.
const LONGEST_CALL: Duration = Duration::from_secs(10);

/// The steps of a stop, all of which lie within `stop_deadline`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stop {
    /// Whether every machine stops, so that live links drain too.
    pub is_everywhere: bool,
    pub has_failed: bool,
    /// When a live link is left to a successor.
    pub grace: Duration,
    /// When links are given up, which leaves the fragments time to finish their sinks.
    pub give_up: Duration,
    /// When the fragments are made to give up.
    pub abort: Duration,
    pub deadline: Duration,
}

impl Stop {
    pub fn new(now: Duration, config: &Config) -> Self {
        let allowed = config.limits.stop_deadline;
        let deadline = now.saturating_add(allowed);
        let step = (allowed / 10).min(Duration::from_millis(500));
        Self {
            is_everywhere: false,
            has_failed: false,
            grace: now + GRACE,
            give_up: deadline - step * 2,
            abort: deadline - step,
            deadline,
        }
    }

    /// The first step after `now`.
    pub fn next_step(&self, now: Duration) -> Option<Duration> {
        [self.grace, self.give_up, self.abort, self.deadline]
            .into_iter()
            .filter(|at| *at > now)
            .min()
    }
}

/// A machine that has done its own work, and stays for the others: to acknowledge again what they
/// missed, and to learn their last counters and whether they failed.
pub(super) struct Lingering<'a> {
    pub since: Duration,
    pub config: &'a Config,
    pub control: &'a Control,
    pub work: Option<&'a Work>,
    pub stop: Option<&'a Stop>,
    /// Whether an earlier run had the plan, and so may have handed it out.
    pub has_former_plan: bool,
}

impl Lingering<'_> {
    /// When it may exit, if nothing more is heard. `Duration::MAX` means never.
    pub fn until(&self) -> Duration {
        let peers = self.control.peers.iter().enumerate();
        let each = peers.map(|(at, peer)| self.until_told(peer).max(self.until_finished(at, peer)));
        let until = each.max().unwrap_or_default().max(self.until_met());
        self.stop.map_or(until, |stop| until.min(stop.deadline))
    }

    /// A coordinator or a relay stays for those that may come, and a member for a moment to be seen.
    fn until_met(&self) -> Duration {
        let coordinator = self.control.coordinator.map(|at| &self.control.peers[at]);
        match coordinator {
            _ if self.stop.is_some() => Duration::ZERO,
            Some(peer) if self.control.membership.only_copies && peer.session.heard().is_none() => {
                self.since.saturating_add(self.config.links.down_after.min(LONGEST_CALL))
            }
            _ if self.control.awaits_joiners() || self.control.relays_gossip() => Duration::MAX,
            _ => Duration::ZERO,
        }
    }

    fn until_told(&self, peer: &Peer) -> Duration {
        match peer.session.heard() {
            Some(heard) if !peer.session.is_drained() && !peer.session.has_exited() => {
                heard.saturating_add(self.config.links.down_after)
            }
            _ => Duration::ZERO,
        }
    }

    fn until_finished(&self, at: usize, peer: &Peer) -> Duration {
        let down_after = self.config.links.down_after;
        // A durable peer that was stopped comes back, and may lack the last acknowledgement.
        let may_return = self.is_durable() && self.stop.is_none();
        if peer.said.finished.is_some_and(|was_stopped| !(was_stopped && may_return)) {
            return Duration::ZERO;
        }
        match self.stop {
            Some(_) if !peer.is_member() || peer.session.has_exited() => Duration::ZERO,
            Some(stop) if stop.has_failed => stop.deadline,
            Some(_) if peer.is_linked() && self.work.is_some_and(|work| work.is_bound_to(at)) => {
                self.since + down_after / 3
            }
            Some(_) => Duration::ZERO,
            None if !peer.has_nodes => Duration::ZERO,
            // It says no last words to another program.
            None if peer.said.standing == Standing::Foreign && self.is_durable() => {
                self.since.saturating_add(down_after)
            }
            // No peer can need much of a run that had nothing left to do.
            None if self.is_rerun() && !peer.session.is_up() => {
                self.since.saturating_add(down_after.saturating_mul(RERUN_LINGER))
            }
            None if self.owes_a_plan(peer) || self.relays_for(peer) => Duration::MAX,
            None => {
                let last = peer.session.heard().unwrap_or_default().max(self.since);
                last.saturating_add(down_after.saturating_mul(LINGER))
            }
        }
    }

    fn is_durable(&self) -> bool {
        self.work.is_some_and(|work| work.custody.is_some())
    }

    fn is_rerun(&self) -> bool {
        self.work.and_then(|work| work.custody.as_ref()).is_some_and(|it| it.was_finished())
    }

    /// Two machines without an address need this one in order to meet again after an outage.
    fn relays_for(&self, peer: &Peer) -> bool {
        let listens =
            |name: &str| self.config.machines.get(name).is_some_and(|it| it.address.is_some());
        let needs_relay = |peer: &Peer| {
            peer.has_nodes
                && !peer.only_copies
                && peer.said.finished != Some(false)
                && !listens(&peer.name)
        };
        listens(&self.control.name)
            && needs_relay(peer)
            && self.control.peers.iter().any(|other| other.name != peer.name && needs_relay(other))
    }

    /// The coordinator stays for a machine that has never had the plan. If it has no node of its
    /// own, then handing out the plan is all that it is there for.
    fn owes_a_plan(&self, peer: &Peer) -> bool {
        let mut places = self.work.into_iter().flat_map(|work| work.plan.assignments.values());
        self.control.coordinator.is_none()
            && (!peer.ever_greeted && !peer.only_copies && !self.has_former_plan
                || places.all(|place| place.machine != self.control.name))
    }
}
