//! Stores that are changed behind a running fleet: discarded, replaced by an older copy, or lost.

use rhea::config::Config;
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea_core::durable::{Commit, Entry, Store, Write};

use super::kit::{Counting, ENOUGH, Tape, config, finish, pipeline, started, worker};
use crate::links::kit::{Feed, Log};

const MACHINES: [&str; 5] = ["hub", "server", "edge", "a", "b"];
const LAST_KEY: [u8; 1] = [u8::MAX];

/// The coordinator has no node, so no link of its own would notice what it has lost.
fn with_hub() -> Config {
    let mut config = config("failover = true");
    config.coordinator = "hub".into();
    config.machines.insert("hub".into(), config.machines["edge"].clone());
    config
}

fn running() -> (Simulation, Tape<(u32, u64)>) {
    let (flow, tape, _) = pipeline(3, &Counting::new(200, millis(250)), &with_hub());
    let mut fleet = started(1, &flow, &MACHINES);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    (fleet, tape)
}

pub fn copy(fleet: &Simulation, machine: &str) -> Vec<Entry> {
    fleet.disk(machine).unwrap().read(&[], &LAST_KEY, usize::MAX).unwrap()
}

pub fn restore(fleet: &mut Simulation, machine: &str, copy: Vec<Entry>) {
    fleet.crash(machine);
    let clear = Write::DeleteRange(Vec::new(), LAST_KEY.into());
    let puts = copy.into_iter().map(|(key, value)| Write::Put(key, value));
    let disk = fleet.disk(machine).unwrap();
    disk.commit(Commit::new([clear].into_iter().chain(puts).collect(), drop));
    disk.close();
    fleet.restart(machine).unwrap();
}

#[track_caller]
fn assert_fails(fleet: &mut Simulation, part: &str) {
    assert!(fleet.run_to_end(ENOUGH));
    let error = fleet.outcome("server").unwrap().unwrap_err().to_string();
    assert!(error.contains(part), "{error}");
}

#[test]
fn a_coordinator_that_lost_its_store_takes_no_further_commit() {
    let (mut fleet, _) = running();
    fleet.wipe("hub");
    fleet.restart("hub").unwrap();
    assert_fails(&mut fleet, "the coordinator `hub` has lost the commits");
}

#[test]
fn a_lost_store_fails_the_flow_though_no_machine_remembers_it() {
    let (mut fleet, _) = running();
    fleet.wipe("hub");
    MACHINES.iter().for_each(|machine| fleet.restart(machine).unwrap());
    assert_fails(&mut fleet, "the coordinator");
}

#[test]
fn an_older_copy_of_the_store_fails_the_flow() {
    for has_moved in [false, true] {
        let (mut fleet, tape) = running();
        let older = copy(&fleet, "hub");
        if has_moved {
            fleet.restart("hub").unwrap();
            fleet.crash(&worker(&fleet));
        }
        assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 20));
        restore(&mut fleet, "hub", older);
        assert_fails(&mut fleet, "the coordinator `hub` has lost the commits");
    }
}

#[test]
fn a_lost_store_leaves_a_gap_in_a_live_stream() {
    let (log, sensor, tape) = (Log::capture(), Feed::live(), Tape::new());
    let counts = sensor.stream().on("edge").scan(0, |count, _: u32| count + 1);
    let sink = counts.name("work").needs("compute").sink(tape.clone()).on("server");
    let mut fleet = started(1, &Flow::new("live", [sink]).config(with_hub()), &MACHINES);
    fleet.run_for(secs(5));
    sensor.push(0..3);
    fleet.run_for(secs(5));
    fleet.wipe("hub");
    MACHINES.iter().for_each(|machine| fleet.restart(machine).unwrap());
    fleet.run_for(secs(5));
    sensor.push(3..5);
    fleet.run_for(secs(5));
    assert_eq!(tape.items(), [1u32, 2, 3, 1, 2]);
    log.expect("has a gap");
}

/// A fleet whose `work` has counted ten numbers into the sink, and the program that discards that.
fn counting(failover: bool) -> (Simulation, Tape<u32>, Flow) {
    let tape = Tape::new();
    let counts = Counting::new(30, millis(250)).stream().on("edge").scan(0, |it, _| it + 1);
    let sink = counts.name("work").needs("compute").sink(tape.clone()).on("server");
    let flow = Flow::new("discard", [sink]).config(config(&format!("failover = {failover}")));
    let mut fleet = started(1, &flow, &MACHINES[1..]);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() == 10));
    fleet.run_for(millis(100));
    let mut args = Args::default();
    args.discard_state = vec!["work".into()];
    (fleet, tape, flow.args(args))
}

#[test]
fn a_node_ahead_of_a_link_begins_anew_once_its_state_is_discarded() {
    for failover in [false, true] {
        let (mut fleet, tape, discarding) = counting(failover);
        let keeper = if failover { "server".into() } else { worker(&fleet) };
        fleet.start(&keeper, &discarding).unwrap();
        finish(&mut fleet, &["server", "edge"]);
        assert_eq!(tape.items(), Vec::from_iter((1..=10).chain(1..=20)), "{failover}");
    }
}

#[test]
fn a_discard_does_not_excuse_a_receiver_that_is_later_put_back() {
    let (mut fleet, tape, discarding) = counting(false);
    let older = copy(&fleet, "server");
    fleet.start(&worker(&fleet), &discarding).unwrap();
    assert!(fleet.run_until(ENOUGH, |_| tape.count() == 20));
    restore(&mut fleet, "server", older);
    assert_fails(&mut fleet, "machine `server` has lost its saved place");
}
