use std::time::Duration;

use clap::Parser;
use rhea::msgs::geometry_msgs::Twist;
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::testing::{Script, collect, items, timed};
use rhea_system_tests::shared::shared;
use serde::{Deserialize, Serialize};

use super::guide::{self, Patient, Rules, Sighting};
use super::run;

/// The receiver that plays the robot, and where it stands.
const RECEIVER: &str = "b827eb4521b4";
const PLACE: (f64, f64) = (7.00, 7.09);

fn rules(flags: &[&str]) -> Rules {
    Rules::parse_from([&["guide"], flags].concat())
}

fn sighting(beacon: &str, rssi: f64) -> Sighting {
    Sighting { beacon: beacon.into(), receiver: None, rssi }
}

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    time: f64,
    receiver: String,
    beacon: String,
    rssi: f64,
    x: f64,
    y: f64,
}

/// Each command's speed, with the patient's true distance at that time.
fn walk(name: &str) -> Option<Vec<(f64, f64)>> {
    let rows = files::read_csv::<Row>(shared(&format!("data/ble/{name}.csv"))?).to_vec().unwrap();
    let at = |row: &Row| millis(((row.time - rows[0].time) * 1000.0) as u64);
    let script = Script::new(rows.iter().map(|row| {
        (
            at(row),
            Sighting { receiver: Some(row.receiver.clone()), ..sighting(&row.beacon, row.rssi) },
        )
    }));
    let sightings = script.complete(at(rows.last().unwrap())).live();
    let rules = rules(&["--receiver", RECEIVER]);
    let commands = timed(&guide::commands(&guide::patient(&sightings, &rules), &rules));
    let with_distance = |(time, command): (Duration, Twist)| {
        let row = &rows[rows.partition_point(|row| at(row) < time).min(rows.len() - 1)];
        (command.linear.x, (row.x - PLACE.0).hypot(row.y - PLACE.1))
    };
    Some(commands.into_iter().map(with_distance).collect())
}

#[test]
fn the_speed_follows_the_true_distance_of_real_walks() {
    for commands in ["walk-straight", "walk-rectangle"].into_iter().filter_map(walk) {
        let mean_speed = |metres: std::ops::Range<f64>| {
            let speeds = Vec::from_iter(commands.iter().filter(|it| metres.contains(&it.1)));
            assert!(speeds.len() > 30, "{} commands at {metres:?}", speeds.len());
            speeds.iter().map(|it| it.0).sum::<f64>() / speeds.len() as f64
        };
        let (near, far) = (mean_speed(0.0..2.0), mean_speed(6.0..99.0));
        println!("{near:.3} m/s within 2 m, and {far:.3} m/s past 6 m");
        assert!(near > 0.6 && far < 0.12);

        let steps = Vec::from_iter(commands.windows(2).map(|pair| pair[1].0 - pair[0].0));
        assert!(commands.iter().all(|(speed, _)| (0.0..=0.8).contains(speed)));
        assert!(steps.iter().all(|step| step.abs() < 0.0401), "it jerked or halted");
        let mut turns = Vec::from_iter(steps.iter().filter(|it| **it != 0.0).map(|it| *it > 0.0));
        turns.dedup();
        assert_eq!(turns, [true, false], "the patient came once and left once");
    }
}

fn verdicts(flags: &[&str], readings: &[(&str, f64)]) -> Vec<Patient> {
    let each_second =
        readings.iter().zip(1..).map(|((id, rssi), n)| (secs(n), sighting(id, *rssi)));
    let script = Script::new(each_second).complete(secs(readings.len() as u64) + millis(1));
    items(&guide::patient(&script.live(), &rules(flags)))
}

#[test]
fn other_beacons_and_impossible_readings_count_for_nothing() {
    let readings = [("a", -80.0), ("b", -40.0), ("a", 42.0), ("b", f64::NAN), ("a", -80.0)];
    assert_eq!(verdicts(&[], &readings), [Patient::Far, Patient::Lost, Patient::Far]);
    assert_eq!(verdicts(&["--beacon", "b", "--lost-after", "9s"], &readings), [Patient::Near]);
}

#[test]
fn one_stray_reading_or_a_signal_between_the_thresholds_changes_nothing() {
    for (first, stray, verdict) in [(-60.0, -85.0, Patient::Near), (-78.0, -55.0, Patient::Far)] {
        let readings = [&[("a", first), ("a", stray)][..], &[("a", -69.0); 30]].concat();
        assert_eq!(verdicts(&[], &readings), [verdict; 32]);
    }
}

#[test]
fn a_recording_that_ends_leaves_the_robot_halted() {
    let (base, near) = (Recorder::<Twist>::new(), sighting("a", -50.0));
    let sightings = Stream::interval(millis(250)).take(20).map(move |_| near.clone());
    let mut fleet = start(&sightings, &base);
    assert!(fleet.run_to_end(minutes(1)));
    let speeds = collect(base.items(), |commands| commands.map(|it| it.linear.x));
    assert!(speeds.ends_with(&[0.8, 0.0]), "{speeds:?}");
}

fn start(sightings: &Stream<Sighting>, base: &Recorder<Twist>) -> Simulation {
    let (flow, mut fleet) = (guide::flow(sightings, &rules(&[]), base.clone()), Simulation::new(3));
    fleet.start("station", &flow).unwrap();
    fleet.start("robot", &flow).unwrap();
    fleet
}

/// A robot at full speed, whose beacon is heard until 20 s.
fn cruising() -> (Simulation, Recorder<Twist>) {
    let script = Script::new((1..=80).map(|n| (millis(n * 250), sighting("a", -50.0))));
    let base = Recorder::new();
    let mut fleet = start(&script.live(), &base);
    fleet.run_for(secs(10));
    assert_eq!(speed(&base), 0.8);
    (fleet, base)
}

fn speed(base: &Recorder<Twist>) -> f64 {
    base.items().last().unwrap().linear.x
}

#[test]
fn the_robot_halts_in_time_whatever_fails() {
    let faults: [fn(&mut Simulation); 4] = [
        |fleet| fleet.partition("station", "robot"),
        |fleet| fleet.crash("station"),
        |fleet| fleet.stop("station"),
        |fleet| fleet.stop("robot"),
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        let (mut fleet, base) = cruising();
        fault(&mut fleet);
        fleet.run_for(millis(2150));
        assert_eq!(speed(&base), 0.0, "fault {number}");
    }
}

#[test]
fn a_link_that_comes_back_does_not_move_the_robot_on_old_news() {
    let (mut fleet, base) = cruising();
    fleet.partition("station", "robot");
    fleet.run_for(secs(20));
    let halted = base.count();
    fleet.repair("station", "robot");
    fleet.run_for(secs(30));
    assert!(base.count() > halted + 250, "commands go on");
    assert!(base.items()[halted..].iter().all(|command| *command == Twist::default()));
}

#[test]
fn with_no_arguments_it_leads_a_simulated_patient() {
    let (exit, _) = run("hospital_guide", &[]);
    let lines = exit.assert(0, &[]).stdout.lines();
    let lines: Vec<serde_json::Value> = lines.map(|it| serde_json::from_str(it).unwrap()).collect();
    let speeds = [9, 24, 44, 48, 59, 63, 79].map(|second| lines[second]["speed"].as_f64().unwrap());
    assert_eq!(speeds, [0.8, 0.1, 0.8, 0.0, 0.8, 0.0, 0.8], "{}", exit.stdout);
}

#[test]
fn limits_that_make_no_sense_are_refused() {
    for (flags, message) in [
        (["--far", "-60"], "below --near"),
        (["--near", "NaN"], "below --near"),
        (["--min-speed", "1"], "from 1 to 0.8"),
        (["--max-speed", "inf"], "finite --max-speed"),
        (["--cmd", "out.jsonl"], "--ble"),
    ] {
        run("hospital_guide", &flags).0.assert(2, &[message]);
    }
}
