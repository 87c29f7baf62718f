//! Replicated variables in whole flows, in the fleet simulation and in one process.

use std::collections::BTreeMap;

use rhea::config::{self, Config};
use rhea::crdt::{GCounter, LwwRegister};
use rhea::prelude::*;
use rhea::replica::{declare, declare_aggregate, declare_windows};
use rhea::simulation::{Conditions, Recorder, Simulation};

const ROBOTS: [&str; 3] = ["a", "b", "c"];

fn fleet_config() -> Config {
    let robots = ROBOTS.map(|name| format!("machines.{name}.skills = ['robot']\n")).concat();
    config::parse(&format!("coordinator = 'server'\nmachines.server = {{}}\n{robots}")).unwrap()
}

fn rough(seed: u64) -> Simulation {
    let mut fleet = Simulation::new(seed);
    fleet.set_conditions(Conditions::default().loss(0.2).duplication(0.2).reordering(millis(80)));
    fleet
}

fn cut_off(fleet: &mut Simulation, machine: &str, is_cut: bool) {
    for other in ROBOTS.iter().chain(&["server"]) {
        if is_cut { fleet.partition(machine, other) } else { fleet.repair(machine, other) }
    }
}

/// S21, with the coordinator never started.
#[test]
fn a_restarted_machine_adds_to_what_it_added_before() {
    for seed in 0..10 {
        let (counter, seen) = (declare("counter", GCounter::new()), Recorder::new());
        let adding = |amount: u64| {
            let added = Stream::just(amount).on_each("robot").write_to(&counter);
            let shown = counter.changes().on_each("robot").sink(seen.clone());
            Flow::new("count", [added, shown]).config(fleet_config())
        };
        let read =
            |fleet: &Simulation, name| fleet.variables(name).unwrap().read(&counter).unwrap();
        let mut fleet = rough(seed);
        fleet.start("a", &adding(10)).unwrap();
        fleet.start("b", &adding(0)).unwrap();
        assert!(fleet.run_until(minutes(1), |fleet| read(fleet, "b") == 10), "seed {seed}");
        cut_off(&mut fleet, "a", true);
        fleet.start("a", &adding(3)).unwrap();
        fleet.run_for(secs(10));
        assert_eq!([read(&fleet, "a"), read(&fleet, "b")], [3, 10], "seed {seed}");
        cut_off(&mut fleet, "a", false);
        fleet.run_for(secs(30));
        assert_eq!(seen.items()[seen.count() - 2..], [13, 13], "seed {seed}");
    }
}

#[cfg(unix)]
#[test]
fn a_clean_exit_hands_its_replica_on_and_a_copy_that_is_put_back_does_not() {
    let (counter, directory) = (declare("counter", GCounter::new()), tempfile::tempdir().unwrap());
    let (state, backup) = (directory.path().join("state"), directory.path().join("backup"));
    let mut config = config::parse("[machines.robot]").unwrap();
    config.machines.get_mut("robot").unwrap().state_dir = Some(state.clone());
    let replica_of_a_run = || {
        let (tell, told) = std::sync::mpsc::channel();
        let added = Stream::just(1).update(&counter, move |counter, amount, writer| {
            tell.send(writer.replica()).unwrap();
            counter.add(amount, writer)
        });
        Flow::new("count", [added]).config(config.clone()).run().unwrap();
        told.recv().unwrap()
    };
    let first = replica_of_a_run();
    std::fs::create_dir(&backup).unwrap();
    for file in ["variables.rhea", "variables.lock"] {
        std::fs::copy(state.join(file), backup.join(file)).unwrap();
    }
    assert_eq!(replica_of_a_run(), first);
    std::fs::remove_dir_all(&state).unwrap();
    std::fs::rename(&backup, &state).unwrap();
    assert_ne!(replica_of_a_run(), first);
}

#[test]
fn aggregates_by_key_and_window_take_in_what_a_partition_held_back() {
    type Row = (i64, u8, i64);
    let rows = |robot: i64| (0..60).map(move |second| (second, (second % 2) as u8, robot + second));
    for seed in 0..5 {
        let totals = declare_aggregate("totals", agg::sum(|row: &Row| row.2));
        let window = Window::sliding(secs(20), secs(10));
        let recent = declare_windows("recent", window, 4, agg::sum(|row: &Row| row.2));
        let program = |robot| {
            let paced =
                Stream::from_iter(rows(robot)).zip(Stream::interval(secs(1))).map(|it| it.0);
            let timed = paced.on_each("robot").event_time(|it| Timestamp::from_secs(it.0), secs(0));
            let keyed = timed.key_by(|row| row.1);
            let stay = recent.changes().on_each("robot").for_each(drop);
            let sinks = [keyed.contribute(&totals), keyed.contribute(&recent), stay];
            Flow::new("sums", sinks).config(fleet_config())
        };
        let mut fleet = rough(seed);
        for (name, robot) in ROBOTS.iter().zip([100, 200, 300]) {
            fleet.start(name, &program(robot)).unwrap();
        }
        fleet.run_for(secs(15));
        cut_off(&mut fleet, "c", true);
        fleet.run_for(minutes(2));
        cut_off(&mut fleet, "c", false);
        fleet.run_for(secs(30));

        let sum = |key: u8, start: i64, end: i64| -> i64 {
            let all = [100, 200, 300].into_iter().flat_map(rows);
            all.filter(|row| row.1 == key && (start..end).contains(&row.0)).map(|row| row.2).sum()
        };
        let windows = [20, 30, 40, 50].map(|start| {
            let [from, to] = [start, start + 20].map(Timestamp::from_secs);
            [0, 1].map(|key| Windowed::new(key, from, to, sum(key, start, start + 20)))
        });
        for replicas in ROBOTS.map(|name| fleet.variables(name).unwrap()) {
            let by_key = BTreeMap::from([0, 1].map(|key| (key, sum(key, 0, 60))));
            assert_eq!(replicas.read(&totals).unwrap(), by_key, "seed {seed}");
            assert_eq!(replicas.read(&recent).unwrap(), windows.concat(), "seed {seed}");
        }
    }
}

#[test]
fn readers_and_writers_use_the_replica_beside_them_without_the_placement_pass() {
    let (limit, seen) = (declare("limit", LwwRegister::new(0)), Recorder::new());
    let set = Stream::interval(secs(20)).on("a").map(|_| 7).write_to(&limit);
    let ticks = Stream::interval(secs(1)).on("a");
    let paired = ticks.with_latest_from(limit.changes().map(|it| it * 2)).on("a");
    let mut config = fleet_config();
    config.strategies.optimizers.clear();
    let flow = Flow::new("limits", [set, paired.sink(seen.clone()).on("a")]).config(config);
    let mut fleet = Simulation::new(1);
    ["server", "a", "b", "c"].iter().for_each(|name| fleet.start(name, &flow).unwrap());
    assert!(fleet.run_until(secs(10), |_| seen.count() > 0));
    cut_off(&mut fleet, "a", true);
    fleet.run_for(secs(30));
    let values = Vec::from_iter(seen.items().iter().map(|it| it.1));
    assert_eq!((values.first(), values.last()), (Some(&0), Some(&14)));
}

#[test]
fn a_threshold_read_waits_for_the_writes_of_machines_that_have_finished() {
    let (done, seen) = (declare("done", GCounter::new()), Recorder::new());
    let added = Stream::from_iter([1, 1]).on_each("robot").write_to(&done);
    let reached = done.when(|count| *count >= 6).sink(seen.clone()).on("server");
    Flow::new("barrier", [added, reached]).config(fleet_config()).run().unwrap();
    assert_eq!(seen.items(), [6]);
}

#[test]
fn a_peer_in_another_flow_needs_a_namespace_and_a_name_of_its_own() {
    let refusal = |toml: &str| config::parse(toml).unwrap_err().to_string();
    assert!(refusal("[replication.peers.desk]").contains("needs a namespace"));
    let twice = "machines.desk = {}\nreplication = { namespace = 'x', peers.desk = {} }";
    assert!(refusal(twice).contains("`desk` is a machine of this flow too"));
}

#[test]
fn a_relay_with_no_node_outlives_the_coordinator_and_ends_with_the_fleet() {
    let mut config = fleet_config();
    config.machines.entry("hub".into()).or_default().address = Some("127.0.0.1:7447".into());
    let done = declare("done", GCounter::new());
    let waiting = done.when(|count| *count > 0).on_each("robot").for_each(drop);
    let (flow, mut fleet) = (Flow::new("waiting", [waiting]).config(config), Simulation::new(1));
    ["server", "hub", "a", "b", "c"].iter().for_each(|name| fleet.start(name, &flow).unwrap());
    fleet.run_for(secs(10));
    for is_killed in [true, false] {
        if is_killed {
            fleet.crash("server")
        } else {
            fleet.stop("server")
        }
        fleet.run_for(minutes(2));
        assert!(fleet.outcome("hub").is_none(), "killed: {is_killed}");
        fleet.start("server", &flow).unwrap();
        fleet.run_for(secs(20));
    }
    fleet.variables("hub").unwrap().update(&done, |count, writer| count.add(1, writer)).unwrap();
    assert!(fleet.run_to_end(minutes(1)));
    assert!(fleet.outcome("hub").unwrap().is_ok());
}
