//! The pools of a plan.

use rhea_core::graph::NodeId;
use rhea_core::pool::{Member, Pool};
use serde::Serialize;

use crate::planned::Planned;

#[derive(Serialize)]
pub(super) struct Pooled {
    pub skill: String,
    /// The machine where its edges meet the rest of the flow.
    head: String,
    machines: Vec<Machine>,
    pub nodes: Vec<NodeId>,
}

#[derive(Serialize)]
struct Machine {
    name: String,
    /// `None` is one for each core.
    workers: Option<usize>,
}

impl Pooled {
    pub fn all(Planned { graph, config, plan, .. }: &Planned) -> Vec<Self> {
        let pools = Pool::all(graph, config).expect("planning has checked the pools");
        let machine = |Member { name, threads, .. }| Machine { name, workers: threads };
        let pooled = |Pool { stretch, members, .. }| Self {
            head: plan.assignments[&stretch.start].machine.clone(),
            machines: members.into_iter().map(machine).collect(),
            nodes: stretch.nodes.into_iter().collect(),
            skill: stretch.skill,
        };
        pools.into_iter().map(pooled).collect()
    }

    /// Such as `on the pool of a (2 workers), b (a worker for each core)`.
    pub fn describe(&self) -> String {
        let describe = |Machine { name, workers }: &Machine| match workers {
            Some(1) => format!("{name} (1 worker)"),
            Some(workers) => format!("{name} ({workers} workers)"),
            None => format!("{name} (a worker for each core)"),
        };
        let machines: Vec<_> = self.machines.iter().map(describe).collect();
        format!("on the pool of {}", machines.join(", "))
    }
}
