//! The `sensors` example on a large CSV file, beside DuckDB and a hand-written loop.

mod by_hand;
mod duckdb;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rhea::{Timestamp, millis, secs};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::fetch;
use crate::measure::{LONG_ROUNDS, cost, nanos_each};
use crate::process::Process;
use crate::table::{Table, Target};

const WINDOW_SECONDS: i64 = 600;
const INPUT: &str = "readings.csv";
const OUTPUT: &str = "statistics.jsonl";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Statistics {
    key: String,
    start: String,
    end: String,
    count: u64,
    mean: f64,
    min: f64,
    max: f64,
}

/// CPU nanoseconds a row, and peak MiB.
#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    memory: f64,
}

/// An input, and the results that it must give.
struct Job {
    directory: TempDir,
    rows: u64,
    expected: Vec<Statistics>,
}

impl Job {
    fn new(rows: u64, sensors: u64) -> Self {
        let directory = tempfile::tempdir().expect("there is a temporary directory");
        write_rows(&directory.path().join(INPUT), rows, sensors).expect("it can be written");
        let mut job = Self { directory, rows, expected: Vec::new() };
        by_hand::run(&job.path(INPUT), &job.path(OUTPUT)).expect("the input is clean");
        job.expected = job.take_results();
        assert_eq!(job.expected.iter().map(|it| it.count).sum::<u64>(), rows);
        job
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn take_results(&self) -> Vec<Statistics> {
        let text = std::fs::read_to_string(self.path(OUTPUT)).expect("there are results");
        std::fs::remove_file(self.path(OUTPUT)).expect("they can be removed");
        let results = text.lines().map(|line| serde_json::from_str(line).expect("a result"));
        let mut results: Vec<Statistics> = results.collect();
        results.sort_by(|a, b| (&a.start, &a.key).cmp(&(&b.start, &b.key)));
        results
    }

    fn check_results(&self) {
        let results = self.take_results();
        assert_eq!(results.len(), self.expected.len(), "the two did not do the same work");
        for (result, expected) in results.into_iter().zip(&self.expected) {
            // Each sums in a way of its own.
            assert!((result.mean - expected.mean).abs() < 1e-9, "{result:?} is not {expected:?}");
            assert_eq!(&Statistics { mean: expected.mean, ..result }, expected);
        }
    }

    fn by(&self, command: &mut Command) -> Cost {
        let (cpu, memory) = Process::start(command.current_dir(&self.directory)).finish();
        self.check_results();
        Cost { cpu: nanos_each(cpu, self.rows), memory }
    }

    /// It runs in this process, so only its CPU time is known.
    fn by_hand(&self) -> f64 {
        let (cpu, outcome) =
            cost(self.rows, || by_hand::run(&self.path(INPUT), &self.path(OUTPUT)));
        outcome.expect("the input is clean");
        self.check_results();
        cpu
    }
}

/// Each sensor reports once a second, at a millisecond of its own, so no time repeats the last.
fn write_rows(path: &Path, rows: u64, sensors: u64) -> std::io::Result<()> {
    let (mut file, mut noise) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1));
    writeln!(file, "time,sensor,value")?;
    for row in 0..rows {
        let (second, sensor) = (row / sensors, row % sensors);
        let time = Timestamp::from_secs(1_700_000_000) + secs(second);
        let time = time + millis(sensor * 1000 / sensors);
        writeln!(file, "{time},s{sensor},{:.2}", noise.f64() * 40.0)?;
    }
    file.flush()
}

pub fn run(table: &mut Table) {
    let programs = fetch::edge_program("sensors", "files", "release")
        .and_then(|sensors| Ok((sensors, duckdb::fetch()?)));
    let (sensors, duckdb) = match programs {
        Ok(programs) => programs,
        Err(error) => return eprintln!("skipped sensors: {error}"),
    };
    let mut duckdb = duckdb::command(&duckdb, INPUT, OUTPUT);
    let mut sensors = Command::new(sensors);
    sensors.args(["--input", INPUT, "--time", "time", "--key", "sensor", "--value", "value"]);
    sensors.args(["--window", &format!("{WINDOW_SECONDS}s"), "--output", OUTPUT]);
    sensors.stderr(Stdio::null());

    let job = Job::new(10_000_000, 100);
    let (fewer_rows, more_keys) = (Job::new(1_000_000, 100), Job::new(10_000_000, 1000));
    let [mut ours, mut theirs, mut with_fewer_rows, mut with_more_keys] = [const { Vec::new() }; 4];
    let mut by_hand = Vec::new();
    for _ in 0..LONG_ROUNDS {
        ours.push(job.by(&mut sensors));
        theirs.push(job.by(&mut duckdb));
        by_hand.push(job.by_hand());
        with_fewer_rows.push(fewer_rows.by(&mut sensors));
        with_more_keys.push(more_keys.by(&mut sensors));
    }

    let cpu = |costs: &[Cost]| Vec::from_iter(costs.iter().map(|it| it.cpu));
    let memory = |costs: &[Cost]| Vec::from_iter(costs.iter().map(|it| it.memory));
    let work = "`sensors` on 10 million CSV rows of 100 keys";
    let hand_loop = ("`csv` loop", &by_hand[..]);
    table.paired(format!("{work}, CPU a row"), "ns", &cpu(&ours), hand_loop, Target::None);
    for (work, first, name, second, [for_cpu, for_memory]) in [
        (work, &ours, "DuckDB", &theirs, [Target::AtMost(0.5), Target::AtMost(0.1)]),
        (work, &ours, "1 million rows", &with_fewer_rows, [Target::Flat; 2]),
        ("The same of 1,000 keys", &with_more_keys, "100 keys", &ours, [Target::Flat; 2]),
    ] {
        table.paired(
            format!("{work}, CPU a row"),
            "ns",
            &cpu(first),
            (name, &cpu(second)),
            for_cpu,
        );
        let (work, second) = (format!("{work}, peak memory"), memory(second));
        table.paired(work, "MiB", &memory(first), (name, &second), for_memory);
    }
}
