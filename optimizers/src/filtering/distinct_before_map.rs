//! `distinct` before a map (figure 16 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::ops::OneToOne;
use rhea_core::strategy::Rule;

use crate::rewiring::{move_ahead, passable_map};

/// Moves `distinct` ahead of a map, so that the map never sees a repeat.
///
/// **Sound when** `take` could pass the map, and the map is declared one-to-one. For `|n| n % 2`
/// on 1, 2, 3, the result would be 1, 0, 1 where it must be 1, 0.
pub(super) struct DistinctBeforeMap;

impl Rule for DistinctBeforeMap {
    fn name(&self) -> &'static str {
        "distinct_before_map"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let map = (graph[at].op == "distinct").then(|| passable_map(graph, at))??;
        graph[map].facet::<OneToOne>().map(|_| vec![at, map])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let one_to_one = graph[nodes[1]].facet::<OneToOne>().expect("the rule found it");
        graph[nodes[0]].factory = one_to_one.distinct_inputs();
        move_ahead(graph, nodes[0], nodes[1]);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::Stream;

    use super::DistinctBeforeMap;
    use crate::testing::{assert_fires, assert_silent, assert_silent_beside};

    fn text() -> Stream<String> {
        Stream::from_iter([1, 2, 1, 3, 2, 12]).map_one_to_one(|n| n.to_string())
    }

    #[test]
    fn distinct_passes_a_map_that_is_one_to_one() {
        assert_fires(
            DistinctBeforeMap,
            &text().distinct(),
            "from_iter -> distinct -> map_one_to_one -> sink",
        );
    }

    #[test]
    fn not_past_any_other_map() {
        assert_silent(DistinctBeforeMap, &Stream::from_iter([1, 2, 3]).map(|n| n % 2).distinct());
    }

    #[test]
    fn not_when_it_compares_a_key() {
        assert_silent(DistinctBeforeMap, &text().distinct_by(String::len));
    }

    #[test]
    fn not_when_the_map_has_another_consumer() {
        let text = text();
        assert_silent_beside(DistinctBeforeMap, &text.distinct(), &text);
    }
}
