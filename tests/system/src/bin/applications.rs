//! Most of the examples in one program, to be linked once. Its first word, `argv[0]`, picks one.
#![allow(clippy::duplicate_mod, reason = "two of the examples share a module")]

#[path = "manual/cargo.rs"]
mod cargo;
#[path = "commanded/flows.rs"]
mod commanded;
#[path = "../../../../examples/control_panel/main.rs"]
mod control_panel;
#[path = "../../../../examples/fleet_average/main.rs"]
mod fleet_average;
#[path = "../../../../examples/frames/main.rs"]
mod frames;
#[path = "../../../../examples/gestures/main.rs"]
mod gestures;
#[path = "../../../../examples/hospital_guide/main.rs"]
mod hospital_guide;
#[path = "../kept.rs"]
mod kept;
#[path = "../../../../examples/surveillance/main.rs"]
mod surveillance;

use std::process::ExitCode;

use clap::Parser;
use hospital_guide::guide::{self, Rules, Sighting};
use rhea::Endpoint;

fn main() -> ExitCode {
    // A deployed program cannot choose its first word.
    if let Ok(flow) = std::env::var("TEST_FLOW") {
        return commanded::main(&flow);
    }
    let path = std::env::args().next().unwrap_or_default();
    match path.rsplit('/').next() {
        Some("cargo") => cargo::main(),
        Some("template") => commanded::main("template"),
        Some("motors") => motors(),
        Some("control_panel") => control_panel::main(),
        Some("fleet_average") => fleet_average::main(),
        Some("frames") => frames::main(),
        Some("gestures") => gestures::main(),
        Some("hospital_guide") => hospital_guide::main(),
        Some("watched") => rhea_system_tests::watched::main(),
        Some("surveillance") => surveillance::main(),
        Some("counter") => kept::counter(),
        Some("megabytes") => kept::megabytes(),
        Some("faulty_guide") => faulty_guide(),
        other => panic!("there is no application {other:?}"),
    }
}

/// Prints the name of each robot that joins.
fn motors() -> ExitCode {
    let names = rhea::Stream::machine_name().on_each("robot").gather();
    let printed = names.sink(rhea::files::jsonl("-"));
    rhea::Flow::new("motors", [printed]).args(rhea::Args::from_command_line()).main()
}

/// The guide's flow, behind a closure that panics at the beacon `fault`.
fn faulty_guide() -> ExitCode {
    #[derive(Parser)]
    struct Options {
        #[arg(long)]
        ble: Endpoint,
        #[arg(long)]
        cmd: Endpoint,
        #[command(flatten)]
        rules: Rules,
        #[command(flatten)]
        rhea: rhea::Args,
    }
    let Options { ble, cmd, rules, rhea } = Options::parse();
    let sightings = ble.read::<Sighting>().needs("beacons");
    let sightings = sightings.inspect(|it| assert!(it.beacon != "fault", "a bug in the guide"));
    guide::flow(&sightings, &rules, cmd.write()).args(rhea).main()
}
