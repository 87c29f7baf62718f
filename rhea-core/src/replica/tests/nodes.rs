//! The nodes that read and write variables, on one machine.

use crate::crdt::*;
use crate::graph::FlowGraph;
use crate::replica::{declare, declare_aggregate, declare_dynamic, declare_windows};
use crate::testing::{failure, items};
use crate::{Stream, Window, agg, secs};

#[test]
fn with_latest_from_sees_the_default_before_any_item() {
    let limit = declare("limit", LwwRegister::new(5));
    let pairs = Stream::from_iter([1, 2]).with_latest_from(limit.changes().map(|it| it * 2));
    assert_eq!(items(&pairs), [(1, 10), (2, 10)]);
}

#[test]
fn each_consumer_of_changes_gets_a_reader_beside_it() {
    let changes = declare("limit", LwwRegister::new(5)).changes();
    let sinks = ["a", "b"].map(|machine| changes.for_each(drop).on(machine));
    let graph = FlowGraph::new(sinks.iter().map(|sink| sink.port())).unwrap();
    let ops = graph.inseparable().into_iter().map(|set| {
        let mut ops = Vec::from_iter(set.iter().map(|&id| graph[id].op));
        ops.sort();
        ops
    });
    assert_eq!(Vec::from_iter(ops), [["changes", "for_each"]; 2]);
}

#[test]
fn declarations_that_cannot_work_are_refused_when_planned() {
    let refused = |stream: Stream<()>, texts: &[&str]| {
        let error = failure(&stream).to_string();
        assert!(texts.iter().all(|text| error.contains(text)), "{error}");
    };
    let (flag, set) = (declare("x", Flag::new()), declare("x", GSet::<u8>::new()));
    refused(flag.zip(&set).changes().map(drop), &["`x`", "a `Flag` at", "a `GSet<u8>` at"]);
    let local = declare_dynamic("x", GSet::<u8>::new());
    refused(set.zip(&local).changes().map(drop), &["a dynamic `GSet<u8>`"]);
    refused(declare("", Flag::new()).changes().map(drop), &["no valid id"]);
    let twice = set.fold_dynamic("n", agg::count(), None);
    refused(twice.changes().map(drop), &["once for each machine", "declare_dynamic"]);
    refused(local.fold_dynamic("n", agg::count(), secs(0)).changes().map(drop), &["too short"]);
    let sessions = declare_windows::<u8, u8, _>("w", Window::session(secs(1)), 3, agg::count());
    refused(sessions.changes().map(drop), &["cannot agree"]);
    struct Ordered;
    impl agg::Aggregate<u8> for Ordered {
        type Partial = u8;
        type Output = u8;
        fn start(&self, item: &u8, _: crate::Timestamp) -> u8 {
            *item
        }
        fn merge(&self, _: &mut u8, _: &u8) {}
        fn finish(&self, first: u8) -> crate::Result<u8> {
            Ok(first)
        }
    }
    refused(declare_aggregate::<u8, _, _>("o", Ordered).changes().map(drop), &["order of items"]);
}
