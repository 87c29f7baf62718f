//! A robot that leads a patient: it speeds up while their beacon is near, slows when it is far, and
//! stops when it is lost.

mod demo;
pub(crate) mod guide;

use std::process::ExitCode;

use clap::Parser;
use rhea::Endpoint;
use rhea::prelude::*;

use self::guide::Rules;

/// Leads a patient at their pace. Beacons are read on the machine with the skill `beacons`, and the
/// robot is commanded on the one with `base`. Without --ble, it simulates a walk.
#[derive(Parser)]
#[command(name = "hospital_guide")]
#[command(mut_arg("config", |flag| flag.requires("ble")))]
#[command(mut_arg("machine", |flag| flag.requires("ble")))]
#[command(mut_arg("report", |flag| flag.requires("ble")))]
struct Options {
    /// Readings such as {"beacon":"e78f","rssi":-61}, as from mqtt://127.0.0.1:1883/ble
    #[arg(long, value_name = "ENDPOINT")]
    ble: Option<Endpoint>,
    /// Where each geometry_msgs/Twist goes, such as ros2:/cmd_vel
    #[arg(long, value_name = "ENDPOINT", default_value = "-", requires = "ble")]
    cmd: Endpoint,
    /// Read a file of readings at this pace
    #[arg(long, value_name = "ROWS_PER_SECOND", requires = "ble")]
    rate: Option<f64>,
    #[command(flatten)]
    rules: Rules,
    #[command(flatten)]
    rhea: rhea::Args,
}

pub(crate) fn main() -> ExitCode {
    let Options { ble, cmd, rate, rules, rhea } = Options::parse();
    let overwrite = ble.as_ref().and_then(|ble| cmd.check_is_not(ble).err());
    if let Some(fault) = rules.fault().or(overwrite.map(|error| error.to_string())) {
        eprintln!("error: {fault}");
        return ExitCode::from(2);
    }
    let sightings = match (ble, rate) {
        (Some(ble), None) => ble.read().into(),
        (Some(ble), Some(rate)) => files::Reader::new(&ble).rate(rate).rows().into(),
        (None, _) if rhea.explain.is_some() => Stream::channel(1).1,
        (None, _) => return demo::main(&rules),
    };
    guide::flow(&sightings, &rules, cmd.write()).args(rhea).main()
}
