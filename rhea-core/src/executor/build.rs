//! Makes executors from a graph.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::queue::{Load, Queue};
use super::rest::Awake;
use super::slot::{Phase, Run, Setup, Slot};
use super::stages::Stage;
use super::wire::{Reading, Side, Wire};
use super::{Demand, Environment, Executor, Pipe};
use crate::Progress;
use crate::batch::Batch;
use crate::config::{Delivery, Limits};
use crate::graph::{Analysis, Edge, FlowGraph, NodeId};
use crate::operator::NodeInfo;
use crate::pool::Pool;
use crate::status::Counters;

/// Arrival time advances no more often than this, whatever a window asks for.
const SHORTEST_TICK: Duration = Duration::from_millis(1);

/// A graph made ready to be cut into executors, which it joins with pipes.
pub struct Blueprint<'a> {
    graph: &'a FlowGraph,
    analysis: Analysis,
    behind_pool: BTreeSet<NodeId>,
    order: Vec<NodeId>,
    environment: &'a Environment,
    pipes: BTreeMap<Edge, Pipe>,
    counters: BTreeMap<NodeId, Arc<Counters>>,
}

impl<'a> Blueprint<'a> {
    /// Analyses `graph`.
    pub fn new(graph: &'a FlowGraph, environment: &'a Environment) -> Self {
        let counters = |id| (id, Arc::new(Counters::new(environment.is_watched)));
        let counters = graph.ids().map(counters).collect();
        let (analysis, order) = (Analysis::of(graph), graph.order());
        let behind_pool = Pool::nodes_behind(graph, environment);
        Self { graph, analysis, behind_pool, order, environment, pipes: BTreeMap::new(), counters }
    }

    /// What follows from the whole graph.
    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// The counters that the node `id` raises.
    pub fn counters(&self, id: NodeId) -> Arc<Counters> {
        self.counters[&id].clone()
    }

    /// The pipe that carries `edge` where it is cut.
    pub fn pipe(&mut self, edge: Edge) -> Pipe {
        let (demand, latest) = (self.demand(edge), self.max_age(edge).is_some());
        let limits = self.queue_limits(edge);
        self.pipes.entry(edge).or_insert_with(|| Pipe::new(&limits, demand, latest)).clone()
    }

    /// An executor for the nodes `members`. Edges to other nodes go through their [pipe](Self::pipe).
    pub fn executor(&mut self, members: &BTreeSet<NodeId>) -> Executor {
        self.assemble(members, self.fused(members))
    }

    /// The same with a queue on every edge, so that what is saved of them holds under any plan.
    pub(crate) fn unfused_executor(&mut self, members: &BTreeSet<NodeId>) -> Executor {
        self.assemble(members, BTreeMap::new())
    }

    fn assemble(&mut self, members: &BTreeSet<NodeId>, fused: BTreeMap<NodeId, Edge>) -> Executor {
        let steps = self.order.iter().copied().filter(|id| members.contains(id));
        let order: Vec<_> = steps.filter(|id| !fused.contains_key(id)).collect();
        let slot_of: BTreeMap<_, _> =
            order.iter().enumerate().map(|(slot, &id)| (id, slot)).collect();
        let mut slots: Vec<_> = order.iter().map(|&id| self.slot(id, &slot_of)).collect();
        let (mut wires, mut inlets, mut outlets) = (Vec::new(), Vec::new(), Vec::new());
        let graph = self.graph;
        let entering = order.iter().flat_map(|&id| graph.inputs(id));
        let leaving = order.iter().chain(fused.keys()).flat_map(|&id| graph.outputs(id));
        for edge in entering.chain(leaving.filter(|edge| !members.contains(&edge.to))) {
            let wire = wires.len();
            let mut path: Vec<_> =
                std::iter::successors(Some(edge), |edge| fused.get(&edge.from).copied()).collect();
            path.reverse();
            match slot_of.get(&path[0].from) {
                Some(&slot) => slots[slot].setup.outputs[path[0].output].push(wire),
                None => inlets.push(wire),
            }
            match slot_of.get(&edge.to) {
                Some(&slot) => slots[slot].setup.inputs.push(wire),
                None => outlets.push(wire),
            }
            wires.push(self.wire(&path, &slot_of));
        }
        Executor {
            can_stall: wires.iter().any(|wire| wire.on_cycle || wire.is_elastic()),
            awake: Awake::all(slots.len()),
            slots,
            wires,
            inlets,
            outlets,
            environment: self.environment.clone(),
            stopping: false,
            halt: None,
            closed: None,
            error: None,
        }
    }

    /// The `members` that run as stages of a wire, each with the edge into it.
    fn fused(&self, members: &BTreeSet<NodeId>) -> BTreeMap<NodeId, Edge> {
        let edges = |id: NodeId| self.graph.fused(id).filter(|_| members.contains(&id));
        // A wire needs a step at one end at least.
        let stranded = |(input, output): (Edge, Edge)| {
            let last =
                || std::iter::successors(Some(output), |edge| Some(edges(edge.to)?.1)).last();
            !members.contains(&input.from) && last().is_some_and(|last| !members.contains(&last.to))
        };
        let fused = members.iter().filter_map(|&id| edges(id).filter(|&edges| !stranded(edges)));
        fused.map(|(input, _)| (input.to, input)).collect()
    }

    fn demand(&self, edge: Edge) -> Demand {
        if self.analysis.is_open(self.graph, edge) { Demand::Open } else { Demand::Dormant }
    }

    /// Behind a node that sheds, a queue with any item in it is full: what waited there would be
    /// stale by its turn.
    fn queue_limits(&self, edge: Edge) -> Limits {
        let mut limits = self.environment.limits.clone();
        if self.analysis.is_behind_shedding(edge.from) {
            limits.batch_items = 1;
        }
        limits
    }

    fn max_age(&self, edge: Edge) -> Option<Duration> {
        let latest = self.graph[edge.from].constraints.delivery == Some(Delivery::Latest);
        latest.then_some(self.environment.links.max_age)
    }

    fn slot(&self, id: NodeId, slot_of: &BTreeMap<NodeId, usize>) -> Slot {
        let node = &self.graph[id];
        let slots = |ids: Option<BTreeSet<NodeId>>| {
            ids.iter().flatten().filter_map(|id| slot_of.get(id).copied()).collect()
        };
        let step = self.analysis.time_step(id);
        let ticks =
            self.graph.inputs(id).is_empty() && !node.traits.sets_time && !node.traits.nests;
        let (name, counters) = (node.name.clone(), self.counters(id));
        let setup = Setup {
            info: NodeInfo {
                name,
                site: node.site,
                counters,
                timed: step.is_some(),
                time_step: step,
                fresh: self.analysis.is_behind_shedding(id),
                arrival_times: self.analysis.has_arrival_times(id),
                behind_pool: self.behind_pool.contains(&id),
                durable: false,
                input_count: self.graph.inputs(id).len(),
            },
            factory: node.factory.clone(),
            traits: node.traits.clone(),
            inputs: Vec::new(),
            outputs: vec![Vec::new(); node.outputs.len()],
            tick: step.filter(|step| ticks && !step.is_zero()).map(|step| step.max(SHORTEST_TICK)),
            cycle: slots(node.traits.back_input.map(|_| self.graph.cycle(id))),
            upstream: slots(node.traits.restarts_input.then(|| self.graph.upstream(id))),
        };
        let staged: Vec<_> = node.outputs.iter().copied().map(Batch::new).collect();
        let phase = if self.analysis.is_eager(id) { Phase::Starting } else { Phase::Dormant };
        let run = Run::new(phase, &staged, &self.environment.limits);
        Slot { setup, operator: (node.factory)(), staged, run }
    }

    /// The wire for the edges of `path`, which are joined by fused nodes.
    fn wire(&mut self, path: &[Edge], slot_of: &BTreeMap<NodeId, usize>) -> Wire {
        let (first, edge) = (path[0], path[path.len() - 1]);
        let [from, to] =
            [(first.from, first), (edge.to, edge)].map(|(id, edge)| match slot_of.get(&id) {
                Some(&slot) => Side::Slot(slot),
                None => Side::Pipe(self.pipe(edge)),
            });
        let limits = self.queue_limits(edge);
        let batch = Load { items: limits.batch_items, bytes: limits.batch_bytes };
        let max_age = path.iter().find_map(|&edge| self.max_age(edge));
        let on_cycle = self.analysis.is_on_cycle(edge);
        let stage = |edge: &Edge| Stage::new(&self.graph[edge.from], self.counters(edge.from));
        let cannot_wait = on_cycle || self.analysis.has_live_source(edge.from);
        Wire {
            edge,
            stages: path[1..].iter().map(stage).collect(),
            failed: false,
            queue: Queue::new(batch, max_age.is_some()),
            demand: self.demand(edge),
            reading: Reading::Open,
            progress: Progress::START,
            stretch: 1,
            stalled: false,
            timed: self.analysis.is_timed(edge),
            on_cycle,
            is_back: self.graph.is_back_edge(edge),
            starts_afresh: !cannot_wait && self.analysis.has_arrival_times(edge.from),
            max_age,
            counters: self.counters(if from.slot().is_some() { edge.from } else { edge.to }),
            from,
            to,
        }
    }
}
