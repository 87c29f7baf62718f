//! What failover and a fleet's `gather` have stored in format 1 stays readable.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rhea::Data;
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea_core::durable::Entry;

use super::kit::{Counting, ENOUGH, Tape, computed, config, finish, started, worker};
use super::stores::{copy, restore};

const MACHINES: [&str; 4] = ["server", "edge", "a", "b"];
const ROBOTS: [&str; 2] = ["listed", "joined"];
const LEN: u32 = 60;

/// Each machine's store, and what the sink held. It is kept in postcard.
type Fixture<T> = (BTreeMap<String, Vec<Entry>>, Vec<T>);

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../fixtures/{name}-1.state"))
}

fn read<T: Data>(name: &str) -> Fixture<T> {
    postcard::from_bytes(&std::fs::read(path(name)).unwrap()).unwrap()
}

fn write<T: Data>(name: &str, fleet: &Simulation, machines: &[&str], tape: &Tape<T>) {
    let stores = machines.iter().map(|&machine| (machine.into(), copy(fleet, machine)));
    let fixture: Fixture<T> = (stores.collect(), tape.items());
    std::fs::write(path(name), postcard::to_stdvec(&fixture).unwrap()).unwrap();
}

fn movable(tape: &Tape<(u32, u64)>) -> Simulation {
    let numbers = Counting::new(LEN, millis(250)).stream().on("edge");
    let sink = computed(3, &numbers).sink(tape.clone()).on("server");
    started(1, &Flow::new("failover", [sink]).config(config("failover = true")), &MACHINES)
}

fn gathering(tape: &Tape<(String, u32)>) -> Simulation {
    let config = rhea::config::parse(
        "coordinator = 'server'\nlinks.delivery = 'durable'\n[machines]\nserver.state_dir = 's'\n\
         listed = { skills = ['robot'], state_dir = 'l' }\n\
         robot = { template = true, skills = ['robot'], state_dir = 'r' }",
    );
    let gathered = Counting::new(LEN, millis(250)).stream().on_each("robot").gather();
    let named = gathered.map(|from| (from.machine.to_string(), from.item));
    let flow = Flow::new("fleet", [named.sink(tape.clone())]).config(config.unwrap());
    let mut fleet = started(1, &flow, &["server", "listed"]);
    fleet.join("joined", "robot", &flow).unwrap();
    fleet
}

#[test]
fn a_unit_that_has_moved_goes_on_from_format_1() {
    let (stores, mut written) = read::<(u32, u64)>("failover");
    // A run that began anew would write over this.
    written[0].0 = u32::MAX;
    let tape = Tape::holding(written);
    let mut fleet = movable(&tape);
    stores.into_iter().for_each(|(machine, store)| restore(&mut fleet, &machine, store));
    finish(&mut fleet, &["server", "edge"]);
    let mut expected = rhea::testing::items(&computed(3, &Stream::from_iter(0..LEN)));
    expected[0].0 = u32::MAX;
    assert_eq!(tape.items(), expected);
}

#[test]
fn a_gather_goes_on_from_format_1_with_each_member() {
    let (stores, written) = read::<(String, u32)>("gather");
    // A run that began anew would write over the marks.
    let marked = written.into_iter().map(|(machine, n)| (machine, if n == 0 { LEN } else { n }));
    let tape = Tape::holding(marked.collect());
    let mut fleet = gathering(&tape);
    stores.into_iter().for_each(|(machine, store)| restore(&mut fleet, &machine, store));
    finish(&mut fleet, &ROBOTS);
    for robot in ROBOTS {
        let own = tape.items().into_iter().filter(|(machine, _)| machine == robot);
        let expected = Vec::from_iter([LEN].into_iter().chain(1..LEN));
        assert_eq!(Vec::from_iter(own.map(|(_, n)| n)), expected, "{robot}");
    }
}

#[test]
#[ignore = "writes the fixtures, for a new format"]
fn write_the_fixtures() {
    let tape = Tape::new();
    let mut fleet = movable(&tape);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    let former = worker(&fleet);
    fleet.crash(&former);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 30));
    assert_ne!(worker(&fleet), former);
    fleet.partition("edge", &worker(&fleet));
    fleet.run_for(secs(1));
    write("failover", &fleet, &MACHINES, &tape);

    let tape = Tape::new();
    let mut fleet = gathering(&tape);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 30));
    fleet.partition("joined", "server");
    fleet.run_for(secs(2));
    write("gather", &fleet, &["server", "listed", "joined"], &tape);
}
