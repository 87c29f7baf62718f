//! The control protocol of one machine: who is there, which plan runs, and how the others fare.

mod hearing;
mod staying;
mod telling;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::fleet::Membership;
use super::looking::Look;
use super::notice::{Notice, Report, Running};
use super::outline::Outline;
use super::peer::Peer;
use super::rota::Turns;
use super::session::{Heard, Session};
use crate::Error;
use crate::config::Config;
use crate::fleet::Roles;
use crate::link::wire::{Body, FrameError, Packet};
use crate::plan::Plan;
use crate::strategy::{Capacity, Failure};

/// How long a peer may take to appear before the log says that it is waited for.
const QUIET_WAIT: Duration = Duration::from_secs(1);

/// What the machine must act on. A peer is given by its place in [`Control::peers`].
#[derive(Debug)]
pub(super) enum Event {
    /// A peer runs this plan, and we have none.
    Plan {
        epoch: u64,
        plan: Plan,
    },
    /// The peer's former run is gone, with all that it knew.
    Restarted(usize),
    /// The peer was away and is back.
    Returned(usize),
    /// A machine that the file does not list takes part from now on.
    Joined(usize),
    /// One that had joined no longer does.
    Forgotten(usize),
    Look(usize, Look),
    /// The flow failed on another machine.
    Failed(Failure),
    /// This machine cannot take part.
    Excluded(Error),
}

#[derive(Debug)]
pub(super) struct Control {
    pub name: String,
    pub version: String,
    /// The machines that this one may have a session with. Those that run only copies leave each
    /// other out. It never shrinks, but the place of a joiner may go to another.
    pub peers: Vec<Peer>,
    /// The place of each in `peers`.
    pub places: BTreeMap<String, usize>,
    pub membership: Membership,
    /// `None` on the coordinator itself.
    pub coordinator: Option<usize>,
    /// When a machine last said hello for the first time, or else when this one started.
    pub last_greeting: Duration,
    /// Our round-trip times as the peers are told them.
    pub rtts: BTreeMap<String, Duration>,
    /// Whether anything that planning depends on has changed since this was last cleared.
    pub has_news: bool,
    /// Whether it is a process of its own that has replicated variables.
    pub gossips: bool,
    /// Tells this run from every other.
    pub incarnation: u64,
    outline: Outline,
    /// That of its outline.
    pub digest: u64,
    /// The plan, and when this machine began to run it.
    running: Option<(Running, Duration)>,
    /// Whether the plan is one that only this machine knows of.
    is_own_plan: bool,
    report: Report,
    stopping: bool,
    /// The notice of how this machine has failed.
    failure: Option<Notice>,
    finished: Option<bool>,
    pub events: VecDeque<Event>,
}

impl Control {
    pub fn new(
        now: Duration,
        (name, incarnation): (&str, u64),
        (outline, version): (Outline, &str),
        (config, roles): (&Config, Roles),
        capacity: Capacity,
    ) -> Self {
        let membership = Membership::new(roles, (name, incarnation), config, capacity);
        let peers = config.machines.iter().filter_map(|(other, settings)| {
            let only_copies = membership.roles.only_copies.contains(other);
            (other != name && !(only_copies && membership.only_copies)).then(|| {
                let session = Session::new(incarnation, config.links.down_after, capacity);
                Peer {
                    only_copies,
                    ..Peer::new(now, other.clone(), Some(settings.clone()), session)
                }
            })
        });
        let peers: Vec<_> = peers.collect();
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            coordinator: peers.iter().position(|peer| peer.name == config.coordinator),
            places: (0..).zip(&peers).map(|(at, peer)| (peer.name.clone(), at)).collect(),
            peers,
            membership,
            last_greeting: now,
            rtts: BTreeMap::new(),
            has_news: true,
            gossips: false,
            incarnation,
            digest: outline.digest(),
            outline,
            running: None,
            is_own_plan: false,
            report: Report::default(),
            stopping: false,
            failure: None,
            finished: None,
            events: VecDeque::new(),
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    pub fn shape(&self) -> u64 {
        self.outline.shape()
    }

    pub fn epoch(&self) -> u64 {
        self.running.as_ref().map_or(0, |(running, _)| running.epoch)
    }

    /// The word for this machine in a status.
    pub fn own_state(&self) -> &'static str {
        if matches!(self.failure, Some(Notice::FailedAlone(_))) { "failed" } else { "up" }
    }

    /// Starts calling a peer that this machine depends on.
    pub fn contact(&mut self, now: Duration, peer: usize) {
        let peer = &mut self.peers[peer];
        if !peer.session.is_contacted() {
            peer.announce_wait = Some(now + QUIET_WAIT);
        }
        peer.session.contact(now);
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Takes a packet from a peer, and returns its body if that is for one of the plan's links.
    pub fn handle_packet(
        &mut self,
        now: Duration,
        from: usize,
        packet: Packet,
    ) -> Result<Option<Body>, FrameError> {
        if self.peers[from].session.is_from_stranger(&packet) && self.is_over_with(from) {
            // The next run of the flow has begun there, and must not meet the end of this one.
            return Ok(None);
        }
        let peer = &mut self.peers[from];
        let (was_up, was_known) = (peer.session.is_up(), peer.session.heard().is_some());
        let heard = peer.session.handle_packet(now, packet)?;
        if !was_up && peer.session.is_up() {
            peer.announce_wait = None;
            self.events.push_back(Event::Returned(from));
            if std::mem::take(&mut peer.logged_away) {
                tracing::info!("machine `{}` is up", peer.name);
            }
        }
        match heard {
            Heard::Link(body) => {
                return Ok((peer.is_linked() || super::custody::carries(&body)).then_some(body));
            }
            Heard::NewRun => self.greet(now, from, was_known),
            // Beside a run that is leaving, the second is its successor, and waits its turn.
            Heard::Twin if !peer.said.stopping && peer.said.finished.is_none() => {
                peer.session.dismiss_twin();
                if !std::mem::replace(&mut peer.said.has_twin, true) {
                    let name = &peer.name;
                    tracing::warn!("two processes run as machine `{name}`; the second is refused");
                }
            }
            Heard::Taken => {
                let (here, there) = (&self.name, &peer.name);
                let cause = format!("machine `{here}` is running already, as `{there}` reports");
                let help = "stop that process first, or give this one a `--machine` of its own";
                self.events.push_back(Event::Excluded(Error::new(cause).help(help)));
            }
            Heard::Twin | Heard::Nothing => {}
        }
        while let Some(notice) = self.peers[from].session.poll_notice(now)? {
            self.handle_notice(now, from, notice);
        }
        self.note_rtt(from);
        Ok(None)
    }

    /// Notices peers that fell silent, and sends each of the others what it has not been told.
    pub fn advance(&mut self, now: Duration, turns: &Turns) {
        self.tell_crowd(now, turns);
        for at in turns.peers() {
            let peer = &mut self.peers[at];
            let was_up = peer.session.is_up();
            peer.session.handle_timeout(now);
            let is_missed = peer.is_member() && peer.said.finished.is_none();
            if was_up && !peer.session.is_up() && is_missed {
                tracing::warn!("machine `{}` is down; waiting for it to come back", peer.name);
                peer.logged_away = true;
            }
            if peer.announce_wait.take_if(|at| *at <= now).is_some() {
                tracing::info!("waiting for machine `{}`, which has not answered yet", peer.name);
                peer.logged_away = true;
            }
            // Only the newest of these matters, so none queues behind an unacknowledged one.
            let listens = peer.is_member() && !peer.only_copies;
            if listens && peer.session.is_drained() && self.finished.is_none() {
                if !std::mem::replace(&mut peer.said.has_rtts, true) {
                    peer.session.tell(now, &Notice::Rtts(self.rtts.clone()));
                }
                if !std::mem::replace(&mut peer.said.has_report, true) {
                    peer.session.tell(now, &Notice::Report(self.report.clone()));
                }
            }
        }
    }
}
