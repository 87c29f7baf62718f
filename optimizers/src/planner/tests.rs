use std::sync::Arc;

use rhea_core::Result;
use rhea_core::config::Config;
use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::plan::Plan;
use rhea_core::strategy::{Assignments, Distances, Optimizer, Rule, Survey};

use super::Planner;
use crate::testing::*;

/// A pass with one fault.
#[derive(Clone, Copy)]
enum Faulty {
    NeverStops,
    BreaksTheGraph,
    IgnoresPins,
}

impl Optimizer for Faulty {
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        vec![Box::new(*self)]
    }

    fn place(&self, _: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        assignments.values_mut().for_each(|assignment| assignment.machine = "server".into());
        Ok(())
    }
}

impl Rule for Faulty {
    fn name(&self) -> &'static str {
        "mistake"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        (graph[at].op == "merge" && !matches!(self, Self::IgnoresPins)).then(|| vec![at])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        if let Self::BreaksTheGraph = self {
            graph.disconnect(nodes[0], 0);
        }
    }
}

fn two_sources() -> FlowGraph {
    let merged = numbers().on("a").merge(numbers().on("b"));
    graph(&[sink(&merged.map(|n| n + 1).filter(|n| n % 2 == 0).map(|n| n * 2).take(5))])
}

fn three_machines() -> Config {
    fleet(&["server", "a", "b"], &[])
}

#[test]
fn a_faulty_pass_is_named() {
    for (fault, cause) in [
        (Faulty::NeverStops, "`mistake` never stops rewriting"),
        (Faulty::BreaksTheGraph, "`mistake` broke the graph"),
        (Faulty::IgnoresPins, "it put `from_iter` on `server`, where it may not run"),
    ] {
        let planner = Planner::new([("mine".into(), Arc::new(fault) as _)]);
        let error =
            planner.plan(&two_sources(), &three_machines(), &Distances::default()).unwrap_err();
        assert!(error.cause().starts_with(&format!("pass `mine` is faulty: {cause}")), "{error}");
    }
}

#[test]
fn another_machine_replays_the_plan_to_the_same_graph() {
    let planned = planner().plan(&two_sources(), &three_machines(), &Distances::default()).unwrap();
    for rule in ["take_before_map", "filter_before_map", "filter_into_inputs", "fuse_into_producer"]
    {
        assert!(rules_of(&planned).contains(&rule), "{rule}");
    }
    let sent: Plan = serde_json::from_str(&serde_json::to_string(&planned.plan).unwrap()).unwrap();
    let replayed = planner().replay(&two_sources(), &sent).unwrap();
    let names =
        |graph: &FlowGraph| graph.ids().map(|id| graph[id].name.clone()).collect::<Vec<_>>();
    assert_eq!(
        (replayed.edges(), names(&replayed)),
        (planned.graph.edges(), names(&planned.graph))
    );
    let again = planner().plan(&two_sources(), &three_machines(), &Distances::default()).unwrap();
    assert_eq!(again.plan, planned.plan);
}

#[test]
fn a_plan_for_another_program_is_refused() {
    let plan =
        planner().plan(&two_sources(), &three_machines(), &Distances::default()).unwrap().plan;
    let missing = Planner::default().replay(&two_sources(), &plan).unwrap_err();
    assert!(missing.cause().ends_with("which this machine does not have"), "{missing}");
    let unfit = planner().replay(&graph(&[sink(&numbers())]), &plan).unwrap_err();
    assert!(unfit.cause().ends_with("which does not fit this machine's graph"), "{unfit}");
}

#[test]
fn long_chains_of_rewrites_are_not_taken_for_a_fault() {
    let maps = (0..120).fold(numbers(), |stream, _| stream.map(|n| n + 1));
    let skips = (0..5).fold(maps, |stream, _| stream.skip(1));
    assert_eq!(rules_of(&plan(&[sink(&skips)], &Config::default())).len(), 120 * 5 + 120);
}
