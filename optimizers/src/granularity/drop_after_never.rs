//! The inputs of a `concat` that come after a `never` (figure 28 of the Rhea thesis).

use std::collections::BTreeSet;

use rhea_core::graph::{Analysis, FlowGraph, NodeId};
use rhea_core::strategy::Rule;

use super::is_expendable;

/// Removes what a `concat` would read after a `never`, since it is never reached. The `never`
/// stays: without it, the `concat` would go on, or complete.
///
/// **Sound when** nothing else reads the removed nodes and none is a live source, so that none
/// would ever start, and nothing downstream reads times, which they would hold back.
pub(super) struct DropAfterNever;

impl Rule for DropAfterNever {
    fn name(&self) -> &'static str {
        "drop_after_never"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let inputs = (graph[at].op == "concat").then(|| graph.inputs(at))?;
        let unreached =
            &inputs[inputs.iter().position(|edge| graph[edge.from].op == "never")? + 1..];
        let first = *unreached.first()?;
        let mut dropped: BTreeSet<NodeId> = unreached.iter().map(|edge| edge.from).collect();
        dropped.extend(unreached.iter().flat_map(|edge| graph.upstream(edge.from)));
        let never_starts = |&id: &NodeId| {
            let mut outputs = graph.outputs(id).into_iter();
            id != at
                && is_expendable(&graph[id])
                && !graph[id].traits.live
                && outputs.all(|edge| dropped.contains(&edge.to) || unreached.contains(&edge))
        };
        let sound = dropped.iter().all(never_starts) && !Analysis::of(graph).is_timed(first);
        sound.then(|| std::iter::once(at).chain(dropped.iter().copied()).collect())
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        for &id in &nodes[1..] {
            graph.remove(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::{Stream, secs};

    use super::DropAfterNever;
    use crate::testing::*;

    #[test]
    fn what_follows_the_never_goes_and_the_stream_still_does_not_end() {
        let stream = Stream::concat_all([numbers(), Stream::never(), numbers().map(|n| n + 1)]);
        assert_fires(
            DropAfterNever,
            &stream,
            "from_iter\nnever\n[from_iter, never] -> concat -> sink",
        );
    }

    #[test]
    fn not_when_the_never_is_last() {
        assert_silent(DropAfterNever, &numbers().concat(Stream::never()));
    }

    #[test]
    fn not_when_what_follows_is_shared_live_or_named() {
        let shared = numbers();
        assert_silent_beside(
            DropAfterNever,
            &Stream::never().concat(shared.map(|n| n + 1)),
            &shared,
        );
        let live = numbers();
        live.port().node().traits.live = true;
        assert_silent(DropAfterNever, &Stream::never().concat(live));
        assert_silent(DropAfterNever, &Stream::never().concat(numbers().name("later")));
    }

    #[test]
    fn not_when_times_are_read() {
        assert_silent(DropAfterNever, &Stream::never().concat(numbers()).distinct_for(secs(1)));
    }
}
