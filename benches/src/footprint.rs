//! What the `sensors` flow takes besides speed: memory as its input grows, and CPU while idle.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rhea::files::{Columns, Reader, Reading};
use rhea::prelude::*;
use rhea::{Args, config};

use crate::measure::{Spread, cpu_time};
use crate::passes::TWO_MACHINES;
use crate::statistics::statistics;
use crate::table::Table;
use crate::transport::free_port;

const SENSORS: u64 = 100;

fn sensors(readings: &Stream<Reading>, output: &Path, config: &str) -> Flow {
    let (readings, window) = (readings.name("input").needs("sensors"), minutes(10));
    let results = statistics(
        &readings,
        Window::tumbling(window),
        Duration::ZERO,
        window,
        f64::MIN..=f64::MAX,
    );
    let config = config::parse(config).expect("the configuration is valid");
    Flow::new("sensors", [results.sink(files::jsonl(output)).needs("store")]).config(config)
}

/// Runs the flow on `input`, and prints the rows read, peak resident KiB and CPU seconds.
pub fn print_peak_memory(input: &Path) {
    let readings = Reader::csv(input).readings(Columns::new("time", "value").key("sensor"));
    let flow = sensors(&readings, &input.with_extension("jsonl"), TWO_MACHINES);
    let rows = flow.run().expect("the flow succeeds").node("input").expect("it is named").items_out;
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    println!("{rows} {} {}", peak.expect("Linux reports it").trim(), cpu_time().as_secs_f64());
}

fn write_rows(path: &Path, rows: u64) -> std::io::Result<()> {
    let (mut file, mut noise) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1));
    writeln!(file, "time,sensor,value")?;
    for row in 0..rows {
        let time = Timestamp::from_secs(1_700_000_000) + secs(row / SENSORS);
        writeln!(file, "{time},s{},{:.2}", row % SENSORS, noise.f64() * 40.0)?;
    }
    file.flush()
}

pub fn memory(table: &mut Table) {
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let [small, large] = [1_000_000, 10_000_000].map(|rows| {
        let input = directory.path().join(format!("{rows}.csv"));
        write_rows(&input, rows).expect("the input can be written");
        move || {
            let mut command = Command::new(std::env::current_exe().expect("it has a path"));
            let printed = command.arg("--peak-memory-of").arg(&input).output().expect("it starts");
            let printed = String::from_utf8_lossy(&printed.stdout);
            let figures: Vec<f64> = printed.split_whitespace().flat_map(str::parse).collect();
            assert_eq!(figures.first(), Some(&(rows as f64)), "not every row was read");
            (figures[1] / 1024.0, figures[2] * 1e9 / rows as f64)
        }
    });
    let rounds: Vec<_> = (0..3).map(|_| (large(), small())).collect();
    let mut row = |work, unit, figure: fn((f64, f64)) -> f64, target| {
        let large = Spread::of(rounds.iter().map(|round| figure(round.0))).median();
        let small = Spread::of(rounds.iter().map(|round| figure(round.1))).median();
        let ratio = Spread::of(rounds.iter().map(|round| figure(round.0) / figure(round.1)));
        table.row(
            work,
            format!("{large:.1} {unit}"),
            format!("1 million: {small:.1} {unit}"),
            ratio,
            target,
        );
    };
    row("`sensors` on 10 million CSV rows, peak memory", "MiB", |it| it.0, "at most 1.1");
    row("`sensors` on 10 million CSV rows, CPU a row", "ns", |it| it.1, "about 1");
}

pub fn idle(table: &mut Table) {
    const SETTLE: Duration = secs(2);
    const WATCH: Duration = secs(5);
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let runtime = tokio::runtime::Runtime::new().expect("tokio starts");
    for (distribution, machines) in
        [("local", &[None][..]), ("zenoh", &[Some("server"), Some("edge")])]
    {
        let config = format!(
            "{TWO_MACHINES}\nmachines.server.address = '127.0.0.1:{}'\nstrategies.distribution = '{distribution}'",
            free_port()
        );
        let flow = sensors(&Stream::never(), &directory.path().join("none.jsonl"), &config);
        let start = |machine: &Option<&str>| {
            let mut args = Args::default();
            args.machine = machine.map(String::from);
            runtime.block_on(flow.clone().args(args).start()).expect("the machine starts")
        };
        let running: Vec<_> = machines.iter().map(start).collect();
        std::thread::sleep(SETTLE);
        assert!(running.iter().all(|machine| machine.status().epoch == 1), "it has no plan");
        let before = cpu_time();
        std::thread::sleep(WATCH);
        let share = (cpu_time() - before).as_secs_f64() / WATCH.as_secs_f64();
        let work = format!("`sensors` with a silent source, both machines over `{distribution}`");
        table.row(work, format!("{:.3}% of a core", share * 100.0), "", "", "about 0");
        for machine in running.into_iter().rev() {
            machine.stop();
            runtime.block_on(machine.wait()).expect("the machine stops cleanly");
        }
    }
}
