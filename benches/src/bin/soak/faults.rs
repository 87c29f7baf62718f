//! What befalls a fleet: one fault at a time, of a kind, victim and length that the seed chooses.

use std::collections::BTreeMap;
use std::io::Result;
use std::time::Duration;

use fastrand::Rng;
use rhea::{millis, secs};
use rustix::process::Signal;

use crate::fleet::{Fleet, ROBOTS, SERVER, WORKERS, machines};
use crate::load::Load;
use crate::verdict::Report;

/// Up to well past `down_after`, so that connections are dropped and nodes fail over.
const LONGEST_MS: u64 = 8000;
/// No fault begins this near the end, so that each robot's last run has all its last samples.
const CALM: Duration = secs(30);

#[derive(Clone, Copy)]
enum Fault {
    Pause(&'static str),
    Kill(&'static str),
    Stop(&'static str),
    KillBroker,
}

pub fn inflict(fleet: &mut Fleet, load: Load, mut rng: Rng, report: &mut Report) -> Result<()> {
    let mut counts = BTreeMap::<&str, usize>::new();
    // By the schedule and not the clock, so that a seed always gives the same faults.
    let mut at = secs(10);
    while at + CALM < load.length {
        fleet.watch(at.saturating_sub(load.elapsed()))?;
        let length = millis(rng.u64(..LONGEST_MS));
        let fault = choose(&mut rng, at < load.length / 4, fleet.has_broker());
        let (kind, outcome) = match fault {
            Fault::Pause(name) => ("pauses", fleet.pause(name, length)),
            Fault::Kill(name) => ("kills", fleet.restart(name, Signal::KILL, length)),
            Fault::Stop(name) => ("stops", fleet.restart(name, Signal::TERM, length)),
            Fault::KillBroker => ("kills of the broker", fleet.restart_broker(length)),
        };
        outcome?;
        *counts.entry(kind).or_default() += 1;
        let rest = millis(rng.u64(5000..15_000));
        fleet.watch(rest.min(secs(5)))?;
        at += length + rest;
    }
    let counts = Vec::from_iter(counts.iter().map(|(kind, count)| format!("{count} {kind}")));
    report.note("Faults", counts.join(", "));
    Ok(())
}

/// The monitor, a worker and a robot never restart, so that their leaks would show. For the same
/// reason the server restarts only early.
fn choose(rng: &mut Rng, is_early: bool, has_broker: bool) -> Fault {
    let mut mortal = vec![WORKERS[0], ROBOTS[1], ROBOTS[2]];
    if is_early {
        mortal.extend([SERVER; 2]);
    }
    let (victim, anyone) = (rng.choice(mortal), rng.choice(Vec::from_iter(machines())));
    let (victim, anyone) = victim.zip(anyone).expect("there are machines");
    match rng.u8(..10) {
        0 if has_broker => Fault::KillBroker,
        0..5 => Fault::Pause(anyone),
        5 => Fault::Stop(victim),
        _ => Fault::Kill(victim),
    }
}
