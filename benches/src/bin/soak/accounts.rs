//! What a fleet wrote, beside what it must have written. That is worked out here without Rhea.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::File;
use std::io::{BufRead, BufReader, Error, Result};

use serde::de::DeserializeOwned;

use crate::fleet::{Fleet, MONITOR, ROBOTS};
use crate::load::{GENERATION, Load, PULSE, RATE, SENSORS, closes, sensor};
use crate::verdict::{Report, verdict};

pub fn judge(fleet: &Fleet, load: Load, report: &mut Report) {
    let readings = Vec::from_iter(load.readings().map(|reading| (0, reading)));
    report.judge("Durable readings", exactly(fleet, "durable.jsonl", &readings));
    report.judge("Windows", exactly(fleet, "windows.jsonl", &windows(load)));
    report.judge("Matches", exactly(fleet, "matches.jsonl", &matches(load)));
    report.judge("Reliable readings", reliable(fleet, load));
    report.judge("Latest readings", latest(fleet, load));
    report.judge("Fleet aggregate", aggregate(fleet, load));
}

/// Each robot's rows of `file`, in order.
fn rows<T: DeserializeOwned>(fleet: &Fleet, file: &str) -> Result<BTreeMap<String, Vec<T>>> {
    let mut rows = BTreeMap::from(ROBOTS.map(|robot| (robot.to_owned(), Vec::new())));
    for line in BufReader::new(File::open(fleet.path(file))?).lines() {
        let (robot, row): (String, T) = serde_json::from_str(&line?)?;
        rows.entry(robot).or_default().push(row);
    }
    Ok(rows)
}

fn same<T: PartialEq + Debug>(robot: &str, found: &[T], expected: &[T]) -> Result<()> {
    let Some(row) =
        (0..found.len().max(expected.len())).find(|n| found.get(*n) != expected.get(*n))
    else {
        return Ok(());
    };
    Err(Error::other(format!(
        "`{robot}` has {} rows for {}, and row {row} is {:?} for {:?}",
        found.len(),
        expected.len(),
        found.get(row),
        expected.get(row)
    )))
}

fn exactly<T>(fleet: &Fleet, file: &str, expected: &[T]) -> Result<String>
where
    T: DeserializeOwned + PartialEq + Debug,
{
    rows(fleet, file)?.iter().try_for_each(|(robot, found)| same(robot, found, expected))?;
    Ok(format!("{}, each once and in order", expected.len() * ROBOTS.len()))
}

/// The sensor, the second, and the count and sum of its readings.
fn windows(load: Load) -> Vec<(u64, u64, (u64, u64))> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for reading in load.readings() {
        let (count, sum) = totals.entry((reading / RATE, sensor(reading))).or_default();
        (*count, *sum) = (*count + 1, *sum + reading);
    }
    Vec::from_iter(totals.into_iter().map(|((second, sensor), totals)| (sensor, second, totals)))
}

fn matches(load: Load) -> Vec<(u64, u64)> {
    let last = load.readings().filter(|reading| closes(*reading));
    Vec::from_iter(last.map(|last| (last + SENSORS - GENERATION, last)))
}

/// Each run's readings come from its first on, with no gap. Only a killed run may lose its last.
fn reliable(fleet: &Fleet, load: Load) -> Result<String> {
    let (mut delivered, mut restarts) = (0, 0);
    for (robot, found) in rows::<(u64, u64)>(fleet, "reliable.jsonl")? {
        let runs = Vec::from_iter(found.chunk_by(|a, b| a.0 == b.0));
        let started = fleet.machines.get(&*robot).map_or(0, |machine| machine.runs);
        let is_ordered = runs.is_sorted_by(|a, b| a[a.len() - 1].1 < b[0].1);
        let text = format!("`{robot}` ran {started} times, and has {} runs of rows", runs.len());
        verdict(runs.len() == started && is_ordered, text)?;
        for (number, run) in (1..).zip(&runs) {
            let first = run[0].0;
            let end = if number < started { first + run.len() as u64 } else { load.readings().end };
            same(&robot, run, &Vec::from_iter((first..end).map(|reading| (first, reading))))?;
        }
        (delivered, restarts) = (delivered + found.len(), restarts + started - 1);
    }
    Ok(format!("{delivered}, each once and in order, with a gap only at {restarts} restarts"))
}

/// None is repeated. Of a robot that never restarted, each is delivered or counted as dropped.
fn latest(fleet: &Fleet, load: Load) -> Result<String> {
    let (found, robot) = (rows::<u64>(fleet, "latest.jsonl")?, ROBOTS[0]);
    let is_ordered = found.values().all(|pulses| pulses.is_sorted_by(|a, b| a < b));
    verdict(is_ordered, "one is repeated or out of order".into())?;

    let reliable = rows::<(u64, u64)>(fleet, "reliable.jsonl")?;
    let first = reliable[robot].first().map_or(0, |row| row.0);
    let sent = (first..load.readings().end).filter(|it| it.is_multiple_of(PULSE)).count() as u64;
    let report = BufReader::new(File::open(fleet.path(format!("{MONITOR}.json")))?);
    let status: rhea::Status = serde_json::from_reader(report)?;
    let links = status.links.iter().filter(|it| it.from == robot && it.name.starts_with("pulses"));
    let nodes = status.nodes.iter().filter(|it| it.machine == robot && it.name == "pulses");
    let dropped: u64 = links.map(|it| it.dropped).chain(nodes.map(|it| it.dropped)).sum();
    let delivered = found[robot].len() as u64;
    let text = format!("of {sent} from `{robot}`, {delivered} delivered and {dropped} dropped");
    // Faults take a small part of the time, so a link that drops half is stuck or overloaded.
    verdict(delivered + dropped == sent && delivered > dropped, text)
}

fn aggregate(fleet: &Fleet, load: Load) -> Result<String> {
    let expected = load.last_samples() * ROBOTS.len() as u64;
    let holds = std::fs::read_to_string(fleet.path("sum.jsonl"))?.trim() == expected.to_string();
    let verb = if holds { "reached" } else { "never reached" };
    verdict(holds, format!("{verb} the sum of each robot's last samples"))
}
