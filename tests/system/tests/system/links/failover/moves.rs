//! Failover, fencing and re-placement, in the simulation.

use rhea::prelude::*;
use rhea::simulation::{Conditions, Simulation};

use super::kit::{Counting, ENOUGH, Row, Tape, config, finish, pipeline, started, worker};
use crate::links::kit::Log;

const MACHINES: [&str; 4] = ["server", "edge", "a", "b"];

/// A fleet in mid-stream whose `work` runs on `a`, with its sink and what that must come to hold.
fn running(len: u32) -> (Simulation, Tape<Row>, Vec<Row>) {
    let (flow, tape, expected) =
        pipeline(0, &Counting::new(len, millis(250)), &config("failover = true"));
    let mut fleet = started(1, &flow, &MACHINES);
    fleet.set_conditions(delay(10));
    fleet.set_conditions_between("edge", "a", delay(9));
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    assert_eq!(worker(&fleet), "a");
    (fleet, tape, expected)
}

fn delay(ms: u64) -> Conditions {
    Conditions::default().delay(millis(ms))
}

#[test]
fn the_window_of_a_lost_machine_goes_on_elsewhere_within_ten_seconds() {
    let (mut fleet, tape, expected) = running(90);
    fleet.crash("a");
    fleet.run_for(secs(1));
    let written = tape.count();
    assert!(fleet.run_until(secs(9), |_| tape.count() > written));
    assert_eq!((&*worker(&fleet), fleet.status("edge").epoch), ("b", 2));
    assert!(fleet.run_until(ENOUGH, |_| tape.end().is_some()));
    // Nobody waits for the machine that was replaced.
    assert!(fleet.run_to_end(secs(5)));
    finish(&mut fleet, &["server", "edge", "b"]);
    assert_eq!(tape.items(), expected);
}

#[test]
fn a_machine_that_returns_after_it_was_replaced_cannot_write() {
    let log = Log::capture();
    let (mut fleet, tape, expected) = running(140);
    // It goes on reading from `edge`, and has a commit on its way when it returns.
    fleet.partition("a", "server");
    assert!(fleet.run_until(secs(10), |fleet| worker(fleet) == "b"));
    fleet.run_for(secs(5));
    assert_eq!(fleet.status("a").node("work").unwrap().machine, "a");
    // With the others quiet, whatever reached the store would be its own.
    fleet.partition("edge", "b");
    fleet.run_for(secs(1));
    let (steps, written) = (fleet.disk("server").unwrap().steps(), tape.count());
    fleet.repair("a", "server");
    fleet.run_for(secs(5));
    log.expect("refused a commit of `event_time` by machine `a`");
    assert_eq!((fleet.disk("server").unwrap().steps(), tape.count()), (steps, written));
    assert_eq!(fleet.status("a").node("work").unwrap().machine, "b");

    fleet.repair("edge", "b");
    finish(&mut fleet, &MACHINES);
    assert_eq!(tape.items(), expected);
}

#[test]
fn only_the_movable_part_pauses_while_the_coordinator_is_away() {
    let numbers = Counting::new(100, millis(50));
    let (flow, tape, expected) = pipeline(3, &numbers, &config("failover = true"));
    let mut fleet = started(1, &flow, &MACHINES);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    let owner = worker(&fleet);
    fleet.crash("server");
    fleet.run_for(secs(20));
    assert_eq!(numbers.acknowledged(), 100);
    assert!(fleet.status("edge").links.iter().any(|link| link.backlog > 90));

    fleet.restart("server").unwrap();
    finish(&mut fleet, &MACHINES);
    assert_eq!((tape.items(), worker(&fleet), fleet.status("server").epoch), (expected, owner, 1));
}

#[test]
fn a_restarted_coordinator_remembers_a_move() {
    let (mut fleet, tape, expected) = running(140);
    fleet.crash("a");
    assert!(fleet.run_until(secs(10), |fleet| worker(fleet) == "b"));
    fleet.restart("server").unwrap();
    fleet.restart("a").unwrap();
    finish(&mut fleet, &MACHINES);
    assert_eq!((tape.items(), &*worker(&fleet), fleet.status("server").epoch), (expected, "b", 2));
}

#[test]
fn a_coordinator_that_lost_its_store_takes_no_further_commit() {
    let (flow, tape, _) = pipeline(3, &Counting::new(200, millis(250)), &config("failover = true"));
    // It has no node, so no link of its own would notice.
    let mut config = config("failover = true");
    config.coordinator = "hub".into();
    config.machines.insert("hub".into(), config.machines["edge"].clone());
    let mut fleet = started(1, &flow.config(config), &["hub", "server", "edge", "a", "b"]);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    fleet.wipe("hub");
    fleet.restart("hub").unwrap();
    assert!(fleet.run_to_end(ENOUGH));
    let error = fleet.outcome("server").unwrap().unwrap_err().to_string();
    assert!(error.contains("the coordinator `hub` has lost the commits"), "{error}");
}

#[test]
fn with_no_machine_to_move_to_it_waits_for_one() {
    let log = Log::capture();
    let (mut fleet, tape, expected) = running(40);
    fleet.crash("a");
    fleet.crash("b");
    fleet.run_for(secs(30));
    log.expect("no other that is up can run");
    fleet.restart("b").unwrap();
    finish(&mut fleet, &["server", "edge", "b"]);
    assert_eq!(tape.items(), expected);
}

#[test]
fn raising_a_delay_moves_the_fragment_once() {
    let (mut fleet, tape, expected) = running(330);
    fleet.set_conditions_between("edge", "a", delay(100));
    assert!(fleet.run_until(secs(20), |fleet| worker(fleet) == "b"));
    // The former place is now a little better, which does not pay for a move.
    fleet.set_conditions_between("edge", "a", delay(8));
    finish(&mut fleet, &MACHINES);
    assert_eq!((tape.items(), fleet.status("server").epoch), (expected, 2));
}

#[test]
fn a_delay_that_comes_and_goes_moves_nothing() {
    let (mut fleet, tape, expected) = running(200);
    for _ in 0..4 {
        fleet.set_conditions_between("edge", "a", delay(100));
        fleet.run_for(secs(7));
        fleet.set_conditions_between("edge", "a", delay(9));
        fleet.run_for(secs(3));
    }
    finish(&mut fleet, &MACHINES);
    assert_eq!((tape.items(), fleet.status("server").epoch), (expected, 1));
}

#[test]
fn a_node_follows_the_traffic_that_is_measured_and_not_its_hints() {
    let tape = Tape::new();
    let numbers = Counting::new(100, millis(200)).stream().on("edge");
    let bulky = numbers.map(|n| vec![n; 500]).on("edge").hint_size(1);
    let work = bulky.map(|all| all[0]).name("work").hint_size(10_000);
    let flow = Flow::new("traffic", [work.sink(tape.clone()).on("server")]);
    let mut fleet = started(1, &flow.config(super::kit::pair("failover = true")), &MACHINES[..2]);
    fleet.set_conditions(delay(20));
    assert!(fleet.run_until(ENOUGH, |_| tape.count() > 0));
    assert_eq!(worker(&fleet), "server");
    finish(&mut fleet, &MACHINES[..2]);
    assert_eq!((&*worker(&fleet), fleet.status("server").epoch), ("edge", 2));
    assert_eq!(tape.items(), Vec::from_iter(0..100));
}
