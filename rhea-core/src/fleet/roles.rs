//! What the graph and the configuration alone say about the machines of a fleet.

use std::collections::BTreeSet;

use crate::config::{Config, Machine};
use crate::graph::{FlowGraph, Node};

const EACH: &str = "each:";

/// What a plan calls the machine of the nodes that run on each machine with `skill`.
pub fn place(skill: &str) -> String {
    format!("{EACH}{skill}")
}

/// The skill, if `machine` is such a [`place`].
pub fn skill_at(machine: &str) -> Option<&str> {
    machine.strip_prefix(EACH)
}

/// The fleets of a flow. Every machine works out the same, with no plan.
#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// The skills that have copies.
    pub skills: BTreeSet<String>,
    /// The machines that run copies and can be given nothing else. They need no plan but their
    /// own, and never hear of each other.
    pub only_copies: BTreeSet<String>,
}

impl Roles {
    /// The roles of the machines of `config` in `graph`, as the program built it.
    pub fn of(graph: &FlowGraph, config: &Config) -> Self {
        let nodes = || graph.ids().map(|id| &graph[id]);
        let skills: BTreeSet<_> =
            nodes().filter_map(|node| node.constraints.each.clone()).collect();
        let is_called_for = |name: &str, machine: &Machine| {
            let mut singles = nodes().filter(|node| node.constraints.each.is_none());
            name == config.coordinator || singles.any(|node| calls_for(node, name, machine))
        };
        let only_copies = config.machines.iter().filter(|(name, machine)| {
            let is_member = skills.iter().any(|skill| machine.offers(skill));
            machine.like.is_some() || is_member && !is_called_for(name, machine)
        });
        Self { only_copies: only_copies.map(|(name, _)| name.clone()).collect(), skills }
    }

    /// Whether `machine` runs any copy.
    pub fn is_member(&self, machine: &Machine) -> bool {
        self.skills.iter().any(|skill| machine.offers(skill))
    }

    /// `config` without the machines that run only copies.
    pub fn without_members(&self, config: &Config) -> Config {
        let mut config = config.clone();
        config.machines.retain(|name, _| !self.only_copies.contains(name));
        let is_gone = |name: &String| self.only_copies.contains(name);
        config.rtt.retain(|rtt| !rtt.between.iter().any(is_gone));
        config
    }
}

/// Whether a constraint of `node` points at `machine`.
fn calls_for(node: &Node, name: &str, machine: &Machine) -> bool {
    let demands = &node.constraints;
    match &demands.machine {
        Some(pin) => pin == name,
        None if demands.skills.is_empty() => node.hints.skill.is_some_and(|it| machine.offers(it)),
        None => demands.skills.iter().all(|skill| machine.offers(skill)),
    }
}
