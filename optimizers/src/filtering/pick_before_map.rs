//! `take`, `skip`, `sample` or `throttle` before a map (figure 16 of the Rhea thesis, and more).

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::ops::{Paced, SkipCount, TakeCount};
use rhea_core::strategy::Rule;

use crate::rewiring::{move_ahead, passable_map};

/// Moves a node that picks items without looking at them ahead of a map, so that the map never
/// sees those that would be thrown away.
///
/// **Sound when** the map is pure and has no other consumer, which would lose the items left out.
/// The node must have no constraint, and stays on its side of a `together` and of a promise.
pub(super) enum PickBeforeMap {
    Take,
    Skip,
    Sample,
    Throttle,
}

impl Rule for PickBeforeMap {
    fn name(&self) -> &'static str {
        match self {
            Self::Take => "take_before_map",
            Self::Skip => "skip_before_map",
            Self::Sample => "sample_before_map",
            Self::Throttle => "throttle_before_map",
        }
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        let node = &graph[at];
        let picks = match self {
            Self::Take => node.facet::<TakeCount>().is_some(),
            Self::Skip => node.facet::<SkipCount>().is_some(),
            Self::Sample => node.op == "sample" && node.facet::<Paced>().is_some(),
            Self::Throttle => node.op == "throttle" && node.facet::<Paced>().is_some(),
        };
        Some(vec![at, picks.then(|| passable_map(graph, at))??])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        move_ahead(graph, nodes[0], nodes[1]);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::config::Delivery;
    use rhea_core::{Stream, millis};

    use super::PickBeforeMap::{Sample, Skip, Take, Throttle};
    use crate::testing::{assert_fires, assert_silent, assert_silent_beside, in_group, numbers};

    fn text() -> Stream<String> {
        numbers().map(|n| n * 2).map(|n| n.to_string())
    }

    #[test]
    fn take_and_skip_pass_every_map() {
        assert_fires(Take, &text().take(3), "from_iter -> take(3) -> map -> map -> sink");
        assert_fires(Skip, &text().skip(97), "from_iter -> skip(97) -> map -> map -> sink");
    }

    #[test]
    fn sample_and_throttle_pass_a_map() {
        // No item falls on a tick, where either may come first.
        let ticks = || Stream::interval(millis(7)).take(9).map(|n| n.to_string());
        let rewritten = |pick| format!("interval(7ms) -> take(9) -> {pick}(10ms) -> map -> sink");
        assert_fires(Sample, &ticks().sample(millis(10)), &rewritten("sample"));
        assert_fires(Throttle, &ticks().throttle(millis(10)), &rewritten("throttle"));
    }

    #[test]
    fn a_panic_on_an_item_that_is_taken_still_fails_the_map() {
        let failing = numbers().map(|n| 10 / (3 - n)).name("divide").take(5);
        assert_fires(Take, &failing, "from_iter -> take(5) -> map -> sink");
    }

    #[test]
    fn not_when_the_map_has_another_consumer() {
        let text = text();
        assert_silent_beside(Take, &text.take(3), &text);
    }

    #[test]
    fn not_past_an_effect_state_or_a_map_that_can_fail_or_drop() {
        assert_silent(Take, &numbers().inspect(|_| ()).take(3));
        assert_silent(Skip, &numbers().scan(0, |sum, n| sum + n).skip(3));
        assert_silent(Skip, &numbers().try_map(|n| u8::try_from(n * 100)).skip(5));
        assert_silent(Take, &numbers().filter_map(|n| n.checked_sub(5)).take(3));
    }

    #[test]
    fn not_when_it_has_a_constraint() {
        assert_silent(Take, &text().take(3).on("robot"));
        assert_silent(Take, &text().take(3).needs("gpu"));
    }

    #[test]
    fn not_across_a_promise_or_into_a_stretch() {
        assert_silent(Take, &text().delivery(Delivery::Latest).take(3));
        assert_silent(Take, &text().take(3).delivery(Delivery::Latest));
        assert_silent(Take, &numbers().delivery(Delivery::Latest).map(|n| n).take(3));
        assert_silent(Take, &in_group(text()).take(3));
    }
}
