//! The share of the plan that runs on this machine, with its links.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::by_peer::ByPeer;
use super::control::Control;
use super::custody::{Custody, carries};
use super::ending::Stop;
use super::fleet::Hub;
use super::inlet::Inlet;
use super::notice::{Report, Tally};
use super::outlet::Outlet;
use super::peer::Peer;
use super::rota::Turns;
use crate::config::Delivery;
use crate::durable::{Reach, Site, Store};
use crate::executor::Environment;
use crate::fleet::skill_at;
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::link::earliest;
use crate::link::wire::{Body, FrameError};
use crate::plan::Plan;
use crate::share::{Fragment, LinkEnd, Share, ShareHandle};
use crate::strategy::{Job, Lane};
use crate::{Error, Result};

pub(super) struct Work {
    /// The graph after the plan's rewrites.
    pub graph: FlowGraph,
    pub plan: Plan,
    /// The id of each edge between two machines. A fleet's edge has one for all its links.
    pub links: BTreeMap<Edge, u32>,
    pub handle: ShareHandle,
    pub outlets: ByPeer<Outlet>,
    pub inlets: ByPeer<Inlet>,
    pub hubs: Vec<Hub>,
    /// If anything in the flow is durable.
    pub custody: Option<Custody>,
    is_aborted: bool,
}

impl Work {
    pub fn new(
        now: Duration,
        job: &Job,
        plan: Plan,
        store: Option<Arc<dyn Store>>,
        control: &mut Control,
    ) -> Result<(Self, Vec<Fragment>)> {
        let graph = job.planner.replay(&job.graph, &plan)?;
        let mut places = plan.assignments.values().map(|place| &place.machine);
        let is_known =
            |name: &str| job.config.machines.contains_key(name) || skill_at(name).is_some();
        if let Some(unknown) = places.find(|name| !is_known(name)) {
            return Err(Error::new(format!(
                "the plan uses machine `{unknown}`, which is unknown here"
            ))
            .help("give every machine the same rhea.toml"));
        }
        let mut environment = Environment::new(job.clock.clone(), &job.config);
        environment.machine = control.name.as_str().into();
        environment.resources = job.resources.clone();
        environment.pooling =
            crate::pool::Pooling::of(job).filter(|_| !has_durable_stretch(&graph, job));
        let offers = |skill: &str| control.membership.settings.offers(skill);
        let mut share = Share::with_copies(&graph, &plan, &control.name, offers, &environment)?;
        let ends =
            |edge: &Edge| [edge.from, edge.to].map(|id| plan.assignments[&id].machine.as_str());
        let cut = graph
            .edges()
            .into_iter()
            .filter(|edge| ends(edge)[0] != ends(edge)[1] || share.layout.channels.contains(edge));
        // A fleet's come first, since members number them from plans of their own.
        let of_fleets = graph.fleet_edges();
        let cut = of_fleets.iter().copied().chain(cut.filter(|edge| !of_fleets.contains(edge)));
        let links: BTreeMap<_, _> = cut.zip(1..).collect();
        for peer in &mut control.peers {
            let routes = links.keys().map(ends).filter(|[_, to]| *to == peer.name);
            peer.session.path.share_with(routes.collect::<BTreeSet<_>>().len());
        }
        let is_at_hub =
            |end: &mut LinkEnd| end.peer == control.name || skill_at(&end.peer).is_some();
        let mut at_hubs: Vec<_> = share.outgoing.extract_if(.., is_at_hub).collect();
        at_hubs.extend(share.incoming.extract_if(.., is_at_hub));
        let peer = |name: &str| control.find(name).expect("the plan's machines are known");
        let outlets = share.outgoing.into_iter().map(|end| {
            let (id, from) = (links[&end.edge], &graph[end.edge.from]);
            Outlet::new(id, peer(&end.peer), end, from, job)
        });
        let inlets = (share.incoming.into_iter())
            .map(|end| Inlet::new(links[&end.edge], peer(&end.peer), end, &control.name, job));
        let (outlets, inlets) = (outlets.collect(), inlets.collect());
        let custody = (!share.layout.units.is_empty()).then(|| {
            let (here, graph, seed) = (control.name.clone(), graph.clone(), control.incarnation);
            let (layout, pipes) = (share.layout, share.borders);
            Custody::new(
                now,
                Site { here, graph, layout, environment, pipes, seed },
                (job, &plan),
                store,
                control,
            )
        });
        let mut work = Self {
            custody: custody.transpose()?,
            graph,
            plan,
            links,
            handle: share.handle,
            outlets,
            inlets,
            hubs: Vec::new(),
            is_aborted: false,
        };
        work.add_hubs(now, at_hubs, job);
        control.peers.iter().enumerate().for_each(|peer| work.attach(peer, &control.name, job));
        Ok((work, share.fragments))
    }

    /// The machines that it has links with, and the places of the fleets that it has hubs for.
    pub fn linked(&self) -> Vec<&str> {
        let ends =
            self.outlets.iter().map(|it| &it.end).chain(self.inlets.iter().map(|it| &it.end));
        let ends = ends.chain(self.hubs.iter().map(|hub| &hub.end));
        ends.map(|end| end.peer.as_str())
            .chain(self.custody.iter().flat_map(Custody::linked))
            .collect()
    }

    pub fn handle_body(
        &mut self,
        now: Duration,
        job: &Job,
        (from, peer): (usize, &mut Peer),
        body: Body,
    ) -> Result<(), FrameError> {
        if let Some(custody) = self.custody.as_mut().filter(|_| carries(&body)) {
            return custody.handle_body(now, job, (from, peer), body);
        }
        const UNKNOWN: FrameError = FrameError::Invalid("link");
        let mut inlets = self.inlets.with_mut(from).iter_mut();
        let mut outlets = self.outlets.with_mut(from).iter_mut();
        match body {
            Body::Segment(segment) => {
                let inlet = inlets.find(|inlet| inlet.id == segment.link).ok_or(UNKNOWN)?;
                inlet.receiver.handle_segment(now, segment)
            }
            Body::Probe(probe) => {
                let inlet = inlets.find(|inlet| inlet.id == probe.link).ok_or(UNKNOWN)?;
                inlet.receiver.handle_probe(now, probe);
                Ok(())
            }
            Body::Ack(ack) => {
                let outlet = outlets.find(|outlet| outlet.id == ack.link).ok_or(UNKNOWN)?;
                outlet.sender.handle_ack(now, &ack, &mut peer.session.path)
            }
            Body::Ping { .. } | Body::Pong { .. } | Body::Bye | Body::Taken => Ok(()),
        }
    }

    /// Ends the back-off of the links with `peer`.
    pub fn handle_reconnect(&mut self, now: Duration, peer: usize) {
        let outlets = self.outlets.with_mut(peer).iter_mut();
        outlets.for_each(|outlet| outlet.sender.handle_reconnect(now));
        let inlets = self.inlets.with_mut(peer).iter_mut();
        inlets.for_each(|inlet| inlet.receiver.handle_reconnect(now));
    }

    /// Starts the links with `peer` afresh. Fails if one that leaves this machine cannot go on.
    pub fn handle_restart(
        &mut self,
        now: Duration,
        peer: usize,
        control: &mut Control,
        job: &Job,
    ) -> Result<()> {
        self.retire_ended_copies(peer);
        let (here, path) = (&control.name, &mut control.peers[peer].session.path);
        let inlets = self.inlets.with_mut(peer).iter_mut();
        inlets.for_each(|inlet| inlet.handle_restart(now));
        let outlets = self.outlets.with_mut(peer).iter_mut();
        let outcomes: Vec<_> = outlets.map(|outlet| outlet.handle_restart(here, path)).collect();
        self.attach((peer, &control.peers[peer]), here, job);
        outcomes.into_iter().collect()
    }

    /// Moves messages between pipes and links. Returns whether a stop has reached this machine.
    pub fn advance(
        &mut self,
        now: Duration,
        job: &Job,
        peers: &mut [Peer],
        stop: Option<&Stop>,
        (turns, waker): (&Turns, &Waker),
    ) -> bool {
        let mut is_stopped = self.handle.is_asked_to_stop();
        for (at, waker) in &turns.wakers {
            for inlet in self.inlets.with_mut(*at) {
                is_stopped |= inlet.advance(now, job, &peers[*at], stop, waker);
            }
        }
        self.advance_hubs(now, job, peers, stop.is_some(), (turns, waker));
        for (at, waker) in &turns.wakers {
            for outlet in self.outlets.with_mut(*at) {
                outlet.advance(now, job, &mut peers[*at], stop, waker);
                if stop.is_none() && outlet.is_stranded(&peers[*at]) {
                    let (peer, link) = (&outlet.end.peer, &outlet.end.name);
                    tracing::info!(
                        "stopping, since machine `{peer}` stops and link `{link}` cannot resume"
                    );
                    is_stopped = true;
                }
            }
        }
        is_stopped
    }

    /// Gives `send` every frame that is due: acknowledgements, then a segment to each peer in turn.
    pub fn transmit(
        &mut self,
        now: Duration,
        (peers, turns): (&mut [Peer], &Turns),
        send: &mut dyn FnMut(&Peer, Lane, Body),
    ) {
        let mut linked: Vec<_> = turns.peers().filter(|&at| peers[at].is_linked()).collect();
        for &at in &linked {
            for inlet in self.inlets.with_mut(at) {
                if let Some(ack) = inlet.receiver.poll_transmit(now, &peers[at].session.path) {
                    send(&peers[at], Lane::Urgent, ack);
                }
            }
        }
        while !linked.is_empty() {
            linked.retain(|&at| {
                let next = next_frame(now, self.outlets.with_mut(at), &mut peers[at]);
                next.map(|(lane, body)| send(&peers[at], lane, body)).is_some()
            });
        }
        self.custody.iter_mut().for_each(|custody| custody.transmit(now, peers, send));
    }

    /// When the links with the peer `at` need a turn.
    pub fn poll_links(&self, job: &Job, (at, peer): (usize, &Peer)) -> Option<Duration> {
        let outlets = self.outlets.with(at).iter().filter_map(|outlet| {
            let retry = outlet.sender.poll_timeout().filter(|_| peer.is_linked());
            earliest(retry, outlet.last_ack_deadline(job, peer))
        });
        let inlets = self.inlets.with(at).iter().filter_map(|inlet| inlet.poll_timeout(job, peer));
        outlets.chain(inlets).min()
    }

    /// When all but the links needs a turn.
    pub fn poll_timeout(&self, peers: &[Peer]) -> Option<Duration> {
        let durable = self.custody.as_ref().and_then(|custody| custody.poll_timeout(peers));
        self.hubs.iter().filter_map(Hub::poll_timeout).chain(durable).min()
    }

    pub fn is_finished(&self, job: &Job, peers: &[Peer]) -> bool {
        self.handle.is_done()
            && self.custody.as_ref().is_none_or(|custody| custody.is_finished(job, peers))
            && self.outlets.iter().all(Outlet::is_finished)
            && self.inlets.iter().all(|inlet| inlet.is_finished(&peers[inlet.peer]))
    }

    /// Has the fragments give up, and counts what still waits for them.
    pub fn abort(&mut self, now: Duration) {
        if !std::mem::replace(&mut self.is_aborted, true) {
            tracing::warn!("{}", Error::late_stop().cause());
            self.handle.abort();
            self.inlets.iter_mut().for_each(|inlet| inlet.abandon(now));
        }
    }

    /// Whether a link with `peer` carries a stream that no successor could take up.
    pub fn is_bound_to(&self, peer: usize) -> bool {
        let outlets = self.outlets.with(peer).iter().map(|outlet| &outlet.end);
        outlets.chain(self.inlets.with(peer).iter().map(|inlet| &inlet.end)).any(|end| !end.live)
    }

    /// Logs what a stop could not deliver. Fails if that breaks a promise.
    pub fn account_for_stop(&self) -> Result<()> {
        // A `broadcast` owes nothing to a member that has left.
        let is_owed = |outlet: &Outlet| {
            self.hubs.iter().all(|hub| hub.id != outlet.id || hub.expects(outlet.peer))
        };
        let outlets = self.outlets.iter().map(|it| (it.undelivered(), "to", &it.end, is_owed(it)));
        let inlets = self.inlets.iter().map(|it| (it.undelivered, "from", &it.end, true));
        let mut lost = 0;
        for (count, way, end, is_owed) in outlets.chain(inlets).filter(|(count, ..)| *count > 0) {
            let (LinkEnd { name, peer, delivery, .. }, items) = (end, items(count));
            tracing::warn!(
                "stopped with {items} not delivered on link `{name}` {way} machine `{peer}`"
            );
            lost += if is_owed && *delivery != Delivery::Latest { count } else { 0 };
        }
        match lost {
            _ if self.is_aborted => Err(Error::late_stop()),
            0 => Ok(()),
            _ => Err(Error::new(format!("the stop could not deliver {}", items(lost))).help(
                "stop a sender while its receivers run, or give the stream `durable` delivery, \
                 which keeps its items for the next run",
            )),
        }
    }

    /// Where the node `id` runs now: a machine, or the place of a fleet's copies.
    pub fn place_of(&self, id: NodeId) -> &str {
        let moved = self.custody.as_ref().and_then(|custody| custody.owner_of(id));
        moved.unwrap_or(&self.plan.assignments[&id].machine)
    }

    /// The handles on all its fragments.
    pub fn handles(&self) -> Vec<&ShareHandle> {
        self.custody.iter().flat_map(Custody::handles).chain([&self.handle]).collect()
    }

    pub fn report(&self) -> Report {
        let mut report = Report { nodes: self.handle.nodes(), ..Report::default() };
        let outlets = self.outlets.iter().map(|it| (it.id, it.peer, &it.end, it.tally()));
        let inlets = self.inlets.iter().map(|it| (it.id, it.peer, &it.end, it.tally()));
        for (id, peer, end, tally) in outlets.chain(inlets) {
            match self.hubs.iter().find(|hub| hub.id == id) {
                Some(hub) => {
                    let dropped = tally.dropped + hub.dropped(peer);
                    report.spokes.insert((id, end.peer.clone()), Tally { dropped, ..tally })
                }
                None => report.links.insert(id, tally),
            };
        }
        self.custody.iter().for_each(|custody| custody.report(&self.links, &mut report));
        report
    }
}

fn items(count: u64) -> String {
    format!("{count} {}", if count == 1 { "item" } else { "items" })
}

/// A pool's workers commit nothing, so a durable stretch runs in one fragment.
fn has_durable_stretch(graph: &FlowGraph, job: &Job) -> bool {
    let durable = Reach::of(graph, &job.config.links).nodes;
    crate::pool::Stretch::all(graph).iter().any(|stretch| !stretch.nodes.is_disjoint(&durable))
}

/// The next frame of the `outlets` to `peer`, which take turns with their bulk.
fn next_frame(now: Duration, outlets: &mut [Outlet], peer: &mut Peer) -> Option<(Lane, Body)> {
    let (count, first) = (outlets.len(), peer.next_link);
    (first..first + count).map(|at| at % count).find_map(|at| {
        let (lane, body) = outlets[at].sender.poll_transmit(now, &mut peer.session.path)?;
        if lane == Lane::Bulk {
            peer.next_link = at + 1;
        }
        Some((lane, body))
    })
}

/// Once nothing serves the pipes, a fragment could wait on one for ever.
impl Drop for Work {
    fn drop(&mut self) {
        self.handle.abort();
    }
}
