use super::*;
use crate::Terminal;
use crate::config::Delivery;
use crate::graph::FlowGraph;

fn graph<T: Data>(stream: &Stream<T>) -> Result<FlowGraph> {
    let sink: Terminal = stream.for_each(drop);
    FlowGraph::new([sink.port()])
}

fn copied<T: Data>(stream: &Stream<T>) -> Vec<String> {
    let graph = graph(stream).unwrap();
    let copies = graph.ids().filter(|&id| graph[id].constraints.each.is_some());
    copies.map(|id| graph[id].name.clone()).collect()
}

#[track_caller]
fn assert_refused<T: Data>(stream: &Stream<T>, words: &str) {
    let error = graph(stream).unwrap_err().to_string();
    assert!(error.contains(words) && error.contains("help:"), "{error}");
}

fn numbers() -> Stream<u8> {
    Stream::just(1)
}

#[test]
fn copies_reach_from_the_sources_to_the_gather_or_the_sink() {
    let doubled = numbers().map(|n| n * 2).on_each("robot").take(1);
    assert_eq!(copied(&doubled), ["just", "map", "take", "for_each"]);
    assert_eq!(copied(&doubled.gather().skip(1)), ["just", "map", "take"]);
    assert_eq!(copied(&numbers().broadcast("robot").on_each("robot")), ["receive", "for_each"]);
}

#[test]
fn a_source_that_every_machine_has_follows_the_copy_that_it_feeds() {
    let named = numbers().on_each("robot").zip(Stream::machine_name().map(|name| name.len()));
    assert_eq!(copied(&named.gather()), ["just", "machine_name", "map", "zip"]);
}

#[test]
fn a_broadcast_takes_the_delivery_from_either_side() {
    let before = numbers().delivery(Delivery::Latest).broadcast("robot");
    for stream in [before, numbers().broadcast("robot").delivery(Delivery::Latest)] {
        let graph = graph(&stream).unwrap();
        let sender = &graph[graph.find("broadcast").unwrap()];
        assert_eq!(sender.constraints.delivery, Some(Delivery::Latest));
    }
}

#[test]
fn copies_meet_other_nodes_only_at_a_gather_or_a_broadcast() {
    let robots = || numbers().on_each("robot");
    assert_refused(&robots().zip(numbers()), "`.broadcast(\"robot\")`");
    assert_refused(&robots().zip(numbers().on_each("drone")), "give both the same skill");
    assert_refused(&robots().on_each("drone"), "on each `robot` and on each `drone`");
    assert_refused(&numbers().gather(), "nothing to gather");
    assert_refused(&robots().gather().on_each("robot"), "in place of `.on_each(..)`");
    assert_refused(&robots().broadcast("robot"), "put `.gather()` between them");
    assert_refused(&robots().map(|n| n).on("server"), "pinned to `server` too");
    let round = |fed: Stream<u8>| fed.broadcast("robot").gather().map(|from| from.item);
    assert_refused(&numbers().feedback(round), "lies between them");
}
