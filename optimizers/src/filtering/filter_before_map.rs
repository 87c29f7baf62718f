//! A filter before a map (figure 17 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::strategy::{Rule, When};

use super::early::{can_go_early, go_early};
use crate::rewiring::{is_free, passable_map};

/// Tests items in front of a map, by mapping a copy of each. That runs the map twice, so it pays
/// only where the map's input is what crosses a link.
///
/// **Sound when** the map is pure and the filter is its only consumer, and neither has a
/// constraint: the copy runs both closures on another machine. A filter never passes state: in
/// front of `pairwise` it would pair items that were not neighbours.
pub(super) struct FilterBeforeMap;

impl Rule for FilterBeforeMap {
    fn name(&self) -> &'static str {
        "filter_before_map"
    }

    fn when(&self) -> When {
        When::AcrossLink
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let map = can_go_early(&graph[at]).then(|| passable_map(graph, at))??;
        is_free(&graph[map]).then(|| vec![at, map])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        go_early(graph, nodes[0], nodes[1]);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::Stream;
    use rhea_core::config::{Config, Delivery};

    use super::FilterBeforeMap;
    use crate::testing::*;

    fn text() -> Stream<String> {
        numbers().map(|n| n * 3).map(|n| n.to_string())
    }

    fn short(text: &Stream<String>) -> Stream<String> {
        text.filter(|text| text.len() < 3)
    }

    #[test]
    fn a_copy_of_the_filter_passes_every_map() {
        assert_fires(
            FilterBeforeMap,
            &short(&text()),
            "from_iter -> filter -> map -> map -> filter -> sink",
        );
    }

    #[test]
    fn a_panic_still_comes_from_the_users_node_in_its_place() {
        let rewritten = "from_iter -> filter -> map -> filter -> sink";
        let in_map = numbers().map(|n| 100 / (7 - n)).filter(|n| n % 2 == 0);
        assert_fires(FilterBeforeMap, &in_map, rewritten);
        let in_filter = numbers().map(|n| n + 1).filter(|n| 100 / (7 - n) % 2 == 0);
        assert_fires(FilterBeforeMap, &in_filter, rewritten);
    }

    #[test]
    fn it_is_applied_only_where_the_maps_input_crosses_a_link() {
        let apart = fleet(&["server", "edge"], &[]);
        let fires = |stream: &Stream<[u64; 8]>, config: &Config| {
            let sinks = [sink(&stream.filter(|row| row[0] % 2 == 0))];
            rules_of(&plan(&sinks, config)).contains(&"filter_before_map")
        };
        let grown = numbers().on("edge").map(|n| [n; 8]);
        assert!(fires(&grown, &apart));
        assert!(!fires(&grown, &Config::default()));
        assert!(!fires(&numbers().on("edge").hint_size(500).map(|n| [n; 8]), &apart));
    }

    #[test]
    fn not_past_state_or_an_effect() {
        assert_silent(FilterBeforeMap, &numbers().pairwise().filter(|pair| pair.1 > 25));
        assert_silent(FilterBeforeMap, &short(&text().inspect(|_| ())));
    }

    #[test]
    fn not_when_the_map_has_another_consumer() {
        let text = text();
        assert_silent_beside(FilterBeforeMap, &short(&text), &text);
    }

    #[test]
    fn not_when_either_closure_has_a_constraint() {
        assert_silent(FilterBeforeMap, &short(&text().needs("gpu")));
        assert_silent(FilterBeforeMap, &short(&text()).on("robot"));
        assert_silent(FilterBeforeMap, &in_group(short(&in_group(text()))));
        assert_silent(FilterBeforeMap, &short(&text().delivery(Delivery::Latest)));
    }
}
