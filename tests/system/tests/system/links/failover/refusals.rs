//! What planning refuses, by name.

use rhea::Terminal;
use rhea::config::Config;
use rhea::crdt::GCounter;
use rhea::prelude::*;
use rhea::replica::{declare, declare_aggregate};
use rhea::simulation::Simulation;

use super::kit::{ENOUGH, Tape, pair};

#[track_caller]
fn assert_refused(stream: &Stream<u32>, config: Config, parts: &[&str]) {
    assert_sink_refused(stream.sink(Tape::new()).on("server"), config, parts);
}

#[track_caller]
fn assert_sink_refused(sink: Terminal, config: Config, parts: &[&str]) {
    let flow = Flow::new("refused", [sink]).config(config);
    let mut fleet = Simulation::new(1);
    ["server", "edge"].iter().for_each(|machine| fleet.start(machine, &flow).unwrap());
    assert!(fleet.run_until(ENOUGH, |fleet| fleet.outcome("server").is_some()));
    let error = fleet.outcome("server").unwrap().unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

fn numbers() -> Stream<u32> {
    Stream::from_iter(0..10).name("numbers").on("edge")
}

#[test]
fn a_node_that_cannot_be_saved() {
    let inner = numbers().merge_map(Stream::just).name("lookups");
    assert_refused(&inner, pair(""), &["`lookups`", "cannot be saved"]);
}

#[test]
fn a_sink_that_writes_a_variable() {
    let added = numbers().map(u64::from).write_to(&declare("total", GCounter::new()));
    assert_sink_refused(added, pair(""), &["`update`", "a replay would make twice"]);
    let counted = numbers().key_by(|n| n % 2).contribute(&declare_aggregate("n", agg::count()));
    assert_sink_refused(counted, pair(""), &["`contribute`", "a replay would make twice"]);
}

#[test]
fn state_without_a_name() {
    assert_refused(
        &numbers().scan(0, |sum, n| sum + n),
        pair(""),
        &["`scan`", "refusals.rs", ".name("],
    );
    let two = numbers().take(3).scan(0, |sum, n| sum + n);
    assert_refused(&two, pair(""), &["node `take`", "so must `scan`"]);
}

#[test]
fn a_machine_without_a_state_dir() {
    let mut config = pair("");
    config.machines.get_mut("edge").unwrap().state_dir = None;
    assert_refused(&numbers(), config, &["machine `edge` has no `state_dir`", "`numbers`"]);
}

#[test]
fn failover_with_nothing_durable() {
    let mut config = pair("failover = true");
    config.links.delivery = Default::default();
    assert_refused(&numbers(), config, &["`failover` needs durable delivery"]);
}

#[test]
fn limits_for_a_node_that_is_not_there() {
    assert_refused(
        &numbers(),
        pair("from.nubmers.max_backlog = '1 MiB'"),
        &["[links.from.nubmers]"],
    );
}
