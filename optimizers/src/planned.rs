//! A plan, with what it was made from.

use rhea_core::config::Config;
use rhea_core::graph::{Edge, FlowGraph};
use rhea_core::plan::Plan;
use rhea_core::strategy::{Assignments, Distances, Survey};

use crate::estimate::{estimate, traffic};
use crate::explain::{ExplainFormat, Explanation};
use crate::units::{units, unplaced};

/// A plan, with the graph that it is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Planned {
    /// The plan, to be sent to every machine.
    pub plan: Plan,
    /// The graph after the plan's rewrites.
    pub graph: FlowGraph,
    pub(crate) before: FlowGraph,
    /// For each rewrite, the names that its nodes had then.
    pub(crate) rewritten_names: Vec<Vec<String>>,
    pub(crate) config: Config,
    pub(crate) distances: Distances,
}

/// The estimated bytes a second on all links together, with the passes and without.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Savings {
    /// Under the plan.
    pub planned: f64,
    /// With no rewrite, and every free node on the coordinator.
    pub unplanned: f64,
}

impl Planned {
    /// The graph before and after, each rewrite, and why each node is where it is.
    #[doc(hidden)]
    pub fn explain(&self, format: ExplainFormat) -> String {
        Explanation::of(self).render(format)
    }

    /// What the user should know before running it: a machine that is given more work than it has
    /// CPU for, or a link that can stall a machine's own control path.
    pub fn warnings(&self) -> Vec<String> {
        crate::explain::warnings(self)
    }

    /// The traffic that the passes are expected to save.
    pub fn savings(&self) -> Savings {
        let on_links = |graph: &FlowGraph, assignments: &Assignments| {
            let estimates = estimate(graph);
            let survey = Survey::new(graph, &self.config, &self.distances, &estimates);
            links(graph, assignments).into_iter().fold(0.0, |sum, edge| sum + traffic(survey, edge))
        };
        Savings {
            planned: on_links(&self.graph, &self.plan.assignments),
            unplanned: on_links(&self.before, &self.unplanned()),
        }
    }

    fn unplanned(&self) -> Assignments {
        let units = units(&self.before, &self.config, &self.distances);
        unplaced(&units.expect("planning has checked the constraints"), &self.config)
    }
}

/// The edges that join two machines.
pub(crate) fn links(graph: &FlowGraph, assignments: &Assignments) -> Vec<Edge> {
    let mut edges = graph.edges();
    edges.retain(|edge| assignments[&edge.from].machine != assignments[&edge.to].machine);
    edges
}
