//! A new version keeps the saved plan, unless the user has changed what that plan follows from.

use std::fs;
use std::path::Path;

use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea_core::durable::Entry;

use super::{args, emitted, feed, run_until, start_from, store_of};

/// The store of each machine under version 1, in postcard.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/plan-1.state");
const MACHINES: [&str; 2] = ["server", "robot"];
const FLEET: &str = "coordinator = 'server'\nlinks.delivery = 'durable'\n\
                     [machines]\nrobot.state_dir = 'r'\nrobot.skills = ['sensor']\nserver.state_dir = 's'";

/// `middle` shrinks the items, so it belongs on the robot. The server has a source too, so it
/// can plan while the robot is away. A `gather` has a part in what is stored with the plan.
fn flow(version: &str, shrinks_to: usize, stored: &Recorder<u64>) -> Flow {
    let ticks = Stream::interval(secs(1)).name("ticks").hint_size(1000).on("robot");
    let middle = ticks.map(|n| n).name("middle").hint_size(shrinks_to);
    let own = Stream::interval(secs(1)).name("own").on("server").sink(Recorder::new()).name("end");
    let all = Stream::interval(secs(1)).name("beats").on_each("sensor").gather().name("all");
    let all = all.sink(Recorder::new()).name("log").on("server");
    let sinks = [middle.sink(stored.clone()).name("store").on("server"), own, all];
    Flow::new("fleet", sinks).version(version).config(rhea::config::parse(FLEET).unwrap())
}

/// Version 1, with `middle` on the server, where no plan made now would put it.
fn planned_without_the_robot(stored: &Recorder<u64>) -> Simulation {
    let mut fleet = Simulation::new(3);
    for machine in MACHINES {
        fleet.start(machine, &flow("1", 1, stored)).unwrap();
        fleet.run_for(millis(10_500));
    }
    assert_eq!(home_of_middle(&mut fleet), "server");
    fleet
}

fn with_a_backlog(stored: &Recorder<u64>) -> Simulation {
    let mut fleet = planned_without_the_robot(stored);
    fleet.crash("server");
    fleet.run_for(secs(10));
    fleet.crash("robot");
    fleet
}

/// After some time in which both have run on.
#[track_caller]
fn home_of_middle(fleet: &mut Simulation) -> String {
    fleet.run_for(secs(20));
    for machine in MACHINES {
        assert!(fleet.outcome(machine).is_none(), "{machine}: {:?}", fleet.outcome(machine));
    }
    fleet.status("server").node("middle").unwrap().machine.clone()
}

#[track_caller]
fn assert_no_gap(stored: &Recorder<u64>, at_least: usize) {
    let mut ticks = stored.items();
    ticks.dedup();
    let has_no_gap = ticks.windows(2).all(|pair| pair[1] == pair[0] + 1);
    assert!(has_no_gap && ticks.len() >= at_least, "{ticks:?}");
}

#[test]
fn a_plan_of_format_1_is_kept_by_a_new_version_with_its_backlog() {
    let stores: [Vec<Entry>; 2] = postcard::from_bytes(&fs::read(FIXTURE).unwrap()).unwrap();
    let (mut fleet, stored) = (Simulation::new(1), Recorder::new());
    for (machine, store) in MACHINES.into_iter().zip(stores) {
        start_from(&mut fleet, machine, &flow("2", 1, &stored), store);
    }
    assert_eq!(home_of_middle(&mut fleet), "server");
    assert_no_gap(&stored, 28);
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    let fleet = with_a_backlog(&Recorder::new());
    let stores = MACHINES.map(|machine| store_of(&fleet, machine));
    fs::write(FIXTURE, postcard::to_stdvec(&stores).unwrap()).unwrap();
}

#[test]
fn it_is_kept_when_the_machines_are_upgraded_one_by_one() {
    let stored = Recorder::new();
    let (mut fleet, new) = (planned_without_the_robot(&stored), flow("2", 1, &stored));
    fleet.start("robot", &new).unwrap();
    fleet.run_for(secs(20));
    MACHINES.iter().for_each(|machine| fleet.start(machine, &new).unwrap());
    assert_eq!(home_of_middle(&mut fleet), "server");
    assert_no_gap(&stored, 45);
}

fn with_two_threads(version: &str, stored: &Recorder<u64>) -> Flow {
    let config = rhea::config::parse(&format!("{FLEET}\nrobot.threads = 2"));
    flow(version, 1, stored).config(config.unwrap())
}

fn drain_and_start(fleet: &mut Simulation, flow: &Flow) {
    for machine in ["robot", "server"] {
        fleet.stop(machine);
        assert!(fleet.run_until(minutes(1), |fleet| fleet.outcome(machine).is_some()));
    }
    MACHINES.iter().for_each(|machine| fleet.start(machine, flow).unwrap());
}

#[test]
fn a_setting_that_changed_at_a_restart_has_the_next_version_planned_anew() {
    let stored = Recorder::new();
    let mut fleet = planned_without_the_robot(&stored);
    for (version, home) in [("1", "server"), ("2", "robot")] {
        drain_and_start(&mut fleet, &with_two_threads(version, &stored));
        assert_eq!(home_of_middle(&mut fleet), home, "version {version}");
    }
}

#[test]
fn another_hint_or_setting_or_a_discard_has_the_flow_planned_anew() {
    let changes: [fn(&Recorder<u64>) -> Flow; 3] = [
        |stored| flow("2", 2, stored),
        |stored| with_two_threads("2", stored),
        |stored| flow("1", 1, stored).args(args(false, &["saved-plan"])),
    ];
    for (number, changed) in changes.into_iter().enumerate() {
        let stored = Recorder::new();
        let mut fleet = planned_without_the_robot(&stored);
        drain_and_start(&mut fleet, &changed(&stored));
        assert_eq!(home_of_middle(&mut fleet), "robot", "change {number}");
        assert_no_gap(&stored, 45);
    }
}

/// Unlike a hint, the size of a type is nothing that the user has told the planner.
fn resized<const WORDS: usize>(input: &Stream<[u64; 8]>, version: &str) -> Flow
where
    [u64; WORDS]: rhea::Data,
{
    let results = input.on("robot").map(|_| [0u64; WORDS]).name("middle");
    let sink = results.sink(Recorder::new()).name("store").on("server");
    Flow::new("fleet", [sink]).version(version).config(rhea::config::parse(FLEET).unwrap())
}

#[test]
fn it_is_kept_by_a_machine_that_was_upgraded_alone_and_then_turned_away() {
    let input = || Stream::interval(secs(1)).name("ticks").on("robot").map(|n| [n; 8]).name("wide");
    let (old, new) = (resized::<32>(&input(), "1"), resized::<1>(&input(), "2"));
    let mut fleet = Simulation::new(4);
    MACHINES.iter().for_each(|machine| fleet.start(machine, &old).unwrap());
    assert_eq!(home_of_middle(&mut fleet), "server");

    let start_alone = |fleet: &mut Simulation| {
        fleet.partition("robot", "server");
        fleet.start("robot", &new).unwrap();
        fleet.run_for(secs(20));
        fleet.repair("robot", "server");
    };
    start_alone(&mut fleet);
    assert!(fleet.run_until(minutes(1), |fleet| fleet.outcome("robot").is_some()));
    let refusal = fleet.outcome("robot").unwrap().unwrap_err().to_string();
    assert!(refusal.contains("runs another flow than the coordinator"), "{refusal}");
    fleet.crash("server");
    start_alone(&mut fleet);
    fleet.start("server", &new).unwrap();
    assert_eq!(home_of_middle(&mut fleet), "server");
}

fn in_one_process<const WORDS: usize>(directory: &Path, version: &str) -> Flow
where
    [u64; WORDS]: rhea::Data,
{
    let mut config = rhea::config::parse(FLEET).unwrap();
    for (name, machine) in &mut config.machines {
        machine.state_dir = Some(directory.join(name));
    }
    resized::<WORDS>(&feed([[0u64; 8]]), version).config(config)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_kept_when_one_process_runs_every_machine() {
    let home = async |flow| {
        let status = run_until(flow, emitted("middle", 1)).await.unwrap();
        status.node("middle").unwrap().machine.clone()
    };
    let [used, fresh] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    assert_eq!(home(in_one_process::<1>(fresh.path(), "2")).await, "robot");
    assert_eq!(home(in_one_process::<32>(used.path(), "1")).await, "server");
    assert_eq!(home(in_one_process::<1>(used.path(), "2")).await, "server");
}
