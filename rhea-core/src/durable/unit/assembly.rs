//! Builds a unit, with its executor and the ends of its edges.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::super::channel::Channel;
use super::super::format;
use super::super::held::Held;
use super::super::intake::{Fleet, Intake, Spout};
use super::super::journal::Journal;
use super::super::keeping::Keeping;
use super::super::layout::{Layout, UnitPlan};
use super::super::mailbox::Mailbox;
use super::super::outflow::{Gate, Origin, Outflow};
use super::{Stage, Unit};
use crate::config::WhenFull;
use crate::executor::{Blueprint, Environment, Ledger, Pipe};
use crate::fleet::skill_at;
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::link::Terms;
use crate::share::{Fragment, ShareHandle};
use crate::strategy::Job;

/// The operators that may turn an error into something else.
const CATCHERS: [&str; 4] = ["retry", "on_error_resume", "on_error_return", "materialize"];
/// A movable unit has its backlogs in memory, and they move with it.
const MOVABLE_BACKLOG: u64 = 16 << 20;
/// Behind an operator that sheds, a longer queue on the same machine would only grow stale.
const SHED_BACKLOG: u64 = 64 << 10;

/// What every unit of one machine is built from.
pub(crate) struct Site {
    pub here: String,
    /// After the plan's rewrites.
    pub graph: FlowGraph,
    pub layout: Layout,
    pub environment: Environment,
    /// The edges between this machine's units and what is not committed.
    pub pipes: BTreeMap<Edge, Pipe>,
    /// Differs from that of every other run.
    pub seed: u64,
}

impl Site {
    /// The fragment that runs `plan`. `epoch` is that of its lease, or 0.
    pub fn build(
        &self,
        job: &Job,
        (plan, epoch): (&UnitPlan, u64),
        keeping: Keeping,
        mailbox: Arc<Mailbox>,
    ) -> (Fragment, ShareHandle) {
        let Self { graph, layout, environment, .. } = self;
        let mut blueprint = Blueprint::new(graph, environment);
        let mut executor = blueprint.unfused_executor(&plan.nodes);
        executor.make_durable();
        let now = environment.clock.now();
        let channel = |edge: Edge, other: NodeId| {
            let is_live = blueprint.analysis().has_only_live_sources(edge.from);
            Channel { epoch, is_live, ..self.channel(job, plan, edge, other) }
        };
        let is_caught = |edge: Edge| {
            let mut behind = graph.downstream(edge.to).into_iter().chain([edge.to]);
            behind.any(|id| {
                CATCHERS.contains(&graph[id].op)
                    || graph[id].facet::<crate::ops::Catches>().is_some()
            })
        };
        // What a copy's error reaches beyond its machine never sees it.
        let is_caught = |edge: Edge| is_caught(edge) && self.fleet(job, edge).is_none();
        let outflow = |edge: Edge, origin| {
            let channel = channel(edge, edge.to);
            let id = xxhash_rust::xxh3::xxh3_64_with_seed(channel.name.as_bytes(), self.seed);
            Outflow { origin, journal: Journal::new(channel, id), is_caught: is_caught(edge) }
        };

        let (mut intakes, mut spouts, mut gates) = (Vec::new(), Vec::new(), Vec::new());
        for (border, edge) in executor.inlets() {
            if layout.channels.contains(&edge) {
                let fleet = self.fleet(job, edge);
                intakes.push(Intake::new(border, channel(edge, edge.from), fleet, now));
            } else {
                let pipe = self.pipes[&edge].clone();
                spouts.push(Spout { border, pipe, has_stopped: false, has_ended: false });
            }
        }
        let relayed = |edge| outflow(edge, Origin::Pipe(self.pipes[&edge].clone(), false));
        let mut outflows = Vec::from_iter(plan.relays.map(relayed));
        for (border, edge) in executor.outlets() {
            match layout.channels.contains(&edge) {
                true => outflows.push(outflow(edge, Origin::Node(border))),
                false => gates.push(Gate::new(border, self.pipes[&edge].clone())),
            }
        }
        let edges = plan.nodes.iter().flat_map(|&id| [graph.inputs(id), graph.outputs(id)]);
        let unit = Unit {
            here: self.here.clone(),
            clock: environment.clock.clone(),
            mailbox,
            keeping,
            ledger: Ledger::new(&executor, graph, job.codec.clone()),
            stage: Stage::Unstarted,
            intakes,
            spouts,
            outflows,
            gates,
            caught: edges.flatten().filter(|&edge| is_caught(edge)).collect(),
            give_up_after: job.config.links.give_up_after,
            presence: BTreeMap::new(),
            early: Held::default(),
            proving: Held::default(),
            doubted: Held::default(),
            halting: None,
            is_dirty: false,
            is_committing: false,
            last_commit: None,
            is_done: false,
            is_resumed: false,
            was_finished: false,
            error: None,
            post: Vec::new(),
            waker: std::task::Waker::noop().clone(),
            deadline: None,
        };
        Fragment::durable((graph, &blueprint, environment), &plan.nodes, executor, unit)
    }

    /// The end of `edge` in the unit `plan`. The node `other` is at its other end.
    fn channel(&self, job: &Job, plan: &UnitPlan, edge: Edge, other: NodeId) -> Channel {
        let (graph, links) = (&self.graph, &job.config.links);
        let far = self.layout.unit_at(edge, other);
        let overflow = graph.overflow(edge, links);
        let mut limit = overflow.max_backlog.unwrap_or(links.max_durable_backlog).max(1);
        let mut when_full = overflow.when_full.unwrap_or(links.when_full);
        let cap = match plan.is_movable {
            true => MOVABLE_BACKLOG,
            false if graph[edge.from].traits.sheds && far.machine == plan.machine => SHED_BACKLOG,
            false => u64::MAX,
        };
        if limit > cap {
            (limit, when_full) = (cap, WhenFull::Block);
        }
        let is_own_copy = far.machine == plan.machine && skill_at(&far.machine).is_some();
        Channel {
            name: graph.edge_name(edge),
            here: self.here.clone(),
            peer: if is_own_copy { self.here.clone() } else { far.machine.clone() },
            movable_peer: far.is_movable.then(|| (far.name.clone(), 0)),
            epoch: 0,
            is_live: false,
            item_type: graph.item_type(edge),
            codec: job.codec.clone(),
            format: format::of(graph.item_type(edge), job),
            max_message: Terms::max_items(links),
            max_backlog: limit,
            when_full,
            traffic: 0,
        }
    }

    /// The senders of `edge`, if it leads from copies to a `gather`.
    fn fleet(&self, job: &Job, edge: Edge) -> Option<Fleet> {
        let [from, to] = [edge.from, edge.to].map(|id| &self.graph[id]);
        let skill = from.constraints.each.as_ref().filter(|_| to.constraints.each.is_none())?;
        let members = job.config.machines.iter().filter(|(_, machine)| machine.offers(skill));
        let listed: Vec<_> = members.map(|(name, _)| name.clone()).collect();
        Some(Fleet {
            junction: *to.facet()?,
            is_open: job.config.templates.values().any(|template| template.offers(skill)),
            max_members: listed.len().saturating_add(job.config.limits.max_machines),
            listed,
        })
    }
}
