//! Partial aggregates before a link.

use rhea_core::graph::{Edge, FlowGraph, Node, NodeId, Traits};
use rhea_core::ops::{Mapping, Predicate};
use rhea_core::strategy::{Rule, When};
use rhea_core::window::Splittable;

use crate::rewiring::{bypass, is_free, is_plain, own_producer};

/// Splits a window behind a `merge` into a partial window on each input and one that combines
/// them, so that each machine sends a partial for each key and pane, not its items. The maps and
/// filters between the two, `key_by` among them, move onto each input too.
///
/// **Sound when** the aggregate is commutative and the window goes by the stream's time, nobody
/// reads its late items, which partials no longer hold, and all between it and the `merge` is pure
/// and feeds nothing else. No closure with a constraint is moved, and none out of a cycle.
pub(super) struct PartialAggregates;

impl Rule for PartialAggregates {
    fn name(&self) -> &'static str {
        "partial_aggregates"
    }

    fn when(&self) -> When {
        When::AcrossLink
    }

    /// The window, the pure nodes from there upstream, then the `merge` and those nested in it.
    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        graph[at].facet::<Splittable>().filter(|_| is_free(&graph[at]))?;
        let mut nodes = vec![at];
        let mut next = own_producer(graph, at)?;
        while is_movable(&graph[next]) {
            nodes.push(next);
            next = own_producer(graph, next)?;
        }
        let (merges, leaves) = is_open_merge(graph, next).then(|| merge_tree(graph, next))?;
        let sound = graph.outputs(at).iter().all(|edge| edge.output == 0)
            && leaves.iter().all(|&edge| is_plain(graph, edge))
            && !graph.upstream(at).contains(&at);
        sound.then(|| [nodes, merges].concat())
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let window = graph[nodes[0]].clone();
        let split = window.facet::<Splittable>().expect("the rule found it");
        let (pure, merges) =
            nodes[1..].split_at(nodes[1..].partition_point(|&id| is_movable(&graph[id])));
        let mut branch: Vec<Node> = Vec::new();
        for &id in pure.iter().rev() {
            bypass(graph, id);
            branch.extend(graph.remove(id));
        }
        let partial = split.partial(&window);
        for &merge in merges {
            graph[merge].outputs = partial.outputs.clone();
            (graph[merge].hints.item_bytes, graph[merge].hints.selectivity) = (None, None);
        }
        branch.push(partial);
        let (_, leaves) = merge_tree(graph, merges[0]);
        for mut edge in leaves.iter().copied() {
            for node in &branch {
                let id = graph.add(node.clone());
                graph.connect(Edge { to: id, input: 0, ..edge });
                edge = Edge { from: id, output: 0, ..edge };
            }
            graph.connect(edge);
        }
        graph[nodes[0]] = split.combining(&window, leaves.len());
    }
}

pub(super) fn is_movable(node: &Node) -> bool {
    let pure = node.facet::<Mapping>().is_some() || node.facet::<Predicate>().is_some();
    pure && node.traits == Traits::default() && is_free(node)
}

/// Whether `id` is a `merge` whose items may change their type.
fn is_open_merge(graph: &FlowGraph, id: NodeId) -> bool {
    let constraints = &graph[id].constraints;
    graph[id].op == "merge"
        && (constraints.group, constraints.delivery) == (None, None)
        && graph.outputs(id).len() == 1
}

/// The merges nested in `root`, itself first, and the edges that enter them from other nodes.
fn merge_tree(graph: &FlowGraph, root: NodeId) -> (Vec<NodeId>, Vec<Edge>) {
    let (mut merges, mut leaves) = (vec![root], Vec::new());
    let mut pending = Vec::from_iter(graph.inputs(root).into_iter().rev());
    while let Some(edge) = pending.pop() {
        if is_open_merge(graph, edge.from) {
            merges.push(edge.from);
            pending.extend(graph.inputs(edge.from).into_iter().rev());
        } else {
            leaves.push(edge);
        }
    }
    (merges, leaves)
}

#[cfg(test)]
mod tests {
    use rhea_core::config::{Config, Delivery};
    use rhea_core::window::WindowStream;
    use rhea_core::{Stream, Timestamp, Window, agg, secs};

    use super::PartialAggregates;
    use crate::Planner;
    use crate::testing::*;

    /// Seconds and a value.
    type Row = (i64, i64);

    /// Rows a second apart, some of them out of order and some too late.
    fn rows(seed: u64) -> Stream<Row> {
        let mut random = fastrand::Rng::with_seed(seed);
        let rows: Vec<Row> =
            (0..300).map(|at| (at - random.i64(0..6), random.i64(0..100))).collect();
        Stream::from_iter(rows).event_time(|row| Timestamp::from_secs(row.0), secs(2)).into()
    }

    fn both() -> Stream<Row> {
        rows(1).merge(rows(2))
    }

    fn sums(rows: &Stream<Row>, window: Window) -> WindowStream<i64, i64, Row> {
        rows.key_by(|row| row.1 % 3).window(window).aggregate(agg::sum(|row: &Row| row.1))
    }

    fn minutes(rows: &Stream<Row>) -> WindowStream<i64, i64, Row> {
        sums(rows, Window::tumbling(secs(60)))
    }

    #[test]
    fn each_input_gets_the_pure_nodes_and_a_partial_window() {
        let branch = "from_iter -> event_time(lateness = 2s) -> filter -> key_by -> partial_window(tumbling 1m: sum)";
        let rewritten = format!(
            "{branch}\n{branch}\n[window/partial, window/partial#2] -> merge -> window(tumbling 1m: sum) -> sink"
        );
        assert_fires(PartialAggregates, &minutes(&both().filter(|row| row.1 > 9)), &rewritten);
    }

    #[test]
    fn results_and_late_items_are_the_same_for_every_window_and_nested_merges() {
        let late = |planner, stream| -> u64 {
            run(&planner, stream, &Config::default()).1.nodes.iter().map(|node| node.late).sum()
        };
        let windows = [(10, 10), (20, 5), (7, 3), (3, 7)]
            .map(|(size, slide)| Window::sliding(secs(size), secs(slide)));
        let streams = windows.map(|window| sums(&both().merge(rows(3)), window));
        for stream in &streams {
            assert_same_result(&only(PartialAggregates), stream);
            let (split, whole) =
                (late(only(PartialAggregates), stream), late(Planner::default(), stream));
            assert!(whole > 0 && split == whole, "{split} and {whole} late");
            let (_, status) = run(&only(PartialAggregates), stream, &Config::default());
            assert!(status.node("window/partial#3").unwrap().items_out > 0);
        }
    }

    #[test]
    fn it_is_applied_only_across_a_link_and_a_report_keeps_it() {
        let stream = minutes(&rows(1).on("a").merge(rows(2).on("b")));
        let config = fleet(&["a", "b"], &[]);
        let planned = plan(&[sink(&stream)], &config);
        assert_eq!(place(&planned, "window/partial#2").machine, "b");
        assert!(
            !rules_of(&plan(&[sink(&stream)], &Config::default())).contains(&"partial_aggregates")
        );
        let (_, report) = run(&planner(), &stream, &config);
        let (_, again) = run(&planner().with_report(report), &stream, &config);
        assert!(again.node("window/partial#2").is_some());
    }

    #[test]
    fn not_an_aggregate_that_depends_on_order() {
        let windows = both().window(Window::tumbling(secs(60)));
        assert_silent(PartialAggregates, &windows.aggregate(agg::last(|row: &Row| row.1)));
    }

    #[test]
    fn not_when_late_items_are_read() {
        let windows = minutes(&both());
        assert_silent_beside(PartialAggregates, &windows, &windows.late());
    }

    #[test]
    fn not_past_event_time_state_or_an_effect() {
        let stamped = both().event_time(|row| Timestamp::from_secs(row.0), secs(2));
        assert_silent(PartialAggregates, &minutes(&stamped));
        assert_silent(PartialAggregates, &minutes(&both().skip(1)));
        assert_silent(PartialAggregates, &minutes(&both().inspect(|_| ())));
        assert_silent(PartialAggregates, &minutes(&rows(1).concat(rows(2))));
    }

    #[test]
    fn not_when_the_items_have_another_consumer() {
        let merged = both();
        assert_silent_beside(PartialAggregates, &minutes(&merged), &merged);
        let mapped = both().map(|row| row);
        assert_silent_beside(PartialAggregates, &minutes(&mapped), &mapped);
    }

    #[test]
    fn not_under_a_constraint_or_a_promise() {
        assert_silent(PartialAggregates, &minutes(&both()).on("server"));
        assert_silent(PartialAggregates, &minutes(&both().map(|row| row).needs("gpu")));
        assert_silent(PartialAggregates, &minutes(&in_group(both())));
        assert_silent(
            PartialAggregates,
            &minutes(&rows(1).merge(rows(2).delivery(Delivery::Latest))),
        );
    }

    #[test]
    fn not_inside_a_cycle() {
        let body = |fed: Stream<Row>| minutes(&fed.merge(rows(2))).map(|sum| (0, sum.value));
        assert_silent(PartialAggregates, &rows(1).feedback_merged(body));
    }
}
