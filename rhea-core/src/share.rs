//! One machine's share of a plan: its fragments, and the ends of its links.

mod copies;
mod durable;
mod seated;
mod starting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use bytes::Bytes;
use futures::task::AtomicWaker;
#[doc(hidden)]
pub use seated::{Bidding, Line};
use starting::FirstTurn;
#[doc(hidden)]
pub use starting::Starting;

use crate::batch::ItemType;
use crate::config::{Delivery, Overflow};
use crate::durable::{Layout, Unit};
use crate::executor::{Blueprint, Environment, Executor, Lookout, Notes, Pipe, Step};
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::plan::Plan;
use crate::pool::Seat;
use crate::status::{Counters, NodeStatus, Subject};
use crate::sync::lock;
use crate::{Clock, Error, Moment, Result};

/// What one machine runs.
#[non_exhaustive]
pub struct Share {
    /// For the machine's evaluation.
    pub fragments: Vec<Fragment>,
    /// The edges that leave the machine. The link is the consumer of each pipe.
    pub outgoing: Vec<LinkEnd>,
    /// The edges that enter the machine. The link is the producer of each pipe.
    pub incoming: Vec<LinkEnd>,
    /// Watches and stops the fragments.
    pub handle: ShareHandle,
    /// The durable units of the plan. Their nodes and channels are no part of the above.
    pub(crate) layout: Layout,
    /// The other edges into and out of this machine's units.
    pub(crate) borders: BTreeMap<Edge, Pipe>,
}

/// This machine's end of an edge that the plan cuts.
#[derive(Clone)]
#[non_exhaustive]
pub struct LinkEnd {
    /// The edge.
    pub edge: Edge,
    /// Its [name](FlowGraph::edge_name).
    pub name: String,
    /// The machine at the other end.
    pub peer: String,
    /// The type of its items.
    pub item_type: ItemType,
    /// Its promise.
    pub delivery: Delivery,
    /// Whether it is open from the start. If not, the consumer's demand must cross the link.
    pub open: bool,
    /// Whether it goes on with a gap when an end restarts: all its sources are live or resume
    /// where they were, or it is a fleet's, whose members come and go.
    pub live: bool,
    /// Whether one of its ends is a copy. At the other, `peer` is the [place](crate::fleet::place)
    /// of all the copies.
    pub fleet: bool,
    /// Its own limits, if it has any.
    pub overflow: Overflow,
    /// To or from the fragment.
    pub pipe: Pipe,
}

impl Share {
    /// The part of `plan` that `machine` runs. `graph` is the graph after the plan's rewrites.
    pub fn new(
        graph: &FlowGraph,
        plan: &Plan,
        machine: &str,
        environment: &Environment,
    ) -> Result<Self> {
        Self::with_copies(graph, plan, machine, |_| false, environment)
    }

    /// The same, with a copy for each skill that the machine `offers`.
    pub fn with_copies(
        graph: &FlowGraph,
        plan: &Plan,
        machine: &str,
        offers: impl Fn(&str) -> bool,
        environment: &Environment,
    ) -> Result<Self> {
        plan.check(graph)?;
        let layout = Layout::of(graph, plan, &environment.links);
        let place_of = |id: NodeId| plan.assignments[&id].machine.as_str();
        let plan = &copies::localise(plan, machine, offers);
        let machine_of = |id: NodeId| plan.assignments[&id].machine.as_str();
        // A link's delivery holds on the queues at both its ends too.
        let mut graph = graph.clone();
        let is_link = |e: &Edge| place_of(e.from) != place_of(e.to) && !layout.channels.contains(e);
        let cut: Vec<_> = graph.edges().into_iter().filter(is_link).collect();
        for edge in &cut {
            if graph.outputs(edge.from).iter().all(|sibling| cut.contains(sibling)) {
                graph[edge.from].constraints.delivery.get_or_insert(environment.links.delivery);
            }
        }
        let graph = &graph;
        // A copy and its `gather` may share the machine, but never a pipe.
        let singles = copies::seen_by_singles(graph);
        let mut blueprints = [&singles, graph].map(|graph| Blueprint::new(graph, environment));
        let side = |id: NodeId| usize::from(graph[id].constraints.each.is_some());

        let mut members = BTreeMap::<usize, BTreeSet<NodeId>>::new();
        let mut nodes = Vec::new();
        for id in
            graph.order().into_iter().filter(|&id| machine_of(id) == machine && !layout.has(id))
        {
            members.entry(plan.assignments[&id].fragment).or_default().insert(id);
            nodes.push((id, graph[id].op, blueprints[side(id)].counters(id)));
        }
        let seats =
            Seat::all((graph, plan), machine, environment, &mut blueprints[0], &mut members)?;
        let executors = members.values().map(|members| {
            let executor = blueprints[members.first().map_or(0, |&id| side(id))].executor(members);
            let own = nodes.iter().filter(|(id, ..)| members.contains(id));
            let own = own.map(|(id, _, counters)| (*id, counters.clone()));
            (Lookout::new(&executor, graph, own), executor)
        });
        let executors: Vec<_> = executors.collect();
        let handle = ShareHandle(Arc::new(Shared {
            machine: machine.to_owned(),
            nodes,
            names: graph.ids().map(|id| (id, graph[id].name.clone())).collect(),
            notes: executors.iter().map(|(lookout, _)| lookout.notes()).collect(),
            clock: environment.clock.clone(),
            stopping: AtomicBool::new(false),
            aborted: AtomicBool::new(false),
            is_asked_to_stop: AtomicBool::new(false),
            wakers: members.iter().map(|_| AtomicWaker::new()).collect(),
            outcome: Mutex::new(Outcome { running: members.len(), error: None }),
            watcher: AtomicWaker::new(),
        }));
        let fragments =
            executors.into_iter().enumerate().map(|(number, (lookout, executor))| Fragment {
                executor,
                lookout: environment.is_watched.then_some(lookout),
                clock: environment.clock.clone(),
                handle: handle.clone(),
                unit: None,
                seat: members.keys().nth(number).and_then(|key| seats.get(key)).cloned(),
                number,
                first_turn: Some(environment.resources.get::<Starting>().first_turn()),
                done: false,
            });
        let fragments = fragments.collect();

        let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
        let ends = cut.iter().flat_map(|&it| [(it, it.from, it.to), (it, it.to, it.from)]);
        for (edge, own, other) in ends.filter(|&(_, own, _)| machine_of(own) == machine) {
            let ends = if own == edge.from { &mut outgoing } else { &mut incoming };
            let (blueprint, fleet) = (&mut blueprints[side(own)], side(own) != side(other));
            ends.push(LinkEnd {
                edge,
                name: graph.edge_name(edge),
                peer: place_of(other).to_owned(),
                item_type: graph.item_type(edge),
                delivery: graph[edge.from]
                    .constraints
                    .delivery
                    .unwrap_or(environment.links.delivery),
                open: blueprint.analysis().is_open(graph, edge),
                live: fleet
                    || layout.has(edge.from)
                    || blueprint.analysis().has_only_live_sources(edge.from),
                fleet,
                overflow: graph.overflow(edge, &environment.links),
                pipe: blueprint.pipe(edge),
            });
        }
        let borders = layout.borders(graph).filter(|&(_, own)| machine_of(own) == machine);
        let borders = borders.map(|(edge, own)| (edge, blueprints[side(own)].pipe(edge))).collect();
        Ok(Self { fragments, outgoing, incoming, handle, layout, borders })
    }
}

/// Watches and stops the fragments of one machine, from any thread.
#[derive(Clone)]
pub struct ShareHandle(Arc<Shared>);

struct Shared {
    machine: String,
    nodes: Vec<(NodeId, &'static str, Arc<Counters>)>,
    /// Of every node, on any machine.
    names: BTreeMap<NodeId, String>,
    /// By fragment.
    notes: Vec<Arc<Notes>>,
    clock: Arc<dyn Clock>,
    stopping: AtomicBool,
    aborted: AtomicBool,
    is_asked_to_stop: AtomicBool,
    /// By fragment.
    wakers: Vec<AtomicWaker>,
    outcome: Mutex<Outcome>,
    watcher: AtomicWaker,
}

struct Outcome {
    running: usize,
    error: Option<Error>,
}

impl ShareHandle {
    /// Stops the sources. What they emitted is still delivered. An incoming link is not a source:
    /// it goes on until its pipe is sent an end.
    pub fn stop(&self) {
        self.0.stopping.store(true, SeqCst);
        self.0.wakers.iter().for_each(AtomicWaker::wake);
    }

    /// Has the fragments give up at once, counting what they hold as dropped.
    pub fn abort(&self) {
        self.0.aborted.store(true, SeqCst);
        self.stop();
    }

    /// Has `waker` woken at the first error, and when the last fragment is done.
    pub fn watch(&self, waker: &Waker) {
        self.0.watcher.register(waker);
    }

    /// Whether every fragment is done. Outgoing pipes may still hold messages.
    pub fn is_done(&self) -> bool {
        self.outcome().running == 0
    }

    /// The first error that no operator handled. It has already stopped the sources.
    pub fn error(&self) -> Option<Error> {
        self.outcome().error.clone()
    }

    /// The counters of this machine's nodes, upstream first.
    pub fn nodes(&self) -> Vec<NodeStatus> {
        let Shared { machine, nodes, names, notes, clock, .. } = &*self.0;
        let read = nodes.iter().map(|(id, op, counters)| counters.read(&names[id], op, machine));
        let mut read: Vec<_> = read.collect();
        let mut by_id = nodes.iter().map(|(id, ..)| *id).zip(&mut read).collect();
        notes.iter().for_each(|notes| notes.annotate(clock.now(), |id| &names[&id], &mut by_id));
        nodes.iter().zip(&mut read).for_each(|((.., counters), node)| counters.add_workers(node));
        read
    }

    pub(crate) fn has_node(&self, name: &str) -> bool {
        self.0.nodes.iter().any(|(id, ..)| self.0.names[id] == name)
    }

    /// What one of this machine's nodes shows.
    pub(crate) fn look(&self, subject: &Subject) -> Option<Bytes> {
        let Shared { nodes, names, .. } = &*self.0;
        let (.., counters) = nodes.iter().find(|(id, ..)| names[id] == subject.node)?;
        counters.showcase.look(subject.output)
    }

    fn outcome(&self) -> MutexGuard<'_, Outcome> {
        lock(&self.0.outcome)
    }

    fn fail(&self, error: &Error) {
        let mut outcome = self.outcome();
        if outcome.error.is_none() {
            outcome.error = Some(error.clone());
            drop(outcome);
            self.stop();
            self.0.watcher.wake();
        }
    }
}

/// Some nodes of one machine, which run on one thread at a time.
pub struct Fragment {
    executor: Executor,
    /// What commits the executor, if it is durable.
    unit: Option<Box<Unit>>,
    lookout: Option<Lookout>,
    clock: Arc<dyn Clock>,
    handle: ShareHandle,
    seat: Option<Seat>,
    number: usize,
    first_turn: Option<FirstTurn>,
    done: bool,
}

crate::brief_debug!(Fragment { number, done });

impl Fragment {
    /// Gives every node one turn, and says when to call again.
    pub fn run(&mut self, waker: &Waker) -> Step {
        self.handle.0.wakers[self.number].register(waker);
        if let Some(step) = self.run_unit(waker) {
            return step;
        }
        let shared = &self.handle.0;
        if shared.aborted.load(SeqCst) {
            self.executor.abort();
        } else if shared.stopping.load(SeqCst) {
            self.executor.stop();
        }
        self.lookout.iter_mut().for_each(|lookout| lookout.before_round(&*self.clock));
        let step = self.executor.run(waker);
        self.first_turn = None;
        self.lookout.iter_mut().for_each(|lookout| lookout.after_round(&self.executor, step));
        if let Some(error) = self.executor.error() {
            self.handle.fail(error);
        }
        if step == Step::Done {
            self.mark_done();
        }
        step
    }

    /// The clock that the moments of [`Step::Wait`] refer to.
    pub fn now(&self) -> Moment {
        self.clock.now()
    }

    /// The machine and the fragment's number there, as a name for its thread.
    pub fn name(&self) -> String {
        format!("{}/{}", self.handle.0.machine, self.number)
    }

    fn mark_done(&mut self) {
        if !std::mem::replace(&mut self.done, true) {
            self.handle.outcome().running -= 1;
            self.handle.0.watcher.wake();
        }
    }
}

/// An evaluation that loses a fragment must not leave the flow waiting for it.
impl Drop for Fragment {
    fn drop(&mut self) {
        if !self.done {
            self.handle.fail(&Error::new(format!("fragment {} was abandoned", self.name())));
            self.executor.abort();
            self.mark_done();
        }
    }
}
