//! A map or filter into the step after it (figures 24, 25 and 26 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, Fused, NodeId};
use rhea_core::strategy::{Rule, When};

use super::unfused_edges;

/// Runs a map or filter as each batch enters the fragment on its way to the next step. This is for
/// a node whose producer is elsewhere.
///
/// **Sound when** it could be fused into a producer, and the next step is in its fragment.
pub(super) struct FuseIntoConsumer;

impl Rule for FuseIntoConsumer {
    fn name(&self) -> &'static str {
        "fuse_into_consumer"
    }

    fn when(&self) -> When {
        When::WithinFragment
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let next = unfused_edges(graph, at)?.1.to;
        let onward = std::iter::successors(Some(next), |&id| Some(graph.fused(id)?.1.to));
        Some(std::iter::once(at).chain(onward).collect())
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        graph[nodes[0]].set_facet(Fused);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::config::Config;
    use rhea_core::{Data, Stream};

    use crate::Planner;
    use crate::testing::*;

    fn config() -> Config {
        fleet(&["server", "edge"], &[])
    }

    fn far() -> Stream<u64> {
        numbers().on("edge")
    }

    #[track_caller]
    fn assert_step<T: Data + PartialEq + std::fmt::Debug>(stream: &Stream<T>, step: &str) {
        let steps = steps(&plan(&[sink(stream)], &config()));
        assert!(steps.contains(&step.into()), "{steps:?}");
        assert_eq!(
            run(&planner(), stream, &config()).0,
            run(&Planner::default(), stream, &config()).0
        );
    }

    #[test]
    fn a_filter_or_a_map_behind_a_link_joins_any() {
        assert_step(&far().filter(|n| n % 2 == 0).on("server").any(|n| *n > 50), "filter+any");
        assert_step(&far().map(|n| n * 2).on("server").any(|n| *n > 500), "map+any");
    }

    #[test]
    fn maps_behind_a_link_join_a_zip() {
        let mapped = far().map(|n| n * 2).on("server").map(|n| n + 1);
        assert_step(&mapped.zip(numbers()), "map+map#2+zip");
    }

    #[test]
    fn a_panic_cancels_the_producer_across_the_link() {
        let failing = Stream::naturals().on("edge").map(|n| 100 / (7 - n)).on("server");
        assert_step(&failing.on_error_resume(numbers()), "map+on_error_resume");
    }

    #[test]
    fn not_when_the_next_step_is_elsewhere() {
        let back = far().map(|n| n * 2).on("server").map(|n| n + 1).on("server").take(5).on("edge");
        assert_step(&back, "map+map#2");
    }
}
