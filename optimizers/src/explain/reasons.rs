//! Why each node is where it is.

use std::collections::BTreeMap;

use rhea_core::graph::NodeId;
use rhea_core::strategy::{Assignments, Survey};

use crate::fleet::is_junction;
use crate::network::Network;
use crate::placement::{machines_of, problem};
use crate::solver::Problem;
use crate::units::{Unit, is_constrained, needed_skills, quoted, units};

/// A reason for each node. It is worked out from the result, so it holds whichever pass placed.
pub(super) fn reasons(
    survey: Survey<'_>,
    network: &Network,
    assignments: &Assignments,
) -> BTreeMap<NodeId, String> {
    let units = units(survey.graph, survey.config, survey.distances)
        .expect("planning has checked the constraints");
    let problem = problem(survey, &units, network);
    let machines = machines_of(&units, network, assignments);
    let moves = Moves {
        loads: problem.loads(&machines),
        neighbours: problem.neighbours(),
        problem,
        machines,
        network,
    };
    let mut reasons = BTreeMap::new();
    for (number, unit) in units.iter().enumerate() {
        let graph = survey.graph;
        let pinned = unit.nodes.iter().find(|&&id| graph[id].constraints.machine.is_some());
        let anchor = unit.nodes.iter().find(|&&id| unit.anchored && graph[id].traits.effect);
        let needy = unit.nodes.iter().find(|&&id| is_constrained(&graph[id]));
        let leader = *pinned.or(anchor).or(needy).unwrap_or(&unit.nodes[0]);
        for &id in &unit.nodes {
            let reason = match id == leader {
                true => reason(survey, unit, leader).unwrap_or_else(|| moves.reason(number)),
                false => format!("never parted from `{}`", graph[leader].name),
            };
            reasons.insert(id, reason);
        }
    }
    reasons
}

/// The constraint that leaves `unit` no choice, if one does.
fn reason(survey: Survey<'_>, unit: &Unit, leader: NodeId) -> Option<String> {
    let (node, machines) = (&survey.graph[leader], &survey.config.machines);
    if let Some(skill) = &node.constraints.each {
        return Some(format!("a copy runs on each machine that offers `{skill}`"));
    }
    let skills: Vec<_> = needed_skills(node, survey.config).into_iter().map(String::from).collect();
    let able = machines.values().filter(|machine| skills.iter().all(|skill| machine.offers(skill)));
    Some(match (unit.allowed.len(), able.count()) {
        _ if machines.len() == 1 => "the only machine".into(),
        _ if is_junction(node) => "the members' links end at the nearest node with a place".into(),
        _ if node.constraints.machine.is_some() => "pinned here".into(),
        _ if unit.anchored => {
            "a source, sink or effect with no constraint runs on the coordinator".into()
        }
        (1, 1) => format!("the only machine that offers {}", quoted(&skills)),
        (1, _) => "the only machine that suits it and is reachable".into(),
        _ => return None,
    })
}

/// What moving one unit would do.
struct Moves<'a> {
    problem: Problem,
    neighbours: Vec<Vec<(usize, f64)>>,
    machines: Vec<usize>,
    loads: Vec<u64>,
    network: &'a Network,
}

impl Moves<'_> {
    fn reason(&self, unit: usize) -> String {
        let (own, here) = (&self.problem.units[unit], self.machines[unit]);
        let cost_on = |machine: usize| -> f64 {
            let distance = &self.problem.distance[machine];
            self.neighbours[unit]
                .iter()
                .map(|&(to, traffic)| traffic * distance[self.machines[to]])
                .sum()
        };
        let others = own.allowed.iter().filter(|&&machine| machine != here);
        let Some((other, there)) =
            others.map(|&m| (m, cost_on(m))).min_by(|a, b| a.1.total_cmp(&b.1))
        else {
            return "no other machine suits it".into();
        };
        let (name, more) = (&self.network.names[other], there - cost_on(here));
        let full = self.loads[other].saturating_add(own.load) > self.problem.capacity[other];
        match more {
            _ if more.abs() <= there * 1e-6 => format!("`{name}` would cost the same"),
            _ if more > 0.0 => {
                format!("cheapest here: on `{name}` the cost would rise by {}", round(more))
            }
            _ if full => format!("`{name}` would be cheaper, but has no CPU to spare"),
            _ => format!("not placed by cost: on `{name}` the cost would fall by {}", round(-more)),
        }
    }
}

/// A cost, with decimals only where it is small.
pub(super) fn round(cost: f64) -> String {
    format!("{cost:.*}", if cost > 0.0 && cost < 10.0 { 2 } else { 0 })
}
