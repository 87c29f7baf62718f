//! `distinct` into each input of `merge` and `concat` (figure 18 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::strategy::{Rule, When};

use super::early::{Copied, copy_onto, mark_copied};
use crate::measured::early_name;
use crate::rewiring::passable_union;

/// Copies `distinct` onto each input of a `merge` or `concat`, so that each machine sends an item
/// once. The outer one stays, for the items that two inputs share.
///
/// **Sound when** a filter could be copied there, and it remembers for ever. With a time to live,
/// a copy could hide an item whose earlier twin the outer node had dropped, and has since forgotten.
pub(super) struct DistinctIntoInputs;

impl Rule for DistinctIntoInputs {
    fn name(&self) -> &'static str {
        "distinct_into_inputs"
    }

    fn when(&self) -> When {
        When::AcrossLink
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let fresh = graph[at].op == "distinct" && graph[at].facet::<Copied>().is_none();
        Some(vec![at, fresh.then(|| passable_union(graph, at))??])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let mut copy = graph[nodes[0]].clone();
        (copy.name, copy.named, copy.hints.rate) = (early_name(&copy.name), false, None);
        mark_copied(graph, nodes[0]);
        copy_onto(graph, &copy, graph.inputs(nodes[1]));
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::{Stream, secs};

    use super::DistinctIntoInputs;
    use crate::testing::{assert_fires, assert_silent, assert_silent_beside};

    fn both() -> Stream<u8> {
        Stream::from_iter([1, 1, 2]).concat(Stream::from_iter([2, 3, 3]))
    }

    #[test]
    fn each_input_gets_a_copy_and_the_outer_one_stays() {
        let rewritten = "from_iter -> distinct\nfrom_iter -> distinct\n\
                         [distinct/early, distinct/early#2] -> concat -> distinct -> sink";
        assert_fires(DistinctIntoInputs, &both().distinct(), rewritten);
    }

    #[test]
    fn not_when_it_forgets_or_compares_neighbours() {
        assert_silent(DistinctIntoInputs, &both().distinct_for(secs(1)));
        assert_silent(DistinctIntoInputs, &both().distinct_until_changed());
    }

    #[test]
    fn not_when_the_concat_has_another_consumer() {
        let both = both();
        assert_silent_beside(DistinctIntoInputs, &both.distinct(), &both);
    }

    #[test]
    fn not_when_it_has_a_constraint() {
        assert_silent(DistinctIntoInputs, &both().distinct().needs("memory"));
    }
}
