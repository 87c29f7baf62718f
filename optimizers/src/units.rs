//! The sets of nodes that are never cut, and the machines that each may run on.

use std::collections::BTreeMap;

use rhea_core::config::{Config, Machine};
use rhea_core::fleet::skill_at;
use rhea_core::graph::{FlowGraph, Node, NodeId};
use rhea_core::plan::Assignment;
use rhea_core::strategy::{Assignments, Distances};
use rhea_core::{Error, Result};

/// How many machines an error lists.
const LISTED_MACHINES: usize = 8;

/// Nodes that share a fragment.
pub(crate) struct Unit {
    pub nodes: Vec<NodeId>,
    /// Positions in the configuration, never none, with the coordinator first if it is one.
    pub allowed: Vec<usize>,
    /// Whether it is on the coordinator because it touches the world and has no constraint.
    pub anchored: bool,
}

/// The units of `graph`, or why one can run nowhere.
pub(crate) fn units(
    graph: &FlowGraph,
    config: &Config,
    distances: &Distances,
) -> Result<Vec<Unit>> {
    let machines: Vec<_> = config.machines.iter().collect();
    let Some(coordinator) = machines.iter().position(|(name, _)| **name == config.coordinator)
    else {
        return Err(Error::new(format!(
            "the coordinator `{}` is not a machine",
            config.coordinator
        ))
        .help("set `coordinator` to the name of a [machines.NAME] table"));
    };
    let unit = |nodes: Vec<NodeId>| {
        let suits = |id: NodeId, machine: usize| {
            let node = &graph[id];
            let (each, fleet) = (node.constraints.each.as_deref(), skill_at(machines[machine].0));
            if each.is_some() || fleet.is_some() {
                return each == fleet;
            }
            let is_free = !is_constrained(node) && node.hints.skill.is_none();
            is_free || suits(node, machines[machine].0, config)
        };
        let mut allowed: Vec<usize> =
            (0..machines.len()).filter(|&m| nodes.iter().all(|&id| suits(id, m))).collect();
        if allowed.is_empty() {
            return Err(refusal(graph, &nodes, config));
        }
        let anchored = allowed.contains(&coordinator)
            && nodes.iter().map(|&id| &graph[id]).any(|node| {
                node.traits.effect
                    && node.constraints.machine.is_none()
                    && needed_skills(node, config).is_empty()
            });
        if anchored {
            allowed = vec![coordinator];
        } else if allowed.iter().any(|&machine| distances.is_reachable(machines[machine].0)) {
            allowed.retain(|&machine| distances.is_reachable(machines[machine].0));
        }
        allowed.sort_by_key(|&machine| machine != coordinator);
        Ok(Unit { nodes, allowed, anchored })
    };
    graph.inseparable().into_iter().map(unit).collect()
}

/// The position of each node's unit.
pub(crate) fn unit_of(units: &[Unit]) -> BTreeMap<NodeId, usize> {
    let numbered = units.iter().enumerate();
    numbered.flat_map(|(number, unit)| unit.nodes.iter().map(move |&id| (id, number))).collect()
}

/// Each unit on the coordinator if it may run there, else on the first machine that suits it.
pub(crate) fn unplaced(units: &[Unit], config: &Config) -> Assignments {
    let names: Vec<_> = config.machines.keys().collect();
    let place = |unit: usize| Assignment::new(names[units[unit].allowed[0]], 0);
    unit_of(units).into_iter().map(|(id, unit)| (id, place(unit))).collect()
}

/// Fails unless every node is assigned, each unit to one machine that it may run on.
pub(crate) fn check(
    graph: &FlowGraph,
    units: &[Unit],
    config: &Config,
    assignments: &Assignments,
) -> Result<()> {
    if !graph.ids().eq(assignments.keys().copied()) {
        return Err(Error::new("it added or removed an assignment"));
    }
    let names: Vec<_> = config.machines.keys().collect();
    for unit in units {
        let first = &assignments[&unit.nodes[0]];
        let name = &graph[unit.nodes[0]].name;
        if !unit.allowed.iter().any(|&machine| *names[machine] == first.machine) {
            return Err(Error::new(format!(
                "it put `{name}` on `{}`, where it may not run",
                first.machine
            )));
        }
        if let Some(&other) = unit.nodes.iter().find(|id| assignments[id] != *first) {
            return Err(Error::new(format!("it parted `{name}` from `{}`", graph[other].name)));
        }
    }
    Ok(())
}

pub(crate) fn is_constrained(node: &Node) -> bool {
    node.constraints.machine.is_some() || !node.constraints.skills.is_empty()
}

/// The skills that decide where `node` may run. Its adapter's counts only if a machine lists it.
pub(crate) fn needed_skills<'a>(node: &'a Node, config: &Config) -> Vec<&'a str> {
    let is_listed = |skill: &str| config.machines.values().any(|machine| machine.offers(skill));
    let brought = node.hints.skill.filter(|_| !is_constrained(node));
    let skills = node.constraints.skills.iter().map(String::as_str).chain(brought);
    skills.filter(|&skill| Some(skill) != node.hints.skill || is_listed(skill)).collect()
}

fn suits(node: &Node, name: &str, config: &Config) -> bool {
    let machine = &config.machines[name];
    // With no configuration, the one machine stands for all that the program names.
    let stands_for_all = machine.offers(Machine::EVERY_SKILL) && real_machines(config).count() == 1;
    (stands_for_all || node.constraints.machine.as_ref().is_none_or(|pin| pin == name))
        && needed_skills(node, config).iter().all(|skill| machine.offers(skill))
}

/// The machines, without those that stand for a fleet.
fn real_machines(config: &Config) -> impl Iterator<Item = (&String, &Machine)> {
    config.machines.iter().filter(|(name, _)| skill_at(name).is_none())
}

fn refusal(graph: &FlowGraph, nodes: &[NodeId], config: &Config) -> Error {
    let mut nodes = nodes.iter().map(|&id| &graph[id]).filter(|node| is_constrained(node));
    let homeless = |node: &&Node| !real_machines(config).any(|(name, _)| suits(node, name, config));
    if let Some(node) = nodes.clone().find(homeless) {
        return refusal_of(node, config);
    }
    let names: Vec<_> = nodes.clone().map(|node| format!("`{}`", node.name)).collect();
    let site = nodes.next_back().map(|node| node.site.to_string()).unwrap_or_default();
    Error::new(format!(
        "cannot place nodes {}: a cycle, a `together` or a `retry` keeps them on one machine, and \
         none suits them all ({})",
        names.join(", "),
        offers(config),
    ))
    .help(format!(
        "give one machine all their skills, or loosen `.on(..)` or `.needs(..)` at {site}"
    ))
}

fn refusal_of(node: &Node, config: &Config) -> Error {
    let (site, skills, offers) = (node.site, &node.constraints.skills, offers(config));
    let unoffered = skills.iter().find(|skill| !config.machines.values().any(|m| m.offers(skill)));
    let call = if node.op == "partitioned" { node.op } else { "needs" };
    let (cause, help) = match (&node.constraints.machine, unoffered) {
        (_, Some(skill)) => (
            format!("it needs `{skill}`, which no machine offers"),
            format!(
                "add `{skill}` to a machine's skills, or remove `.{call}({skill:?})` at {site}"
            ),
        ),
        (Some(pin), _) if !config.machines.contains_key(pin) => (
            format!("it is pinned to `{pin}`, which is not a machine"),
            format!("add [machines.{pin}] to rhea.toml, or change `.on({pin:?})` at {site}"),
        ),
        (Some(pin), _) => {
            let lacking = quoted(skills.iter().filter(|skill| !config.machines[pin].offers(skill)));
            (
                format!("it is pinned to `{pin}`, which does not offer {lacking}"),
                format!(
                    "add {lacking} to the skills of `{pin}`, or remove `.on({pin:?})` at {site}"
                ),
            )
        }
        (None, None) => (
            format!("it needs {}, which no one machine offers", quoted(skills)),
            format!("give one machine all of them, or remove a `.needs(..)` at {site}"),
        ),
    };
    Error::new(format!("cannot place node `{}`: {cause} ({offers})", node.name)).help(help)
}

/// Such as `` `camera` and `gpu` ``.
pub(crate) fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" and ")
}

pub(crate) fn offers(config: &Config) -> String {
    let describe = |(name, machine): (&String, &Machine)| match machine.skills.is_empty() {
        true => format!("`{name}`: no skills"),
        false => format!("`{name}`: {}", machine.skills.join(", ")),
    };
    let mut listed: Vec<_> = real_machines(config).take(LISTED_MACHINES).map(describe).collect();
    if let more @ 1.. = real_machines(config).skip(LISTED_MACHINES).count() {
        listed.push(format!("{more} more"));
    }
    listed.join("; ")
}
