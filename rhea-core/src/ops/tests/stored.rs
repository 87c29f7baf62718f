//! What each operator has stored in format 1 stays readable.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::restarts::{Numbers, Run, Tape};
use super::stored_cases::{COMMITTED_AT, cases};
use crate::codec::from_msgpack;
use crate::config::Config;
use crate::durable::keys::{self, Kind, Space};
use crate::durable::{Commit, MemoryStore, Store, Write};
use crate::graph::FlowGraph;
use crate::state::{Changes, Layout, State, layout_of};
use crate::sync::lock;
use crate::time::readable;
use crate::{Timestamp, secs};

/// What is [`Stored`] for each case, in postcard.
const FIXTURE: &str = "src/ops/tests/operators-1.state";
/// The nodes of each case. Saved state fits a node only if its parameters read as they did.
const PARAMETERS: &str = "src/ops/tests/parameters-1.txt";
const OVER_BY: Duration = secs(1000);
/// The fields, each with its operators, that are stored only with the value that they begin with.
const NEVER_CHANGED: [(&str, &[&str]); 9] = [
    ("input_ended", &["apply", "debounce", "sample", "throttle"]),
    ("pending", &["debounce", "delay", "sample", "throttle"]),
    ("polling", &["apply", "debounce", "delay", "sample", "throttle"]),
    ("rounds", &["from_iter", "just", "range"]),
    ("emitted", &["just"]),
    ("end", &["cache"]),
    ("failure", &["pattern"]),
    ("time", &["join_pattern"]),
    ("unwritten", &["sink"]),
];

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The layout of each node by name, encoded as in a manifest.
    layouts: Vec<u8>,
    /// Those of its one commit.
    writes: Vec<Write>,
}

fn start(name: &str, stream: &Numbers, store: &MemoryStore, at: Duration) -> (Run, Tape) {
    // Only a sink that cannot rewind has an outbox.
    let (tape, mut config) =
        (Tape { rewinds: name != "sink", ..Tape::default() }, Config::default());
    config.limits.batch_items = 5;
    (Run::resume(&stream.sink(tape.clone()), &config, store, Timestamp::EPOCH + at), tape)
}

fn fixture() -> BTreeMap<String, Stored> {
    postcard::from_bytes(&std::fs::read(FIXTURE).unwrap()).unwrap()
}

fn graph_of(stream: &Numbers) -> FlowGraph {
    FlowGraph::new([stream.sink(Tape::default()).port()]).unwrap()
}

fn layouts(stream: &Numbers) -> BTreeMap<String, Layout> {
    let graph = graph_of(stream);
    let all = graph.ids().map(|id| (graph[id].name.clone(), layout_of(&graph[id]).unwrap()));
    all.filter(|(_, layout)| !layout.is_empty()).collect()
}

/// Each operator and field for which `writes` have something that a fresh operator has not.
fn held(stream: &Numbers, writes: &[Write]) -> BTreeSet<(&'static str, String)> {
    let graph = graph_of(stream);
    let field = |write: &Write| {
        let Write::Put(key, value) = write else { return None };
        let (Kind::State, name, rest) = Space::parse(key)? else { return None };
        let (node, address) = (&graph[graph.find(name).expect(name)], keys::address(rest)?);
        let mut fresh = Changes::new();
        (node.factory)().state(&mut State::saving(&mut fresh)).unwrap();
        let is_fresh = fresh.contains(&(address.clone(), Some(value.to_vec())));
        (!is_fresh).then_some((node.op, address.field))
    };
    writes.iter().filter_map(field).collect()
}

#[test]
fn every_operator_goes_on_from_format_1_as_an_undisturbed_run_would() {
    let mut stored = fixture();
    for (name, _, stream) in cases() {
        let store = MemoryStore::default();
        let (mut undisturbed, expected) = start(name, &stream, &store, Duration::ZERO);
        undisturbed.run_until(COMMITTED_AT);
        lock(&expected.items).clear();
        undisturbed.commit(&MemoryStore::default());
        undisturbed.run_until(OVER_BY);

        store.commit(Commit::new(stored.remove(name).expect(name).writes, drop));
        while store.step() {}
        let (mut resumed, tape) = start(name, &stream, &store, COMMITTED_AT);
        resumed.run_until(OVER_BY);
        assert!(!lock(&expected.items).is_empty(), "{name}");
        assert_eq!(*lock(&tape.items), *lock(&expected.items), "{name}");
    }
    assert!(stored.is_empty(), "no case reads {:?}", stored.keys());
}

#[test]
fn every_case_holds_the_state_that_it_is_there_for() {
    let (stored, mut lacking) = (fixture(), Vec::new());
    for (name, wanted, stream) in cases() {
        let held = held(&stream, &stored[name].writes);
        let (op, fields) = wanted.split_once(": ").expect(name);
        if !fields.split_terminator(", ").all(|field| held.contains(&(op, field.into()))) {
            lacking.push(format!("{name} is for `{wanted}`, and holds {held:?}"));
        }
    }
    assert!(lacking.is_empty(), "{}", lacking.join("\n"));
}

#[test]
fn no_field_goes_without_a_case_unnoticed() {
    let (stored, mut listed, mut filled) = (fixture(), BTreeSet::new(), BTreeSet::new());
    for (name, _, stream) in cases() {
        let graph = graph_of(&stream);
        for node in graph.ids().map(|id| &graph[id]) {
            listed.extend(layout_of(node).unwrap().into_keys().map(|field| (node.op, field)));
        }
        filled.extend(held(&stream, &stored[name].writes));
    }
    let known =
        NEVER_CHANGED.iter().flat_map(|(it, ops)| ops.iter().map(|op| (*op, it.to_string())));
    assert_eq!(&listed - &filled, known.collect(), "a new field needs a case");
}

/// A start refuses a field whose form does not read the one in the manifest, whatever its bytes.
#[test]
fn every_layout_reads_that_of_format_1() {
    let stored = fixture();
    for (name, _, stream) in cases() {
        let former: BTreeMap<String, Layout> = from_msgpack(&stored[name].layouts).unwrap();
        let present = layouts(&stream);
        assert!(!former.is_empty(), "{name}");
        for (node, layout) in former {
            for (field, old) in layout {
                let new = present.get(&node).and_then(|layout| layout.get(&field));
                let fit = new.map_or(Err("it is no more".into()), |new| new.reads(&old));
                assert_eq!(fit, Ok(()), "{name}: `{field}` of `{node}`");
            }
        }
    }
}

fn parameters() -> String {
    let lines = cases().into_iter().map(|(name, _, stream)| {
        let graph = FlowGraph::new([stream.port()]).unwrap();
        let nodes = Vec::from_iter(graph.ids().map(|id| graph[id].to_string()));
        format!("{name}: {}\n", nodes.join("; "))
    });
    lines.collect()
}

#[test]
fn parameters_read_as_they_did_in_format_1() {
    assert_eq!(parameters(), std::fs::read_to_string(PARAMETERS).unwrap());
    assert_eq!(readable(Duration::new(90_061, 1_001_001)), "25h 1m 1s 1ms 1µs 1ns");
    assert_eq!(readable(Duration::ZERO), "0s");
}

#[test]
#[ignore = "adds the new cases to the fixture"]
fn write_the_fixture() {
    let mut stored = if std::fs::exists(FIXTURE).unwrap() { fixture() } else { BTreeMap::new() };
    for (name, _, stream) in cases() {
        let store = MemoryStore::default();
        let (mut run, _) = start(name, &stream, &store, Duration::ZERO);
        run.run_until(COMMITTED_AT);
        let layouts = rmp_serde::to_vec_named(&layouts(&stream)).unwrap();
        stored.entry(name.into()).or_insert(Stored { layouts, writes: run.commit(&store) });
    }
    let (former, texts) = (std::fs::read_to_string(PARAMETERS).unwrap(), parameters());
    former.lines().for_each(|line| assert!(texts.lines().any(|it| it == line), "changed: {line}"));
    std::fs::write(PARAMETERS, texts).unwrap();
    std::fs::write(FIXTURE, postcard::to_stdvec(&stored).unwrap()).unwrap();
}
