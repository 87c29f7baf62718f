//! Partial aggregates on the members of a fleet.

use rhea_core::config::Delivery;
use rhea_core::fleet::Junction;
use rhea_core::graph::{Edge, FlowGraph, NodeId};
use rhea_core::strategy::Rule;
use rhea_core::window::Splittable;

use super::partial_aggregates::is_movable;
use crate::rewiring::{bypass, own_producer};

/// Splits a window behind a `gather`, so that each member sends a partial for each key and pane,
/// not its items. The tagging, and the maps and filters in between, move onto the members too.
/// It is not priced, since members plan for themselves and must all do the same.
///
/// **Sound when** [`PartialAggregates`](super::partial_aggregates::PartialAggregates) would be
/// with a `merge` in place of the `gather`, and the link may drop no partial for a newer one.
pub(super) struct PartialsOnMembers;

impl Rule for PartialsOnMembers {
    fn name(&self) -> &'static str {
        "partials_on_members"
    }

    /// The window, the pure nodes from there upstream, then the `gather`.
    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        graph[at].facet::<Splittable>()?;
        let mut nodes = vec![at, own_producer(graph, at)?];
        while let Some(&last) = nodes.last().filter(|&&last| is_movable(&graph[last])) {
            nodes.push(own_producer(graph, last)?);
        }
        let gather = *nodes.last()?;
        let Junction::Gather(Some(_)) = graph[gather].facet()? else { return None };
        let may_carry_partials = |id: NodeId| match graph[id].constraints.delivery {
            Some(Delivery::Latest) => false,
            // The partial window would be durable, and its state is saved under the window's name.
            Some(Delivery::Durable) => graph[at].named,
            _ => true,
        };
        let sound = graph.outputs(at).iter().all(|edge| edge.output == 0)
            && [gather, graph.inputs(gather)[0].from].into_iter().all(may_carry_partials);
        sound.then_some(nodes)
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let [at, ref pure @ .., gather] = *nodes else { unreachable!("the rule found both") };
        let window = graph[at].clone();
        let split = window.facet::<Splittable>().expect("the rule found it");
        let mut edge = graph.inputs(gather)[0];
        let sender = graph[edge.from].constraints.clone();

        let mut partial = split.partial(&window);
        (partial.named, partial.constraints.delivery) = (window.named, sender.delivery);
        let mut branch = vec![Junction::move_tagging(&mut graph[gather], partial.outputs[0])];
        graph[gather].hints.item_bytes = None;
        for &id in pure.iter().rev() {
            bypass(graph, id);
            branch.extend(graph.remove(id));
        }
        for mut node in branch.into_iter().chain([partial]) {
            node.constraints.each.clone_from(&sender.each);
            let id = graph.add(node);
            graph.connect(Edge { to: id, input: 0, ..edge });
            edge = Edge { from: id, output: 0, ..edge };
        }
        graph.connect(edge);
        let members = graph[gather].hints.selectivity.unwrap_or(1.0);
        graph[at] = split.combining(&window, members as usize);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::window::WindowStream;
    use rhea_core::{Gathered, Stream, Timestamp, Window, agg, secs};

    use super::*;
    use crate::testing::*;

    fn seconds() -> Stream<i64> {
        let seconds = Stream::from_iter(0..100).event_time(|&at| Timestamp::from_secs(at), secs(0));
        seconds.on_each("robot")
    }

    fn counts(all: &Stream<Gathered<i64>>) -> WindowStream<i64, u64, Gathered<i64>> {
        all.key_by(|from| from.item % 3).window(Window::tumbling(secs(60))).aggregate(agg::count())
    }

    #[test]
    fn the_members_get_the_tagging_the_pure_nodes_and_a_partial_window() {
        assert_fires(
            PartialsOnMembers,
            &counts(&seconds().gather().filter(|from| from.item > 9)),
            "from_iter -> event_time(lateness = 0s) -> tag -> filter -> key_by -> \
             partial_window(tumbling 1m: count) -> gather -> window(tumbling 1m: count) -> sink",
        );
    }

    #[test]
    fn not_when_items_are_needed_or_partials_could_be_dropped() {
        let windows = counts(&seconds().gather());
        assert_silent_beside(PartialsOnMembers, &windows, &windows.late());
        let all = seconds().gather();
        assert_silent_beside(PartialsOnMembers, &counts(&all), &all);
        assert_silent(PartialsOnMembers, &counts(&seconds().gather().skip(1)));
        assert_silent(PartialsOnMembers, &counts(&seconds().delivery(Delivery::Latest).gather()));
    }

    #[test]
    fn a_durable_window_with_no_name_is_refused_as_the_user_wrote_it() {
        let windows = counts(&seconds().delivery(Delivery::Durable).gather());
        let (config, distances) = Default::default();
        let refusal = only(PartialsOnMembers).plan(&graph(&[sink(&windows)]), &config, &distances);
        let refusal = refusal.expect_err("its state has no name").to_string();
        assert!(refusal.starts_with("node `window`") && refusal.contains(".name("), "{refusal}");
    }
}
