//! An edge machine built with `mqtt` alone, beside Node-RED running the same flow.

mod node_red;
mod plant;

use std::process::Command;

use self::node_red::NodeRed;
use self::plant::{Cost, Load, play};
use crate::fetch;
use crate::measure::LONG_ROUNDS;
use crate::table::{Table, Target};
use crate::transport::Mosquitto;

const SMALL: Load = Load { messages: 5_000, sensors: 100 };
const LARGE: Load = Load { messages: 50_000, sensors: 1_000 };

pub fn run(table: &mut Table) {
    if let Err(error) = compare(table) {
        eprintln!("skipped edge: {error}");
    }
}

fn compare(table: &mut Table) -> Result<(), String> {
    let broker = Mosquitto::start().map_err(|error| format!("cannot start mosquitto: {error}"))?;
    let mut node_red = NodeRed::fetch()?.command(broker.port);
    let program = fetch::edge_program("alarms", "mqtt", "small")?;
    let bytes = program.metadata().map_err(|error| error.to_string())?.len();
    let mut rhea = Command::new(&program);
    rhea.env("RHEA__MQTT__BROKER", format!("mqtt://127.0.0.1:{}", broker.port));
    rhea.current_dir(program.parent().expect("it is in a directory"));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("tokio starts");
    let cost = |program: &mut Command, load| runtime.block_on(play(program, broker.port, load));
    // Neither is timed with its files still on the disk.
    for program in [&mut rhea, &mut node_red] {
        cost(program, Load { messages: 1, sensors: 1 });
    }
    let round = |_| [SMALL, LARGE].map(|load| (cost(&mut rhea, load), cost(&mut node_red, load)));
    let rounds = Vec::from_iter((0..LONG_ROUNDS).map(round));

    let work = "An edge machine with `mqtt` alone";
    table.row(
        format!("{work}, stripped"),
        format!("{:.1} MB", bytes as f64 / 1e6),
        "",
        "",
        "under 8 MB",
    );
    let mut row = |work, unit, runs: &[&(Cost, Cost)], figure: fn(&Cost) -> f64, target| {
        let (ours, theirs): (Vec<_>, Vec<_>) =
            runs.iter().map(|(ours, theirs)| (figure(ours), figure(theirs))).unzip();
        table.paired(work, unit, &ours, ("Node-RED", &theirs), target);
    };
    let all = Vec::from_iter(rounds.iter().flatten());
    row(
        format!("{work}, from start to first result"),
        "ms",
        &all,
        |it| it.first_result_ms,
        Target::Under(50.0),
    );
    for (size, Load { messages, sensors }) in [SMALL, LARGE].into_iter().enumerate() {
        let runs = Vec::from_iter(rounds.iter().map(|round| &round[size]));
        let work = format!("{messages} messages of {sensors} sensors");
        row(format!("{work}, peak memory"), "MB", &runs, |it| it.peak_mb, Target::Under(20.0));
        row(
            format!("{work}, CPU a message"),
            "µs",
            &runs,
            |it| it.cpu_micros_a_message,
            Target::None,
        );
    }
    Ok(())
}
