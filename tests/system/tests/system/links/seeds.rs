//! Random faults in the simulation. `RHEA_SEEDS` sets how many seeds run, and `RHEA_SEED` runs one.

use std::time::Duration;

use fastrand::Rng;
use rhea::adapter::End;
use rhea::prelude::*;
use rhea::simulation::{Conditions, Recorder, Simulation};
use rhea::testing::Script;
use rhea_core::cluster::fuzz;

use super::fleet::plain_config;
use super::kit::{Feed, crossing};

const MACHINES: [&str; 3] = ["server", "edge", "relay"];
const ITEMS: u32 = 40;

pub fn seeds(default: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    number("RHEA_SEED").map_or(0..number("RHEA_SEEDS").unwrap_or(default), |seed| seed..seed + 1)
}

pub fn bad_weather(rng: &mut Rng) -> Conditions {
    let conditions = Conditions::default().delay(millis(rng.u64(..80))).loss(rng.f64() * 0.3);
    conditions.reordering(millis(1 << rng.u32(..9))).duplication(rng.f64() * 0.2)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Blow {
    None,
    /// No fault but the network's, on `latest` links.
    Latest,
    Error,
    Crash(&'static str),
    Stop(&'static str),
}

/// Numbers made on `edge` and changed on `relay`, for `server`, under faults for ten seconds.
struct Trial {
    fleet: Simulation,
    stored: Recorder<(u32, String)>,
    is_live: bool,
    has_partitions: bool,
    blow: Blow,
}

impl Trial {
    fn run(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut config = plain_config(&MACHINES);
        config.coordinator = rng.choice(MACHINES).unwrap().into();
        config.links.max_backlog = 1 << rng.u32(..20);
        config.limits.batch_items = 1 << rng.u32(..6);
        config.strategies.serializer = rng.choice(["msgpack", "postcard"]).unwrap().into();
        let (is_live, victim) = (rng.bool(), rng.choice(MACHINES).unwrap());
        let blows =
            [Blow::None, Blow::Latest, Blow::Error, Blow::Crash(victim), Blow::Stop(victim)];
        let blow = blows[rng.choice([0, 0, 1, 2, 3, 3, 4, 4]).unwrap()];
        if blow == Blow::Latest {
            config.links.delivery = Delivery::Latest;
        }
        let has_partitions = rng.u8(..4) > 0;

        let feed = if is_live { Feed::live() } else { Feed::replayable() };
        let stored = Recorder::new();
        let padded = feed.stream().on("edge").map(|n| (n, padding(n))).on("relay");
        let flow = Flow::new("seeds", [padded.sink(stored.clone()).on("server")]).config(config);
        let mut fleet = Simulation::new(seed);
        fleet.set_conditions(bad_weather(&mut rng));
        let mut order = MACHINES;
        rng.shuffle(&mut order);
        for machine in order {
            fleet.start(machine, &flow).unwrap();
            fleet.run_for(millis(rng.u64(..4) * rng.u64(..2000)));
        }

        let strike = rng.u32(..ITEMS - 1);
        for n in 0..ITEMS {
            feed.push([n]);
            let (a, b) = (rng.choice(MACHINES).unwrap(), rng.choice(MACHINES).unwrap());
            match rng.u8(..12) {
                0 if has_partitions => fleet.partition(a, b),
                1..=3 => fleet.repair(a, b),
                4 => fleet.set_conditions_between(a, b, bad_weather(&mut rng)),
                5 => stored.freeze(),
                6..=8 => stored.thaw(),
                _ => {}
            }
            match blow {
                Blow::Crash(victim) if n == strike => {
                    fleet.crash(victim);
                    fleet.run_for(millis(rng.u64(..2) * rng.u64(..5000)));
                    fleet.restart(victim).unwrap();
                }
                Blow::Stop(victim) if n == strike => fleet.stop(victim),
                _ => {}
            }
            fleet.run_for(millis(rng.u64(..500)));
        }
        stored.thaw();
        MACHINES.iter().for_each(|a| MACHINES.iter().for_each(|b| fleet.repair(a, b)));
        fleet.run_for(secs(20));
        if blow == Blow::Error {
            feed.fail("the end")
        } else {
            feed.complete()
        }
        Self { fleet, stored, is_live, has_partitions, blow }
    }

    fn check(mut self) -> Result<(), String> {
        let has_ended = self.fleet.run_to_end(minutes(2));
        let items = self.stored.items();
        let numbers: Vec<_> = items.iter().map(|(n, _)| *n).collect();
        let outcomes = MACHINES.map(|machine| self.fleet.outcome(machine).map(|it| it.map(drop)));
        let ensure = |holds: bool, promise: &str| {
            let (blow, is_live) = (self.blow, self.is_live);
            let facts = format!("{blow:?}, live: {is_live}, {outcomes:?}, {numbers:?}");
            holds.then_some(()).ok_or(format!("{promise}: {facts}"))
        };
        let succeeded = outcomes.iter().all(|outcome| matches!(outcome, Some(Ok(()))));
        ensure(numbers.is_sorted_by(|a, b| a < b), "no item comes twice or out of order")?;
        ensure(items.iter().all(|(n, text)| *text == padding(*n)), "items are intact")?;
        match self.blow {
            Blow::None => {
                ensure(has_ended && succeeded, "every machine succeeds")?;
                ensure(numbers.len() == ITEMS as usize, "nothing is lost")?;
                let counts = MACHINES.map(|machine| self.fleet.status(machine).nodes[2].items_in);
                ensure(counts == [u64::from(ITEMS); 3], "every machine has the final counts")?;
                ensure(self.stored.end() == Some(End::Complete), "the stream completes")
            }
            Blow::Latest => {
                ensure(has_ended && succeeded, "every machine succeeds")?;
                let status = self.fleet.status("edge");
                let drops = status.nodes.iter().map(|node| node.dropped);
                let drops: u64 = drops.chain(status.links.iter().map(|link| link.dropped)).sum();
                ensure(numbers.len() as u64 + drops == u64::from(ITEMS), "every drop is counted")?;
                ensure(self.stored.end() == Some(End::Complete), "the end is never dropped")
            }
            Blow::Error => {
                ensure(numbers.len() == ITEMS as usize, "items ahead of an error arrive")?;
                let is_told = outcomes
                    .iter()
                    .all(|it| matches!(it, Some(Err(it)) if it.error().cause() == "the end"));
                ensure(is_told, "every machine fails with the error")
            }
            Blow::Crash(_) if self.is_live => {
                ensure(has_ended && succeeded, "a live stream survives a crash")?;
                ensure(self.stored.end() == Some(End::Complete), "the stream completes")
            }
            Blow::Crash(victim) => {
                let mut errors = outcomes.iter().map(|it| it.clone().and_then(Result::err));
                let name = format!("`{victim}` restarted");
                let is_named = errors.all(|it| it.is_some_and(|it| it.to_string().contains(&name)));
                // The source forgets what it has emitted, so its restart skips without knowing.
                let is_whole = numbers.len() == ITEMS as usize || victim == "edge";
                ensure(is_named || (succeeded && is_whole), "a loss fails every machine by name")
            }
            Blow::Stop(victim) => {
                ensure(self.fleet.outcome(victim).is_some(), "a stop ends")?;
                ensure(
                    numbers.iter().copied().eq(0..numbers.len() as u32),
                    "a stop leaves no gap",
                )?;
                // A machine that is stopped before it has the plan took no part, and is waited for.
                let took_part = self.fleet.status(victim).epoch > 0;
                let may_wait = self.is_live || self.has_partitions || !took_part;
                ensure(has_ended || may_wait, "a stop spreads along a replayable stream")?;
                MACHINES.iter().try_for_each(|machine| self.check_stop(machine))
            }
        }
    }

    /// A stop fails a machine if that has dropped items, and for no other cause.
    fn check_stop(&self, machine: &str) -> Result<(), String> {
        let Some(outcome) = self.fleet.outcome(machine) else { return Ok(()) };
        let status = outcome.as_ref().unwrap_or_else(rhea::RunError::status);
        let has_dropped = status.nodes.iter().any(|it| it.machine == machine && it.dropped > 0);
        match &outcome {
            Ok(_) if !has_dropped => Ok(()),
            Err(failure) if failure.error().cause().starts_with("the stop ") => {
                let on_link = status.links.iter().any(|link| link.dropped > 0);
                let is_late = failure.error().cause().contains("in time");
                (has_dropped || on_link || is_late).then_some(()).ok_or(format!("{failure}"))
            }
            _ => Err(format!("`{machine}` ended with {outcome:?}")),
        }
    }
}

/// Some items take several frames.
fn padding(n: u32) -> String {
    n.to_string().repeat(if n % 13 == 5 { 20_000 } else { 1 })
}

#[test]
fn random_faults_break_no_promise() {
    let failures: Vec<_> = seeds(1000)
        .filter_map(|seed| Trial::run(seed).check().err().map(|why| format!("seed {seed}: {why}")))
        .collect();
    assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), failures.join("\n"));
}

/// Damage with a right checksum gets past the first check, and may end a flow, but never in a panic.
#[test]
fn mutated_frames_panic_no_machine() {
    for seed in seeds(200) {
        println!("seed {seed}");
        let script = Script::new((0..50u32).map(|n| (millis(n.into()), (n, n.to_string()))));
        let (flow, _) =
            crossing(&script.complete(Duration::ZERO).live(), &plain_config(&["server", "edge"]));
        let (mut fleet, mut rng) = (Simulation::new(seed), Rng::with_seed(seed));
        fleet.meddle(move |_, _, frame| {
            let mut bytes = [&frame.head[..], &frame.body[..]].concat();
            if rng.u8(..4) > 0 {
                return vec![frame];
            }
            for _ in 0..rng.u8(1..4) {
                let at = rng.usize(bytes.len().min(21)..=bytes.len());
                match rng.u8(..8) {
                    0 => bytes.truncate(at),
                    1 => bytes.insert(at, rng.u8(..)),
                    2 => bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
                    _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte = rng.u8(..)),
                }
            }
            fuzz::parse(&[&[bytes.len().min(255) as u8], &bytes[..]].concat());
            fuzz::parse(bytes.get(60..).unwrap_or_default());
            vec![fuzz::sealed(bytes), frame]
        });
        ["server", "edge"].iter().for_each(|machine| fleet.start(machine, &flow).unwrap());
        fleet.run_for(secs(2));
        ["server", "edge"].iter().for_each(|machine| fleet.stop(machine));
        assert!(fleet.run_to_end(secs(10)), "seed {seed}: a stop ends whatever has arrived");
    }
}
