//! The nodes behind a `never` (figure 28 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::ops::Predicate;
use rhea_core::strategy::Rule;

use super::is_expendable;
use crate::rewiring::{bypass, own_producer, pure_map};

/// Removes a map, a filter, or a `concat` or `merge` with no other input, behind a `never`.
///
/// **Sound when** the node does nothing until its input does, and is the `never`'s only consumer.
/// `take(0)`, `timeout` and `start_with` all act on their own.
pub(super) struct AbsorbIntoNever;

impl Rule for AbsorbIntoNever {
    fn name(&self) -> &'static str {
        "absorb_into_never"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let node = &graph[at];
        let passive = pure_map(node).is_some()
            || node.facet::<Predicate>().is_some()
            || matches!(node.op, "concat" | "merge");
        let never = (passive && is_expendable(node)).then(|| own_producer(graph, at))??;
        let plain = graph[never].constraints.delivery.is_none();
        (graph[never].op == "never" && plain).then(|| vec![at, never])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        graph[nodes[1]].outputs = graph[nodes[0]].outputs.clone();
        bypass(graph, nodes[0]);
        graph.remove(nodes[0]);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::config::Config;
    use rhea_core::{Stream, secs};

    use super::AbsorbIntoNever;
    use crate::testing::*;

    fn never() -> Stream<u64> {
        Stream::never()
    }

    #[test]
    fn maps_and_filters_go() {
        assert_fires(
            AbsorbIntoNever,
            &never().filter(|n| *n > 1).map(|n| n.to_string()),
            "never -> sink",
        );
    }

    #[test]
    fn a_concat_that_starts_with_never_is_never() {
        let planned = plan(&[sink(&never().concat(numbers()))], &Config::default());
        assert_eq!(planned.graph.to_string(), "never -> sink");
    }

    #[test]
    fn not_a_node_that_acts_on_its_own() {
        assert_silent(AbsorbIntoNever, &never().take(0));
        assert_silent(AbsorbIntoNever, &never().timeout(secs(1)));
        assert_silent(AbsorbIntoNever, &never().merge(numbers()));
    }

    #[test]
    fn not_when_the_never_is_shared_or_the_node_is_named() {
        let shared = never();
        assert_silent_beside(AbsorbIntoNever, &shared.map(|n| n.to_string()), &shared);
        assert_silent(AbsorbIntoNever, &never().map(|n| n + 1).name("next"));
    }
}
