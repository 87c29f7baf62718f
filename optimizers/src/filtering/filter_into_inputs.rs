//! A filter into each input of `merge` and `concat` (figure 18 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::strategy::{Rule, When};

use super::early::{can_go_early, go_early};
use crate::rewiring::passable_union;

/// Tests items on each input of a `merge` or `concat`, so that each machine sends only what passes.
///
/// **Sound when** the filter is the only consumer and has no constraint, and no edge there has a
/// promise of its own. It does not hold for `zip`, where a missing item would shift every pair.
pub(super) struct FilterIntoInputs;

impl Rule for FilterIntoInputs {
    fn name(&self) -> &'static str {
        "filter_into_inputs"
    }

    fn when(&self) -> When {
        When::AcrossLink
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        Some(vec![at, can_go_early(&graph[at]).then(|| passable_union(graph, at))??])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        go_early(graph, nodes[0], nodes[1]);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::Stream;
    use rhea_core::config::{Config, Delivery};

    use super::FilterIntoInputs;
    use crate::testing::*;

    fn even(stream: &Stream<u64>) -> Stream<u64> {
        stream.filter(|n| n % 2 == 0)
    }

    #[test]
    fn each_input_gets_a_copy() {
        let rewritten = |op| {
            format!(
                "from_iter -> filter\nfrom_iter -> filter\n[filter/early, filter/early#2] -> {op} -> filter -> sink"
            )
        };
        assert_fires(FilterIntoInputs, &even(&numbers().concat(numbers())), &rewritten("concat"));
        let odd = Stream::from_iter([1, 3]);
        assert_fires(FilterIntoInputs, &even(&numbers().merge(odd)), &rewritten("merge"));
        let failing = numbers().concat(numbers()).filter(|n| 100 / (7 - n) % 2 == 0);
        assert_fires(FilterIntoInputs, &failing, &rewritten("concat"));
    }

    #[test]
    fn it_is_applied_only_across_a_link() {
        let sinks = [sink(&even(&numbers().on("a").merge(numbers().on("b"))))];
        let fires = |config| rules_of(&plan(&sinks, &config)).contains(&"filter_into_inputs");
        assert!(fires(fleet(&["server", "a", "b"], &[])));
        assert!(!fires(Config::default()));
    }

    #[test]
    fn a_report_of_the_rewritten_flow_keeps_the_rewrite() {
        let config = fleet(&["server", "a", "b"], &[]);
        let stream = even(&numbers().on("a").merge(numbers().on("b")));
        let (_, report) = run(&planner(), &stream, &config);
        let outer = report.node("filter").unwrap();
        assert_eq!((outer.items_in, outer.items_out), (100, 100));
        let (_, again) = run(&planner().with_report(report), &stream, &config);
        assert_eq!(again.node("filter/early").unwrap().items_out, 50);
    }

    #[test]
    fn not_into_other_operators_with_several_inputs() {
        assert_silent(FilterIntoInputs, &numbers().zip(numbers()).filter(|pair| pair.0 > 5));
        assert_silent(FilterIntoInputs, &even(&numbers().on_error_resume(numbers())));
    }

    #[test]
    fn not_when_the_merge_has_another_consumer() {
        let merged = numbers().merge(numbers());
        assert_silent_beside(FilterIntoInputs, &even(&merged), &merged);
    }

    #[test]
    fn not_under_a_constraint_or_a_promise() {
        let merged = || numbers().merge(numbers());
        assert_silent(FilterIntoInputs, &even(&merged()).needs("gpu"));
        assert_silent(FilterIntoInputs, &even(&in_group(merged())));
        assert_silent(FilterIntoInputs, &even(&merged().delivery(Delivery::Latest)));
        assert_silent(
            FilterIntoInputs,
            &even(&numbers().merge(numbers().delivery(Delivery::Latest))),
        );
    }
}
