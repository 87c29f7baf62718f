//! What `on_each`, `gather` and `broadcast` do with items, ends and errors.

use rhea::prelude::*;
use rhea::simulation::{Conditions, Recorder, Simulation};

use super::super::kit::Feed;
use super::{items_of, robots, state_of};

const ALL: [&str; 3] = ["server", "a", "b"];

fn started(seed: u64, flow: &Flow) -> Simulation {
    let mut fleet = Simulation::new(seed);
    ALL.iter().for_each(|machine| fleet.start(machine, flow).unwrap());
    fleet
}

#[test]
fn each_machine_pairs_its_own_streams_and_all_end_whatever_the_network_does() {
    for seed in 0..20 {
        let stored = Recorder::new();
        let names = Stream::machine_name().flat_map(|name| vec![name; 3000]).on_each("robot");
        let pairs = names.zip(Stream::range(0..3000u32).broadcast("robot"));
        let mut config = robots(&["a", "b"]);
        if seed % 2 == 0 {
            config.machines.get_mut("server").unwrap().skills.push("robot".into());
        }
        let flow = Flow::new("pairs", [pairs.gather().sink(stored.clone())]).config(config);
        let mut fleet = started(seed, &flow);
        fleet
            .set_conditions(Conditions::default().loss(0.1).duplication(0.1).reordering(millis(9)));
        assert!(fleet.run_to_end(minutes(5)), "seed {seed}");
        for machine in ALL {
            fleet.outcome(machine).unwrap().unwrap();
            let count = if machine == "server" && seed % 2 == 1 { 0 } else { 3000 };
            let expected = Vec::from_iter((0..count).map(|n| (MachineName::from(machine), n)));
            assert!(items_of(&stored, machine) == expected, "seed {seed}, {machine}");
        }
        let status = fleet.status("server");
        let zip = status.nodes.iter().find(|node| node.name == "zip" && node.machine == "b");
        assert_eq!(zip.unwrap().items_out, 3000, "seed {seed}");
    }
}

#[test]
fn the_same_program_runs_in_one_process_with_or_without_a_configuration() {
    let stored = Recorder::new();
    let sums = Stream::from_iter(1..=4u32).broadcast("robot").fold(0u32, |sum, n| sum + n);
    let flow = Flow::new("sums", [sums.gather().sink(stored.clone())]);
    flow.clone().config(rhea::config::Config::default()).run().unwrap();
    flow.config(robots(&["a", "b"])).run().unwrap();
    assert_eq!(["local", "a", "b"].map(|machine| items_of(&stored, machine)), [[10]; 3]);
}

fn failing_on(machines: &'static [&'static str]) -> Stream<u8> {
    let names = Stream::machine_name().on_each("robot");
    names.flat_map(|name| [(name.clone(), 1), (name, 2)]).map(
        move |(name, n): (MachineName, u8)| {
            assert!(n == 1 || !machines.contains(&&*name), "a loose wire");
            n
        },
    )
}

#[test]
fn an_error_in_a_copy_ends_only_that_machine() {
    let stored = Recorder::new();
    let sink = failing_on(&["a"]).gather().sink(stored.clone());
    let mut fleet = started(1, &Flow::new("wires", [sink]).config(robots(&["a", "b"])));
    assert!(fleet.run_to_end(minutes(1)));
    assert!(fleet.outcome("a").unwrap().unwrap_err().to_string().contains("a loose wire"));
    fleet.outcome("b").unwrap().unwrap();
    assert_eq!(state_of(&fleet.outcome("server").unwrap().unwrap(), "a"), "failed");
    assert_eq!([items_of(&stored, "a"), items_of(&stored, "b")], [vec![1], vec![1, 2]]);
}

#[test]
fn in_one_process_a_failed_copy_fails_the_run_and_hangs_nothing() {
    for failing in [&["a"][..], &["a", "b"]] {
        let gathered = failing_on(failing).gather().for_each(drop);
        for sink in [gathered, failing_on(failing).for_each(drop)] {
            let failure = Flow::new("wires", [sink]).config(robots(&["a", "b"])).run().unwrap_err();
            assert!(failure.to_string().contains("a loose wire"), "{failure}");
        }
    }
}

#[test]
fn a_machine_that_failed_is_taken_back() {
    let (stored, mut fleet) = (Recorder::new(), Simulation::new(1));
    let flow = |feed: &Feed<u8>| {
        let sink = feed.stream().on_each("robot").gather().sink(stored.clone());
        Flow::new("wires", [sink]).config(robots(&["a"]))
    };
    fleet.start("server", &flow(&Feed::live())).unwrap();
    for item in [1, 2] {
        let feed = Feed::live();
        feed.push([item]);
        feed.fail("a loose wire");
        fleet.start("a", &flow(&feed)).unwrap();
        fleet.run_for(secs(10));
        fleet.outcome("a").unwrap().unwrap_err();
    }
    assert!(fleet.outcome("server").is_none());
    assert_eq!(items_of(&stored, "a"), [1, 2]);
}

#[test]
fn a_consumer_that_is_done_cancels_every_copy() {
    let stored = Recorder::new();
    let first = Stream::interval(secs(1)).on_each("robot").gather().take(5);
    let flow = Flow::new("first", [first.sink(stored.clone())]).config(robots(&["a", "b"]));
    assert!(started(1, &flow).run_to_end(minutes(1)));
    assert_eq!(stored.count(), 5);
}

#[test]
fn a_member_boots_without_the_coordinator_and_outlives_its_crash_and_its_stop() {
    let (own, stored, mut fleet) = (Recorder::new(), Recorder::new(), Simulation::new(1));
    let ticks = Stream::interval(secs(1)).on_each("robot");
    let sinks = [ticks.sink(own.clone()), ticks.gather().sink(stored.clone())];
    let flow = Flow::new("ticks", sinks).config(robots(&[]));
    fleet.join("a", "robot", &flow).unwrap();
    fleet.run_for(millis(1500));
    assert_eq!(own.items(), [0]);
    for end in [Simulation::crash as fn(&mut Simulation, &str), Simulation::stop, |_, _| ()] {
        fleet.run_for(secs(10));
        fleet.start("server", &flow).unwrap();
        fleet.run_for(secs(10));
        end(&mut fleet, "server");
    }
    assert_eq!(own.items(), Vec::from_iter(0..61));
    // Only what was sent to the crashed run, before it counted as down, is missing.
    let arrived = items_of(&stored, "a");
    let is_expected = |tick: &u64| arrived.contains(tick) || !(21..25).contains(tick);
    assert_eq!(arrived, Vec::from_iter((0..61).filter(is_expected)));
}

#[test]
fn a_member_that_is_gone_does_not_hold_up_a_broadcast() {
    let (stored, mut config) = (Recorder::new(), robots(&["a", "b"]));
    (config.links.max_backlog, config.links.give_up_after) = (4096, Some(secs(30)));
    let counts = Stream::range(0..50_000u32).broadcast("robot").count();
    let flow = Flow::new("orders", [counts.gather().sink(stored.clone())]).config(config);
    let mut fleet = Simulation::new(1);
    ["server", "a"].iter().for_each(|machine| fleet.start(machine, &flow).unwrap());
    fleet.run_for(secs(25));
    assert_eq!(stored.count(), 0);
    fleet.run_for(secs(25));
    assert_eq!(items_of(&stored, "a"), [50_000]);
    let links = fleet.status("server").links;
    assert_eq!(links.iter().find(|link| link.to == "b").unwrap().dropped, 50_000);
}
