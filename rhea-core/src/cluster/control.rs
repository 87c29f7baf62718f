//! The control protocol of one machine: who is there, which plan runs, and how the others fare.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::fleet::Membership;
use super::looking::Look;
use super::notice::{Notice, Outline, Report, Running};
use super::peer::{Peer, Said, Standing};
use super::session::{Heard, Session};
use crate::Error;
use crate::config::Config;
use crate::fleet::{Roles, skill_at};
use crate::link::earliest;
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
    pub fn advance(&mut self, now: Duration) {
        self.tell_crowd(now);
        for peer in &mut self.peers {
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

    pub fn poll_timeout(&self) -> Option<Duration> {
        let each = |peer: &Peer| earliest(peer.session.poll_timeout(), peer.announce_wait);
        self.peers.iter().filter_map(each).min()
    }

    /// Tells every peer that this machine runs `plan`, in which it has links with the places
    /// `linked`. `is_own` if no other machine made it and this one is not the coordinator.
    pub fn run(
        &mut self,
        now: Duration,
        (epoch, plan): (u64, Plan),
        linked: &[&str],
        is_own: bool,
    ) {
        self.is_own_plan = is_own;
        let places: BTreeSet<_> = plan.assignments.values().map(|to| to.machine.as_str()).collect();
        // The coordinator follows every member, and any other machine those that it has links with.
        let followed = places.iter().filter(|at| self.coordinator.is_none() || linked.contains(at));
        let skills: Vec<_> = followed.filter_map(|place| skill_at(place)).collect();
        for at in 0..self.peers.len() {
            let peer = &mut self.peers[at];
            peer.has_nodes = !self.membership.only_copies
                && (places.contains(&*peer.name) || skills.iter().any(|skill| peer.offers(skill)));
            if peer.has_nodes || linked.contains(&&*peer.name) {
                self.contact(now, at);
            }
        }
        let running = Running { epoch, plan, age: Duration::ZERO };
        self.tell_all(now, &Notice::Running(running.clone()));
        self.running = Some((running, now));
    }

    /// Whether this is the coordinator of an open fleet, with no node whose end would end the flow.
    pub fn awaits_joiners(&self) -> bool {
        let mut places = self.running.iter().flat_map(|(it, _)| it.plan.assignments.values());
        self.coordinator.is_none()
            && self.membership.is_open
            && places.all(|place| place.machine != self.name)
    }

    /// Whether this machine has an address and no node, so that it is there for a fleet's gossip to
    /// outlive the coordinator. Only the coordinator knows when the fleet is done, and then exits.
    pub fn relays_gossip(&self) -> bool {
        let Some(coordinator) = self.coordinator.map(|at| &self.peers[at]) else { return false };
        let Membership { settings, roles, .. } = &self.membership;
        let mut places = self.running.iter().flat_map(|(it, _)| it.plan.assignments.values());
        self.gossips
            && settings.address.is_some()
            && !roles.skills.is_empty()
            && !roles.is_member(settings)
            && (coordinator.said.stopping || !coordinator.session.has_exited())
            && places.all(|place| place.machine != self.name)
    }

    pub fn share(&mut self, mut report: Report) {
        let unheard = self.peers.iter().filter(|peer| peer.logged_away);
        report.unheard = unheard.map(|peer| peer.name.clone()).collect();
        if report != self.report {
            self.report = report;
            self.peers.iter_mut().for_each(|peer| peer.said.has_report = false);
        }
    }

    /// Tells every peer that this machine has stopped its sources.
    pub fn stop(&mut self, now: Duration) {
        self.stopping = true;
        self.tell_all(now, &Notice::Stopping);
    }

    /// Tells every peer that the flow has failed, or this machine alone.
    pub fn fail(&mut self, now: Duration, notice: Notice) {
        self.tell_all(now, &notice);
        self.failure = Some(notice);
    }

    /// Tells every peer the last report, and that this machine has finished.
    pub fn finish(&mut self, now: Duration, report: Report, stopped: bool) {
        (self.report, self.finished) = (report, Some(stopped));
        for at in 0..self.peers.len() {
            if self.peers[at].said.standing != Standing::Foreign {
                for notice in self.last_words(at) {
                    self.peers[at].session.tell(now, &notice);
                }
            }
        }
    }

    /// Whether both this machine and `peer` have finished, and neither will need the other again.
    fn is_over_with(&self, peer: usize) -> bool {
        let has_finished = |peer: &Peer| peer.said.finished.is_some();
        let all_have = || self.peers.iter().filter(|peer| peer.has_nodes).all(has_finished);
        self.finished.is_some()
            && has_finished(&self.peers[peer])
            && (self.stopping || !self.awaits_joiners() && !self.relays_gossip() && all_have())
    }

    fn last_words(&self, to: usize) -> Vec<Notice> {
        let Some(stopped) = self.finished else { return Vec::new() };
        let mut words = Vec::new();
        if !self.peers[to].only_copies {
            words = vec![Notice::Rtts(self.rtts.clone()), Notice::Report(self.report.clone())];
        }
        words.push(Notice::Finished { stopped });
        words
    }

    fn tell_all(&mut self, now: Duration, notice: &Notice) {
        let listeners = self.peers.iter_mut().filter(|p| p.said.standing != Standing::Foreign);
        listeners.for_each(|peer| peer.session.tell(now, notice));
    }

    /// Tells a run of a peer, met just now, all that it has missed.
    fn greet(&mut self, now: Duration, to: usize, is_restart: bool) {
        if is_restart {
            self.events.push_back(Event::Restarted(to));
        }
        let running = (self.running.as_ref())
            .map(|(running, since)| Running { age: now - *since, ..running.clone() });
        let told_age = running.as_ref().map_or(Duration::ZERO, |running| running.age);
        self.peers[to].said = Said { told_age, ..Said::default() };
        let (version, like) = (self.version.clone(), self.membership.settings.like.clone());
        let hello = Notice::Hello { program: self.digest, version, like, running };
        let failed = self.failure.clone();
        let stopping = self.stopping.then_some(Notice::Stopping);
        for notice in [hello].into_iter().chain(failed).chain(stopping).chain(self.last_words(to)) {
            self.peers[to].session.tell(now, &notice);
        }
    }

    fn handle_notice(&mut self, now: Duration, from: usize, notice: Notice) {
        let peer = &mut self.peers[from];
        match notice {
            Notice::Hello { program, version, like, running } => {
                peer.said.version = version;
                if program != self.digest {
                    (peer.said.standing, self.has_news) = (Standing::Foreign, true);
                    return peer.session.tell(now, &Notice::Outline(self.outline.clone()));
                }
                if !peer.is_listed && !self.admit(now, from, like) {
                    return;
                }
                let peer = &mut self.peers[from];
                peer.said.standing = Standing::Greeted;
                self.is_own_plan &=
                    !(self.membership.only_copies && self.coordinator == Some(from));
                if !std::mem::replace(&mut peer.ever_greeted, true) && !peer.only_copies {
                    self.last_greeting = now;
                }
                self.has_news = true;
                if let Some(running) = running {
                    self.handle_running(from, running);
                }
            }
            Notice::Outline(theirs) => self.handle_outline(from, &theirs),
            _ if !peer.is_member() => {}
            Notice::Running(running) => self.handle_running(from, running),
            Notice::Rtts(rtts) => (peer.said.rtts, self.has_news) = (rtts, true),
            Notice::Report(report) if peer.said.standing == Standing::Running => {
                peer.report = report;
            }
            Notice::Report(_) => {}
            // A member only passes on what it was told, and never ends the flow itself.
            Notice::Failed(_) if peer.only_copies => {}
            Notice::FailedAlone(error) => {
                tracing::error!(
                    "machine `{}` has failed, and the others go on: {error}",
                    peer.name
                );
                peer.said.failure = Some(error);
            }
            Notice::Refused(error) if self.membership.settings.like.is_some() => {
                // It will take nothing from our links, so the stop must not wait for them.
                peer.said.standing = Standing::Foreign;
                self.events.push_back(Event::Excluded(error));
            }
            Notice::Refused(_) => {}
            Notice::Crowd(senders) => peer.session.path.share_with(senders),
            Notice::Look(look) => self.events.push_back(Event::Look(from, look)),
            Notice::Failed(failure) => self.events.push_back(Event::Failed(failure)),
            Notice::Stopping => peer.said.stopping = true,
            Notice::Finished { stopped } => peer.said.finished = Some(stopped),
        }
    }

    fn handle_running(&mut self, from: usize, theirs: Running) {
        let peer = &mut self.peers[from];
        if peer.only_copies || self.membership.only_copies {
            // The outlines agree, and that covers all that joins the two.
            peer.said.standing = Standing::Running;
            return;
        }
        let offered = self.events.iter().find_map(|event| match event {
            Event::Plan { plan, .. } => Some(plan),
            _ => None,
        });
        let Some(ours) = self.running.as_ref().map(|(ours, _)| &ours.plan).or(offered) else {
            peer.said.standing = Standing::Running;
            return self.events.push_back(Event::Plan { epoch: theirs.epoch, plan: theirs.plan });
        };
        if *ours == theirs.plan {
            peer.said.standing = Standing::Running;
            self.is_own_plan &= self.coordinator != Some(from);
            return;
        }
        peer.said.standing = Standing::Foreign;
        let cause = format!(
            "`{}` and `{}` run different plans, since one restarted while they were cut off",
            self.name, peer.name
        );
        // Both compare the same two ages, so exactly one gives way.
        if (peer.said.told_age, &self.name) < (theirs.age, &peer.name) {
            let help = format!("start `{}` again, and it takes the plan that runs", self.name);
            self.events.push_back(Event::Excluded(Error::new(cause).help(help)));
        } else {
            tracing::warn!("{cause}\nhelp: start `{}` again", peer.name);
        }
    }

    fn handle_outline(&mut self, from: usize, theirs: &Outline) {
        let (here, there) = (&self.name, &self.peers[from].name);
        let difference = self.outline.difference(here, theirs, there);
        let help = "run the same program on every machine, with the same rhea.toml and the same \
                    flags; only those that configure a source or a sink may differ";
        if self.coordinator == Some(from) && (self.running.is_none() || self.is_own_plan) {
            let cause = format!(
                "machine `{here}` runs another flow than the coordinator `{there}`: {difference}"
            );
            self.events.push_back(Event::Excluded(Error::new(cause).help(help)));
        } else {
            tracing::error!(
                "machine `{there}` runs another flow, and takes no part: {difference}\nhelp: {help}"
            );
        }
    }

    /// Takes over a peer's round-trip time if it has moved enough to be worth telling.
    fn note_rtt(&mut self, of: usize) {
        let peer = &self.peers[of];
        let Some(rtt) = peer.session.rtt().filter(|_| peer.settings.is_some()) else { return };
        let has_moved = |told: &Duration| told.abs_diff(rtt) > *told / 4 + Duration::from_millis(1);
        if self.rtts.get(&peer.name).is_none_or(has_moved) {
            self.rtts.insert(peer.name.clone(), rtt);
            self.has_news = true;
            self.peers.iter_mut().for_each(|peer| peer.said.has_rtts = false);
        }
    }
}
