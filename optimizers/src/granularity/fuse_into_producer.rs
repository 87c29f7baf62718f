//! A map or filter into the step before it (figures 20, 21, 23 and 27 of the Rhea thesis).

use rhea_core::graph::{FlowGraph, Fused, NodeId};
use rhea_core::strategy::{Rule, When};

use super::unfused_edges;

/// Runs a map or filter as its producer hands each batch on, which saves it a queue and a turn.
///
/// **Sound when** it is pure, has one consumer, and shares a fragment with its producer, and
/// neither of its edges has a promise of its own. A map must also make small items, since it is
/// given whole batches.
pub(super) struct FuseIntoProducer;

impl Rule for FuseIntoProducer {
    fn name(&self) -> &'static str {
        "fuse_into_producer"
    }

    fn when(&self) -> When {
        When::WithinFragment
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        Some(vec![at, unfused_edges(graph, at)?.0.from])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        graph[nodes[0]].set_facet(Fused);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::Stream;
    use rhea_core::config::{Config, Delivery};

    use super::FuseIntoProducer;
    use crate::Planner;
    use crate::testing::*;

    fn chain(source: &Stream<u64>) -> Stream<u32> {
        source.map(|n| n * 3).name("triple").filter(|n| n % 2 == 0).map(|n| n as u32)
    }

    #[test]
    fn maps_and_filters_join_the_step_of_their_source() {
        let stream = chain(&numbers());
        assert_fires(FuseIntoProducer, &stream, "from_iter -> map -> filter -> map -> sink");
        let planned = plan(&[sink(&stream)], &Config::default());
        assert_eq!(steps(&planned), ["from_iter+triple+filter+map", "sink"]);
    }

    #[test]
    fn a_map_joins_the_zip_before_it() {
        let sums = numbers().zip(numbers()).map(|(a, b)| a + b);
        assert!(steps(&plan(&[sink(&sums)], &Config::default())).contains(&"zip+map".into()));
    }

    #[test]
    fn fused_nodes_keep_their_counters() {
        let [fused, plain] = [planner(), Planner::default()]
            .map(|planner| run(&planner, &chain(&numbers()), &Config::default()));
        assert_eq!(fused.1.node("filter").unwrap().items_out, 50);
        assert_eq!(fused, plain);
    }

    #[test]
    fn a_panic_names_its_node_and_cancels_only_its_own_branch() {
        let failing = |source: &Stream<u64>| {
            source.map(|n| 100 / (7 - n)).name("divide").filter(|n| 9 / (25 - n) < 9)
        };
        assert_same_result(&planner(), &failing(&numbers()));
        assert_same_result(&planner(), &failing(&numbers()).retry(2));
        let shared = Stream::range(0..5000);
        assert_same_result(&planner(), &failing(&shared).on_error_resume(&shared));

        let resumed = failing(&Stream::naturals()).on_error_resume(Stream::never());
        let (_, status) = run(&planner(), &resumed, &Config::default());
        assert!(status.node("naturals").unwrap().items_out <= 2048);
    }

    #[test]
    fn a_cycle_goes_round_fused_nodes() {
        let countdown =
            Stream::from_iter([5u64, 9]).feedback(|s| s.filter(|n| *n > 0).map(|n| n - 1));
        assert!(
            steps(&plan(&[sink(&countdown)], &Config::default()))
                .contains(&"feedback+filter+map".into())
        );
        assert_same_result(&planner(), &countdown);
    }

    #[test]
    fn fusion_does_not_hide_the_cheapest_cut() {
        let stream = numbers().on("edge").map(|n| n as u8).map(|n| [n; 32]);
        let planned = plan(&[sink(&stream)], &fleet(&["server", "edge"], &[]));
        assert_eq!(steps(&planned), ["from_iter+map", "map#2+sink"]);
    }

    #[test]
    fn not_a_node_with_state_or_an_effect() {
        assert_silent(FuseIntoProducer, &numbers().scan(0, |sum, n| sum + n).inspect(|_| ()));
    }

    #[test]
    fn not_a_node_with_two_consumers() {
        let shared = numbers().map(|n| n + 1);
        assert_silent_beside(FuseIntoProducer, &shared, &shared);
    }

    #[test]
    fn not_a_map_whose_items_may_be_large() {
        assert_silent(FuseIntoProducer, &numbers().map(|n| vec![0u8; n as usize]));
        assert_silent(FuseIntoProducer, &numbers().map(|n| [[n; 32]; 32]));
    }

    #[test]
    fn not_on_an_edge_with_a_promise() {
        assert_silent(FuseIntoProducer, &numbers().delivery(Delivery::Latest).map(|n| n + 1));
        assert_silent(FuseIntoProducer, &numbers().map(|n| n + 1).delivery(Delivery::Latest));
    }
}
