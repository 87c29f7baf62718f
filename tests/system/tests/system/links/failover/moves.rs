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
fn a_neighbour_that_restarts_finds_a_moved_group_without_the_coordinator() {
    let (flow, tape, _) = pipeline(3, &Counting::new(200, millis(250)), &config("failover = true"));
    let mut fleet = started(1, &flow, &MACHINES);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    fleet.crash(&worker(&fleet));
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 12));
    let owner = worker(&fleet);
    fleet.crash("server");
    fleet.restart("edge").unwrap();
    let done = |fleet: &Simulation| fleet.status(&owner).node("work").unwrap().items_out;
    let before = done(&fleet);
    assert!(fleet.run_until(secs(10), |fleet| done(fleet) > before + 10));
}

#[test]
fn a_machine_that_missed_the_upgrade_delivers_to_a_group_that_it_pinned() {
    let tape = Tape::new();
    let flow = |place: fn(Stream<u32>) -> Stream<u32>| {
        let sums = Counting::new(40, millis(250)).stream().on("edge").scan(0, |sum, n| sum + n);
        let sink = place(sums.name("work")).sink(tape.clone()).name("store").on("server");
        Flow::new("pinned", [sink]).config(config("failover = true"))
    };
    let mut fleet = started(1, &flow(|work| work.needs("compute")), &MACHINES);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() == 10));
    fleet.run_for(millis(100));
    fleet.start("server", &flow(|work| work.on("server")).version("2")).unwrap();
    assert!(fleet.run_until(secs(30), |_| tape.count() == 40));
    assert_eq!(tape.items(), Vec::from_iter((0..40).map(|n| n * (n + 1) / 2)));
}

#[test]
fn state_of_several_pieces_moves_whole() {
    const PADDING: usize = 600 << 10;
    let tape = Tape::new();
    let numbers = Counting::new(8, secs(1)).stream().on("edge");
    let texts = numbers.key_by(|n| n % 4).scan(" ".repeat(PADDING), |text, _| format!("{text}+"));
    let texts = texts.name("work").needs("compute").values().needs("compute");
    let added = texts.map(|text| text.len() - PADDING).needs("compute");
    let flow = Flow::new("large", [added.sink(tape.clone()).on("server")]);
    let mut fleet = started(1, &flow.config(config("failover = true")), &MACHINES);
    assert!(fleet.run_until(ENOUGH, |_| tape.count() == 4));
    assert!(fleet.disk("server").unwrap().size() > 4 * PADDING);
    fleet.crash(&worker(&fleet));
    finish(&mut fleet, &["server", "edge"]);
    assert_eq!(tape.items(), [1, 1, 1, 1, 2, 2, 2, 2]);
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
fn a_metered_link_is_no_bar_to_a_move() {
    let mut config = config("failover = true");
    config.machines.get_mut("edge").unwrap().metered = Some(100.0);
    let (flow, tape, _) = pipeline(0, &Counting::new(330, millis(250)), &config);
    let mut fleet = started(1, &flow, &MACHINES);
    fleet.set_conditions(delay(10));
    assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 6));
    let first = worker(&fleet);
    fleet.set_conditions_between("edge", &first, delay(100));
    assert!(fleet.run_until(secs(20), |fleet| worker(fleet) != first));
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
