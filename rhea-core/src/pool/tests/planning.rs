//! Where a stretch ends, and what a pool is refused.

use super::bench::config;
use crate::config::{Config, Delivery, Machine};
use crate::graph::FlowGraph;
use crate::pool::{Pool, Stretch};
use crate::{Data, Keyed, Stream};

fn graph<T: Data>(stream: &Stream<T>) -> FlowGraph {
    FlowGraph::new([stream.for_each(drop).port()]).unwrap()
}

fn spread(numbers: &Stream<u64>) -> Keyed<u64, u64> {
    numbers.key_by(|n| n % 2).partitioned("compute")
}

/// The machines `a` and `b`, at these addresses.
fn servers(distribution: &str, addresses: [&str; 2]) -> Config {
    let machine = |address: &str| Machine {
        skills: vec!["compute".into(), "other".into()],
        address: Some(address.into()),
        ..Machine::default()
    };
    let mut config = config("timely", 1024);
    config.strategies.distribution = distribution.into();
    config.machines =
        ["a", "b"].map(String::from).into_iter().zip(addresses.map(machine)).collect();
    config
}

#[track_caller]
fn assert_refused<T: Data>(stream: &Stream<T>, config: &Config, words: &str) {
    let error = Pool::all(&graph(stream), config).unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
    assert!(error.node().unwrap().starts_with("partitioned"));
    let mut native = config.clone();
    native.strategies.evaluation = "native".into();
    native.machines.values_mut().for_each(|machine| machine.evaluation = None);
    assert_eq!(Pool::all(&graph(stream), &native), Ok(Vec::new()));
}

#[test]
fn a_stretch_ends_where_keys_meet_or_a_node_must_be_elsewhere() {
    let ops = |stream: Stream<u64>| {
        let graph = graph(&stream);
        let [Stretch { nodes, .. }] = &Stretch::all(&graph)[..] else { panic!("not one") };
        nodes.iter().map(|&id| graph[id].op).collect::<Vec<_>>().join(" ")
    };
    let sums = || spread(&Stream::naturals()).scan(0, |a, n| a + n);
    assert_eq!(ops(sums().values().filter(|_| true)), "partitioned scan values filter");
    assert_eq!(ops(sums().values().scan(0, |a, n| a + n).map(|n| n)), "partitioned scan values");
    assert_eq!(ops(sums().values().inspect(|_| ())), "partitioned scan values");
    let rekeyed = sums().values().key_by(|n| n % 3).distinct_until_changed();
    assert_eq!(ops(rekeyed.values()), "partitioned scan values");
    assert_eq!(ops(sums().needs("gpu").values()), "partitioned");
    assert_eq!(ops(sums().on("a").values()), "partitioned");
}

#[test]
fn plain_text_off_loopback_needs_consent_even_with_certificates() {
    let stream = spread(&Stream::naturals()).values();
    assert!(Pool::all(&graph(&stream), &servers("quic", ["localhost:1", "[::1]:2"])).is_ok());
    let mut config = servers("quic", ["127.0.0.1:1", "192.0.2.1:2"]);
    config.security.certs = Some("certs".into());
    assert_refused(&stream, &config, "insecure = true");
    config.security.insecure = true;
    assert_eq!(Pool::all(&graph(&stream), &config).unwrap()[0].members.len(), 2);
}

#[test]
fn each_machine_needs_the_evaluation_and_a_port_of_its_own() {
    let stream = spread(&Stream::naturals()).values();
    let apart = ["127.0.0.1:1", "127.0.0.1:2"];
    assert_refused(&stream, &servers("zenoh", apart), "pool_address");
    assert_refused(&stream, &servers("mqtt", ["0.0.0.0:1", apart[1]]), "cannot be dialled");
    assert_refused(&stream, &servers("mqtt", [apart[0]; 2]), "taken");
    let twice = stream.key_by(|n| *n).partitioned("other").values();
    assert_refused(&twice, &servers("quic", apart), "one pool only");
    let mut config = servers("quic", apart);
    config.machines.get_mut("b").unwrap().threads = Some(1_000);
    assert_refused(&stream, &config, "at most 256");
    config.machines.get_mut("b").unwrap().evaluation = Some("native".into());
    assert_refused(&stream, &config, "only `a` has the evaluation");
}

#[test]
fn what_a_pool_cannot_keep_is_refused() {
    let (config, numbers) = (config("timely", 1024), Stream::naturals);
    assert_refused(&spread(&numbers()).values().delivery(Delivery::Durable), &config, "durable");
    let copied = spread(&numbers().on_each("robot")).values().gather();
    assert_refused(&copied, &config, "behind `gather`");
    assert_refused(&numbers().feedback(|s| spread(&s).values()), &config, "a cycle");
    assert_refused(&spread(&numbers()).values().retry(1), &config, "`retry`");
    assert_refused(&numbers().together(|s| spread(&s).values()), &config, "`together`");
}
