//! The `placement` pass.

use rhea_core::Result;
use rhea_core::config::Machine;
use rhea_core::strategy::{Assignments, Optimizer, Survey};

use crate::estimate::traffic;
use crate::fragments::is_decoupled;
use crate::network::Network;
use crate::solver::{self, Problem};
use crate::units::{Unit, unit_of, units};

/// Loads are whole numbers, so that sums do not depend on their order.
const LOAD_OF_A_CORE: f64 = 1e9;
/// No estimate counts for more cores than this, so that sums cannot overflow.
const MOST_CORES: f64 = 1e4;

/// Settles a tie for the edge that the user made fit for a link, with `latest` delivery or a node
/// that sheds. Were the cut further on, a reliable link would keep a backlog.
const MEANT_CUT: f64 = 1.0 - 1e-7;

/// Puts nodes where the sum over links of traffic times round-trip time is least, under skills,
/// pins and each machine's CPU.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Placement;

impl Optimizer for Placement {
    fn place(&self, survey: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        let units = units(survey.graph, survey.config, survey.distances)?;
        let network = Network::new(survey.config, survey.distances);
        let solution = problem(survey, &units, &network).solve();
        for (id, unit) in unit_of(&units) {
            if let Some(assignment) = assignments.get_mut(&id) {
                assignment.machine.clone_from(&network.names[solution.machines[unit]]);
            }
        }
        Ok(())
    }
}

/// The cores that placement may fill on `machine`, if it says.
pub(crate) fn cores(machine: &Machine) -> Option<f64> {
    machine.cpu.or(machine.threads.map(|threads| threads as f64))
}

pub(crate) fn problem(survey: Survey<'_>, units: &[Unit], network: &Network) -> Problem {
    let unit_of = unit_of(units);
    let load = |cores: f64| (cores.min(MOST_CORES) * LOAD_OF_A_CORE) as u64;
    let abstracted = |unit: &Unit| solver::Unit {
        allowed: unit.allowed.clone(),
        load: load(unit.nodes.iter().map(|id| survey.estimates[id].cores).sum()),
    };
    let price = |edge| {
        traffic(survey, edge) * if is_decoupled(survey.graph, edge) { MEANT_CUT } else { 1.0 }
    };
    let edges = survey.graph.edges().into_iter();
    Problem {
        units: units.iter().map(abstracted).collect(),
        edges: edges.map(|edge| (unit_of[&edge.from], unit_of[&edge.to], price(edge))).collect(),
        capacity: survey
            .config
            .machines
            .values()
            .map(|m| cores(m).map_or(u64::MAX, load))
            .collect(),
        distance: network.distance.clone(),
    }
}

/// The machine of each unit, as the solver numbers them.
pub(crate) fn machines_of(
    units: &[Unit],
    network: &Network,
    assignments: &Assignments,
) -> Vec<usize> {
    units.iter().map(|unit| network.position(&assignments[&unit.nodes[0]].machine)).collect()
}

#[cfg(test)]
mod tests;
