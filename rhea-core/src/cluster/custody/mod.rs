//! The durable part of one machine's work: its units, and the letters between them and others.

mod courier;
mod grounds;
mod hosting;
mod mover;
mod saved_plan;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub(super) use courier::carries;
use courier::{Courier, run_of};
use mover::Mover;
pub(super) use saved_plan::SavedPlan;
pub use saved_plan::saved_plan;

use super::control::Control;
use super::ending::Stop;
use super::notice::{Report, Tally};
use super::peer::Peer;
use crate::durable::{
    Halting, Keeping, Letter, Mailbox, News, Owners, Post, Presence, Site, Store, Vault,
};
use crate::fleet::skill_at;
use crate::graph::{Edge, NodeId};
use crate::link::earliest;
use crate::link::wire::{Body, FrameError};
use crate::plan::Plan;
use crate::share::{Fragment, ShareHandle};
use crate::strategy::{Job, Lane};
use crate::{Error, Moment, Result};

pub(super) struct Custody {
    site: Site,
    /// The digest of the program and its plan.
    digest: u64,
    /// By their place in the layout.
    units: BTreeMap<usize, Hosted>,
    /// By a channel's name: the places of its sending and its receiving unit.
    routes: BTreeMap<String, [usize; 2]>,
    /// By peer.
    couriers: Vec<Option<Courier>>,
    owners: Owners,
    /// On the coordinator, if any unit may move.
    vault: Option<(Vault, Mover)>,
    halting: Option<Halting>,
    post: Post,
    fragments: Vec<Fragment>,
    error: Option<Error>,
    /// Whether every unit had finished when its letters were last collected.
    is_idle: bool,
    /// Whether the coordinator is known to have finished.
    is_over: bool,
}

/// A unit that runs here.
struct Hosted {
    mailbox: Arc<Mailbox>,
    handle: ShareHandle,
    /// That of its lease, or 0.
    epoch: u64,
    /// Whether the coordinator's present run was told that it has finished.
    is_reported: bool,
}

impl Custody {
    /// Starts the units of this machine that cannot move. The others wait for the coordinator.
    pub fn new(
        now: Duration,
        site: Site,
        (job, plan): (&Job, &Plan),
        store: Option<Arc<dyn Store>>,
        control: &mut Control,
    ) -> Result<Self> {
        let Site { graph, layout, here, .. } = &site;
        let plan = postcard::to_stdvec(plan).expect("a plan is plain data");
        let digest = xxhash_rust::xxh3::xxh3_64_with_seed(&plan, control.digest);
        let store = || {
            store.clone().ok_or_else(|| {
                Error::new(format!("machine `{here}` has no store for its durable nodes"))
                    .help(format!("set `state_dir` under [machines.{here}] in rhea.toml"))
            })
        };
        let ends = |edge: &Edge| [edge.from, edge.to].map(|end| layout.place_at(*edge, end));
        let routes = layout.channels.iter().map(|edge| (graph.edge_name(*edge), ends(edge)));
        let routes = routes.collect();
        let has_movable = layout.units.iter().any(|unit| unit.is_movable);
        let vault = match has_movable && control.coordinator.is_none() {
            true => Some((Vault::open(&site, digest, &job.discard, store()?)?, Mover::default())),
            false => None,
        };
        let settings = &control.membership.settings;
        let is_here =
            |place: &str| place == here || skill_at(place).is_some_and(|it| settings.offers(it));
        let own = layout
            .units
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_movable && is_here(&it.machine));
        let own = own.map(|(at, _)| Ok((at, store()?))).collect::<Result<Vec<_>>>()?;
        for at in 0..control.peers.len() {
            // Any of them may come to run a neighbour.
            if has_movable && !control.peers[at].only_copies {
                control.contact(now, at);
            }
        }
        let mut custody = Self {
            site,
            digest,
            units: BTreeMap::new(),
            routes,
            couriers: Vec::new(),
            owners: Owners::default(),
            vault,
            halting: None,
            post: Post::new(),
            fragments: Vec::new(),
            error: None,
            is_idle: false,
            is_over: false,
        };
        own.into_iter().for_each(|(at, store)| custody.host(job, at, 0, Keeping::Local(store)));
        Ok(custody)
    }

    /// The places at the far end of its channels.
    pub fn linked(&self) -> impl Iterator<Item = &str> {
        let layout = &self.site.layout;
        let neighbours = self.units.keys().flat_map(|&at| layout.neighbours(&layout.units[at]));
        neighbours.map(|(_, far)| far.machine.as_str())
    }

    pub fn take_fragments(&mut self) -> Vec<Fragment> {
        std::mem::take(&mut self.fragments)
    }

    pub fn handles(&self) -> impl Iterator<Item = &ShareHandle> {
        self.units.values().map(|unit| &unit.handle)
    }

    pub fn error(&self) -> Option<Error> {
        self.error.clone().or_else(|| self.handles().find_map(ShareHandle::error))
    }

    /// The number of the last move that it knows of, or 0.
    pub fn epoch(&self) -> u64 {
        self.owners.epoch
    }

    /// The machine that the node `id` runs on, if that may change.
    pub fn owner_of(&self, id: NodeId) -> Option<&str> {
        let owner = self.owners.units.get(&self.site.layout.unit_of(id)?.name)?;
        Some(&owner.machine)
    }

    pub fn handle_body(
        &mut self,
        now: Duration,
        job: &Job,
        (from, peer): (usize, &mut Peer),
        body: Body,
    ) -> Result<(), FrameError> {
        self.follow(now, job, from, peer);
        let Some(courier) = &mut self.couriers[from] else { return Ok(()) };
        for letter in courier.handle_body(now, peer, body)? {
            self.deliver(job, &peer.name, letter);
        }
        Ok(())
    }

    /// Passes on news and letters. Returns whether a stop has reached a unit.
    pub fn advance(
        &mut self,
        now: Duration,
        job: &Job,
        control: &mut Control,
        stop: Option<&Stop>,
        waker: &Waker,
    ) -> bool {
        control.peers.iter().enumerate().for_each(|(at, peer)| self.follow(now, job, at, peer));
        let halting = stop.map(|stop| halting(stop, job));
        if let Some(halting) = halting.filter(|new| self.halting != Some(*new)) {
            self.halting = Some(halting);
            self.tell_units(|| News::Stop(halting));
        }
        self.follow_coordinator(control);
        self.is_idle = true;
        for unit in self.units.values() {
            unit.handle.watch(waker);
            let is_finished = unit.mailbox.collect(&mut self.post, waker);
            self.is_idle &= is_finished || (self.is_over && unit.epoch > 0);
        }
        self.report_finished(job);
        if let Err(error) = self.coordinate(now, job, control, waker) {
            self.error.get_or_insert(error);
        }
        for (to, letter) in std::mem::take(&mut self.post) {
            let courier = control.find(&to).and_then(|at| self.couriers[at].as_mut());
            match courier {
                Some(courier) => courier.send(now, &letter),
                None if to == control.name => self.deliver(job, &to, letter),
                // It is told all that matters once it appears.
                None => {}
            }
        }
        if !self.post.is_empty() {
            waker.wake_by_ref();
        }
        self.follow_owners(control);
        self.units.values().any(|unit| unit.mailbox.standing(|it| it.wants_stop))
    }

    pub fn transmit(
        &mut self,
        now: Duration,
        peers: &mut [Peer],
        send: &mut dyn FnMut(&Peer, Lane, Body),
    ) {
        for (courier, peer) in self.couriers.iter_mut().zip(peers) {
            let Some(courier) = courier.as_mut().filter(|_| peer.session.is_up()) else { continue };
            while let Some((lane, body)) = courier.poll_transmit(now, peer) {
                send(peer, lane, body);
            }
        }
    }

    pub fn poll_timeout(&self, peers: &[Peer]) -> Option<Duration> {
        let couriers = self.couriers.iter().zip(peers).filter(|(_, peer)| peer.session.is_up());
        let first = couriers.filter_map(|(courier, _)| courier.as_ref()?.poll_timeout()).min();
        earliest(first, self.vault.as_ref().and_then(|(_, mover)| mover.poll_timeout()))
    }

    pub fn is_finished(&self, job: &Job, peers: &[Peer]) -> bool {
        // A sender that lacks the last acknowledgement would wait for this machine's next run.
        let mut couriers = self.couriers.iter().zip(peers).filter(|(_, peer)| peer.session.is_up());
        self.is_idle
            && couriers.all(|(courier, _)| courier.as_ref().is_none_or(Courier::is_drained))
            && (self.halting.is_some() || !self.may_get_work(job))
    }

    /// Whether all that it runs had finished in an earlier run.
    pub fn was_finished(&self) -> bool {
        let was_finished = |unit: &Hosted| unit.mailbox.standing(|it| it.was_finished);
        !self.units.is_empty() && self.units.values().all(was_finished)
    }

    /// Adds its nodes, and its ends of those `links` that are channels.
    pub fn report(&self, links: &BTreeMap<Edge, u32>, report: &mut Report) {
        report.nodes.extend(self.handles().flat_map(ShareHandle::nodes));
        let tallies = self.tallies();
        let tally = |(edge, id): (&Edge, &u32)| {
            Some((*id, *tallies.get(&self.site.graph.edge_name(*edge))?))
        };
        report.links.extend(links.iter().filter_map(tally));
    }

    /// Its ends of the channels, by name.
    fn tallies(&self) -> BTreeMap<String, Tally> {
        let counts = self.units.values().flat_map(|it| it.mailbox.standing(|it| it.counts.clone()));
        let tally = |count: crate::durable::Count| Tally {
            items: count.items,
            bytes: count.bytes,
            backlog: count.backlog,
            dropped: count.dropped,
            closed: count.is_closed,
        };
        counts.map(|(name, count)| (name, tally(count))).collect()
    }

    /// Logs what this run leaves to the next.
    pub fn log_ending(&self, job: &Job) {
        for (name, Tally { backlog, .. }) in self.tallies().iter().filter(|(_, it)| it.backlog > 0)
        {
            let items = if *backlog == 1 { "item" } else { "items" };
            tracing::warn!(
                "stopped with {backlog} {items} not delivered on link `{name}`, which keeps them \
                 for the next run"
            );
        }
        if self.was_finished() {
            tracing::warn!(
                "the flow `{}` had already finished on machine `{}`, so nothing was done again\n\
                 help: to run it afresh, start every machine with `--discard-state all`",
                job.flow,
                self.site.here
            );
        }
    }

    /// Ends its units' threads.
    pub fn dismiss(&self) {
        self.handles().for_each(ShareHandle::abort);
    }

    /// Notices a new run of `peer`, and any change in how it takes part.
    fn follow(&mut self, now: Duration, job: &Job, at: usize, peer: &Peer) {
        if self.couriers.len() <= at {
            self.couriers.resize_with(at + 1, || None);
        }
        let run = run_of(peer);
        if self.couriers[at].as_ref().map(|courier| courier.run) != run {
            let new = run.map(|run| Courier::new(&peer.name, run, &job.config.links));
            if let Some(former) = std::mem::replace(&mut self.couriers[at], new) {
                self.tell_units(|| News::Presence(former.name.clone(), Presence::Away));
            }
            self.meet(job, &peer.name);
        }
        let presence = match peer.said.stopping {
            _ if !peer.session.is_up() || peer.said.finished == Some(true) => Presence::Away,
            true => Presence::Stopping,
            false => Presence::Here,
        };
        if let Some(courier) = self.couriers[at].as_mut().filter(|it| it.presence != presence) {
            courier.presence = presence;
            courier.handle_reconnect(now);
            self.tell_units(|| News::Presence(peer.name.clone(), presence));
        }
    }

    fn deliver(&mut self, job: &Job, from: &str, letter: Letter) {
        let place = match letter {
            Letter::ToJournal(ref name, _) => self.routes.get(name).map(|[sender, _]| *sender),
            Letter::ToFeed(ref name, _) => self.routes.get(name).map(|[_, receiver]| *receiver),
            Letter::FromVault(ref lease, _) if from == job.config.coordinator => {
                self.site.layout.units.iter().position(|unit| unit.name == lease.unit)
            }
            Letter::Owners(owners) if from == job.config.coordinator => {
                return self.adopt(job, owners);
            }
            Letter::ToVault(lease, letter) => {
                let Some((vault, _)) = &mut self.vault else { return };
                return vault.handle(from, lease, letter);
            }
            Letter::Over(plan) => {
                self.is_over |= plan == self.digest;
                return;
            }
            Letter::FromVault(..) | Letter::Owners(_) => None,
        };
        if let Some(unit) = place.and_then(|at| self.units.get(&at)) {
            unit.mailbox.tell(News::Letter(from.to_owned(), letter));
        }
    }

    fn tell_units(&self, news: impl Fn() -> News) {
        self.units.values().for_each(|unit| unit.mailbox.tell(news()));
    }
}

impl Drop for Custody {
    fn drop(&mut self) {
        self.dismiss();
    }
}

fn halting(stop: &Stop, job: &Job) -> Halting {
    let freeze = stop.deadline.saturating_sub(job.config.limits.stop_deadline / 2);
    Halting {
        is_everywhere: stop.is_everywhere,
        has_failed: stop.has_failed,
        freeze: Moment::START + freeze,
        give_up: Moment::START + stop.give_up,
    }
}
