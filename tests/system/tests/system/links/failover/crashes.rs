//! A crash at every step of a commit and of a hand-over, and at random under a bad network.
//! `RHEA_SEEDS` sets how many seeds run, and `RHEA_SEED` runs one. The sweeps try every step from
//! 1,000 seeds up, as in CI, and a sample of them otherwise.

use fastrand::Rng;
use rhea::adapter::End;
use rhea::prelude::*;
use rhea::simulation::{Conditions, Simulation};

use super::kit::{Counting, ENOUGH, SHAPES, config, finish, pipeline, started, worker};
use crate::links::seeds::{bad_weather, seeds};

const MACHINES: [&str; 4] = ["server", "edge", "a", "b"];
const ENDS: [&str; 2] = ["server", "edge"];

const SEEDS: u64 = 40;

/// The distance between the steps that a sweep tries.
fn stride() -> usize {
    if seeds(SEEDS).count() >= 1000 { 1 } else { 11 }
}

fn has_exited(fleet: &Simulation, machine: &str) -> bool {
    fleet.outcome(machine).is_some()
}

fn steps(fleet: &Simulation, machine: &str) -> u64 {
    fleet.disk(machine).unwrap().steps()
}

#[test]
fn a_crash_at_every_step_of_every_commit_loses_and_repeats_nothing() {
    let mut crashes = 0;
    // Each is the machine that crashes, and the one whose disk is watched: a movable unit commits
    // to the coordinator's.
    let fixed = [("server", "server"), ("edge", "edge"), ("a", "a")];
    let movable = [("server", "server"), ("a", "server")];
    for (links, victims) in [("", &fixed[..]), ("failover = true", &movable[..])] {
        let cases = (0..SHAPES).flat_map(|it| victims.iter().map(move |v| (it, *v)));
        for (shape, (victim, keeper)) in cases {
            for step in (0..).step_by(stride()) {
                let (flow, tape, expected) =
                    pipeline(shape, &Counting::new(30, millis(1)), &config(links));
                let mut fleet = started(step, &flow, &MACHINES);
                let is_due = |fleet: &Simulation| steps(fleet, keeper) >= step;
                assert!(fleet.run_until(ENOUGH, |it| is_due(it) || it.outcome(victim).is_some()));
                if fleet.outcome(victim).is_some() {
                    assert!(step > 6, "`{victim}` committed nothing");
                    break;
                }
                fleet.restart(victim).unwrap();
                finish(&mut fleet, &ENDS);
                assert_eq!(tape.items(), expected, "{links} shape {shape}, {victim}, step {step}");
                crashes += 1;
            }
        }
    }
    assert!(crashes * stride() > 200, "{crashes}");
}

/// The owner is lost in mid-stream. From the moment at which the coordinator gives it up, until
/// its successor has committed, each machine in turn crashes after each turn of the simulation.
#[test]
fn a_crash_at_every_step_of_a_hand_over_loses_and_repeats_nothing() {
    for victim in MACHINES {
        for turns in (0..).step_by(stride()) {
            let config = config("failover = true\ndown_after = '200ms'");
            let (flow, tape, expected) = pipeline(0, &Counting::new(40, millis(5)), &config);
            let mut fleet = started(turns, &flow, &MACHINES);
            fleet.set_conditions(Conditions::default().delay(millis(1)));
            assert!(fleet.run_until(ENOUGH, |_| tape.count() >= 3));
            let lost = worker(&fleet);
            fleet.crash(&lost);
            fleet.run_for(millis(250));
            let (before, written) = (steps(&fleet, "server"), tape.count());
            assert!(fleet.run_until(ENOUGH, |it| it.disk("server").unwrap().is_busy()));
            assert_eq!((steps(&fleet, "server"), worker(&fleet)), (before, lost));

            let mut left = turns + 1;
            assert!(fleet.run_until(ENOUGH, |_| {
                left -= 1;
                left == 0 || tape.count() > written
            }));
            if left > 0 {
                assert!(turns > 20, "the hand-over took only {turns} turns");
                break;
            }
            fleet.restart(victim).unwrap();
            finish(&mut fleet, &ENDS);
            assert_eq!(tape.items(), expected, "{victim} after {turns} turns");
        }
    }
}

/// Returns how many times a unit moved, and whether a machine that had finished was needed again.
fn trial(seed: u64) -> (u64, bool) {
    let mut rng = Rng::with_seed(seed);
    let has_failover = rng.u8(..3) > 0;
    let mut config = config(&format!("failover = {has_failover}\ndown_after = '600ms'"));
    config.limits.batch_items = 1 << rng.u32(..4);
    if rng.u8(..4) == 0 {
        config.links.max_durable_backlog = 300;
    }
    let numbers = Counting::new(40, millis(rng.u64(..100)));
    let (flow, tape, expected) = pipeline(rng.u64(..SHAPES), &numbers, &config);
    let mut fleet = started(seed, &flow, &MACHINES);
    fleet.set_conditions(bad_weather(&mut rng));

    // Those that were ended, and that must be started again.
    let mut down = Vec::new();
    for _ in 0..rng.u32(1..8) {
        let victim = MACHINES[rng.usize(..4)];
        // Time alone would seldom hit a commit.
        let step = steps(&fleet, victim) + rng.u64(..12);
        let _ = fleet.run_until(millis(rng.u64(..1500)), |it| steps(it, victim) >= step);
        if MACHINES.iter().any(|it| !down.contains(it) && fleet.outcome(it).is_some()) {
            break;
        }
        let other = MACHINES[rng.usize(..4)];
        match rng.u8(..6) {
            0 => MACHINES.iter().for_each(|it| fleet.partition(victim, it)),
            1 => fleet.partition(victim, other),
            2 => fleet.restart(victim).unwrap(),
            3 => {
                fleet.stop(victim);
                down.push(victim);
            }
            _ => {
                fleet.crash(victim);
                down.push(victim);
            }
        }
        fleet.run_for(millis(rng.u64(..2000)));
        if rng.bool() {
            revive(&mut fleet, &mut down);
        }
    }
    revive(&mut fleet, &mut down);
    assert!(
        fleet.run_until(ENOUGH, |it| tape.end() == Some(End::Complete) || has_exited(it, "server"))
    );
    // One that was away while the others finished has missed their last words, and waits for them.
    let is_stranded = !fleet.run_until(secs(30), |it| ENDS.iter().all(|end| has_exited(it, end)));
    if is_stranded {
        // A restart before the first plan is known may also leave two, and one machine gives way.
        let may_return = |machine: &&&str| match fleet.outcome(machine) {
            Some(Err(error)) => error.to_string().contains("run different plans"),
            outcome => outcome.is_some(),
        };
        down.extend(MACHINES.iter().filter(may_return));
        fleet.set_conditions(Conditions::default());
        revive(&mut fleet, &mut down);
    }
    finish(&mut fleet, &ENDS);
    assert_eq!(tape.items(), expected);
    (fleet.status("server").epoch - 1, is_stranded)
}

/// Repairs the network, and starts the machines that are `down`.
fn revive(fleet: &mut Simulation, down: &mut Vec<&str>) {
    for (a, b) in MACHINES.iter().flat_map(|a| MACHINES.map(|b| (a, b))) {
        fleet.repair(a, b);
    }
    down.drain(..).for_each(|machine| fleet.restart(machine).unwrap());
}

#[test]
fn random_crashes_stops_and_partitions_lose_and_repeat_nothing() {
    let trial = |seed| std::panic::catch_unwind(|| trial(seed)).map_err(|_| seed);
    let outcomes = Vec::from_iter(seeds(SEEDS).map(trial));
    let failed = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.err()));
    assert!(failed.is_empty(), "RHEA_SEED is any of {failed:?}");
    let moves: u64 = outcomes.iter().flatten().map(|(moves, _)| moves).sum();
    let stranded = outcomes.iter().flatten().filter(|(_, is_stranded)| *is_stranded).count();
    println!("{} seeds, {moves} moves, {stranded} stranded", outcomes.len());
    assert!(moves as usize >= outcomes.len() / 10 && stranded <= 1 + outcomes.len() / 50);
}
