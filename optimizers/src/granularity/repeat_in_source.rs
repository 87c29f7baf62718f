//! `repeat` into the source that it repeats (figure 22 of the Rhea thesis).

use rhea_core::graph::{Analysis, FlowGraph, NodeId};
use rhea_core::ops::{RepeatCount, Replayable};
use rhea_core::strategy::Rule;

use super::is_expendable;
use crate::estimate::estimate;
use crate::rewiring::{bypass, own_producer};

/// Has a source of a collection play it several times, so that nothing has to hold its items.
///
/// **Sound when** the source gives the same items each time, as a file or a closure need not,
/// `repeat` is its only consumer, and nothing downstream reads times.
pub(super) struct RepeatInSource;

impl Rule for RepeatInSource {
    fn name(&self) -> &'static str {
        "repeat_in_source"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        graph[at].facet::<RepeatCount>().filter(|_| is_expendable(&graph[at]))?;
        let source = own_producer(graph, at)?;
        let sound = graph[source].facet::<Replayable>().is_some()
            && graph[source].facet::<RepeatCount>().is_none()
            && graph[source].constraints.delivery.is_none()
            && Analysis::of(graph).time_step(source).is_none();
        sound.then(|| vec![at, source])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let rate = estimate(graph)[&nodes[0]].rate;
        let count = *graph[nodes[0]].facet::<RepeatCount>().expect("the rule found it");
        bypass(graph, nodes[0]);
        graph.remove(nodes[0]);
        let source = &mut graph[nodes[1]];
        source.factory = source.facet::<Replayable>().expect("the rule found it").times(count.0);
        let separator = if source.params.is_empty() { "" } else { ", " };
        source.params = format!("{}{separator}{} times", source.params, count.0);
        source.hints.rate = Some(rate);
        source.set_facet(count);
    }
}

#[cfg(test)]
mod tests {
    use rhea_core::{Stream, secs};

    use super::RepeatInSource;
    use crate::testing::*;

    #[test]
    fn the_source_plays_its_items_again() {
        for count in [0, 1, 30] {
            assert_fires(
                RepeatInSource,
                &numbers().repeat(count),
                &format!("from_iter({count} times) -> sink"),
            );
        }
        assert_fires(
            RepeatInSource,
            &Stream::range(1..4).repeat(2).repeat(3),
            "range(1..4, 2 times) -> repeat(3) -> sink",
        );
        let nothing = Stream::range(0..0).repeat(usize::MAX);
        assert_fires(
            RepeatInSource,
            &nothing,
            &format!("range(0..0, {} times) -> sink", usize::MAX),
        );
    }

    #[test]
    fn not_a_source_that_may_give_other_items() {
        assert_silent(RepeatInSource, &Stream::from_iter_fn(|| [fastrand::u8(..)]).repeat(2));
    }

    #[test]
    fn not_when_the_source_is_shared_or_the_repeat_is_named() {
        let shared = numbers();
        assert_silent_beside(RepeatInSource, &shared.repeat(2), &shared);
        assert_silent(RepeatInSource, &numbers().repeat(2).name("twice"));
    }

    #[test]
    fn not_when_times_are_read() {
        assert_silent(RepeatInSource, &numbers().repeat(2).distinct_for(secs(1)));
    }
}
