//! What a machine tells its peers of itself.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Control, Event};
use crate::cluster::notice::{Notice, Report, Running};
use crate::cluster::peer::{Said, Standing};
use crate::fleet::skill_at;
use crate::plan::Plan;

impl Control {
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

    /// Tells a run of a peer, met just now, all that it has missed.
    pub(super) fn greet(&mut self, now: Duration, to: usize, is_restart: bool) {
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

    /// Takes over a peer's round-trip time if it has moved enough to be worth telling.
    pub(super) fn note_rtt(&mut self, of: usize) {
        let peer = &self.peers[of];
        let Some(rtt) = peer.session.rtt().filter(|_| peer.settings.is_some()) else { return };
        let has_moved = |told: &Duration| told.abs_diff(rtt) > *told / 4 + Duration::from_millis(1);
        if self.rtts.get(&peer.name).is_none_or(has_moved) {
            self.rtts.insert(peer.name.clone(), rtt);
            self.has_news = true;
            self.peers.iter_mut().for_each(|peer| peer.said.has_rtts = false);
        }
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
}
