//! With no input: the real flow on two simulated machines, leading a simulated patient.

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

use rhea::msgs::geometry_msgs::Twist;
use rhea::prelude::*;
use rhea::simulation::{Conditions, Recorder, Simulation};

use super::guide::{Rules, Sighting, TWO_MACHINES, flow};

pub fn main(rules: &Rules) -> ExitCode {
    walk(rules).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Prints a line for each simulated second.
fn walk(rules: &Rules) -> Result<(), Box<dyn Error>> {
    let ((receiver, sightings), base) = (Stream::channel(16), Recorder::<Twist>::new());
    let flow = flow(&sightings, rules, base.clone()).config(rhea::config::parse(TWO_MACHINES)?);
    let mut fleet = Simulation::new(1);
    fleet.set_conditions(Conditions::default().delay(millis(20)).loss(0.02));
    fleet.start("station", &flow)?;
    fleet.start("robot", &flow)?;

    let (mut gap, mut noise) = (1.0, fastrand::Rng::with_seed(1));
    for second in 0..80 {
        let scene = match second {
            10..25 => "the patient rests",
            45..52 => "the beacon is off",
            60..67 => "the link is down",
            _ => "the patient follows",
        };
        match scene {
            "the link is down" => fleet.partition("station", "robot"),
            _ => fleet.repair("station", "robot"),
        }
        let (stride, mut speed) = (if scene == "the patient rests" { 0.0 } else { 0.9 }, 0.0);
        for _ in 0..4 {
            if scene != "the beacon is off" {
                receiver.send_or_drop(Sighting {
                    beacon: rules.beacon.clone().unwrap_or("patient".into()),
                    receiver: rules.receiver.clone(),
                    rssi: -59.0 - 20.0 * f64::log10(gap) + 8.0 * (noise.f64() - 0.5),
                })?;
            }
            fleet.run_for(millis(250));
            speed = base.items().last().map_or(0.0, |command| command.linear.x);
            gap = f64::max(1.0, gap + (speed - stride) / 4.0);
        }
        let line =
            format!(r#"{{"t":{second},"gap":{gap:.1},"speed":{speed:.2},"scene":"{scene}"}}"#);
        if writeln!(std::io::stdout(), "{line}").is_err() {
            break;
        }
    }
    Ok(())
}
