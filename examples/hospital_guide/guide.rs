//! From a beacon's signal to a robot's speed.

use std::time::Duration;

use rhea::Moment;
use rhea::adapter::Sink;
use rhea::msgs::geometry_msgs::{Twist, Vector3};
use rhea::operator::{Operator, Output};
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

/// Used where there is no `rhea.toml`.
pub const TWO_MACHINES: &str = r#"
coordinator = "station"
machines.station.skills = ["beacons"]
machines.robot.skills = ["base"]
"#;

/// The weight of a new reading. Indoors, one in a few is 10 dB off.
const SMOOTHING: f64 = 0.25;
/// Between commands. A base's own watchdog expects a steady stream of them.
const PERIOD: Duration = Duration::from_millis(100);
/// In m/s², up and down. Only a halt is quicker.
const ACCELERATION: f64 = 0.4;

/// A receiver has heard a beacon.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sighting {
    pub beacon: String,
    pub receiver: Option<String>,
    /// The signal's strength in dBm.
    pub rssi: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Patient {
    Near,
    Far,
    Lost,
}

#[derive(Clone, Debug, clap::Parser)]
#[command(about = None, long_about = None)]
pub struct Rules {
    /// The patient's beacon [default: the first that is heard]
    #[arg(long, value_name = "ID")]
    pub beacon: Option<String>,
    /// The robot's receiver, where readings of several come in
    #[arg(long, value_name = "ID")]
    pub receiver: Option<String>,
    /// The patient is near once the smoothed signal is above this
    #[arg(long, value_name = "DBM", default_value_t = -67.0, allow_hyphen_values = true)]
    near: f64,
    /// And stays so until it is below this
    #[arg(long, value_name = "DBM", default_value_t = -71.0, allow_hyphen_values = true)]
    far: f64,
    /// The speed while the patient is near
    #[arg(long, value_name = "M/S", default_value_t = 0.8)]
    max_speed: f64,
    /// The speed while the patient is far
    #[arg(long, value_name = "M/S", default_value_t = 0.1)]
    min_speed: f64,
    /// Stop when the beacon or the link has been silent for this long
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    lost_after: Duration,
}

impl Rules {
    pub fn fault(&self) -> Option<String> {
        let Self { near, far, max_speed, min_speed, .. } = *self;
        if !(f64::MIN..near).contains(&far) {
            return Some(format!("--far is {far}\nhelp: give a number below --near, {near}"));
        }
        (!max_speed.is_finite() || !(0.0..=max_speed).contains(&min_speed)).then(|| {
            format!(
                "the speed cannot run from {min_speed} to {max_speed}\n\
                 help: give a --min-speed from 0 up to a finite --max-speed"
            )
        })
    }

    fn accepts(&self, sighting: &Sighting) -> bool {
        // Receivers report a failed measurement as 0 or more.
        (-127.0..0.0).contains(&sighting.rssi)
            && self.beacon.as_ref().is_none_or(|beacon| *beacon == sighting.beacon)
            && (self.receiver.is_none() || self.receiver == sighting.receiver)
    }
}

pub fn flow(sightings: &Stream<Sighting>, rules: &Rules, base: impl Sink<Twist>) -> Flow {
    let commands = commands(&patient(&sightings.name("ble").needs("beacons"), rules), rules);
    let driven = commands.sink(base.on_stop(Twist::default())).name("cmd").needs("base");
    Flow::new("hospital_guide", [driven]).default_config(TWO_MACHINES)
}

/// Where the patient is, at each reading of their beacon and when those stop.
pub fn patient(sightings: &Stream<Sighting>, rules: &Rules) -> Stream<Patient> {
    let (wanted, Rules { near, far, lost_after, .. }) = (rules.clone(), rules.clone());
    let heard = sightings
        .filter(move |sighting| wanted.accepts(sighting))
        .parameter("rules", format_args!("{rules:?}"))
        .scan(None, |before: Option<(String, Sighting)>, now| {
            Some((before.map_or_else(|| now.beacon.clone(), |(first, _)| first), now))
        })
        .filter_map(|pair| pair.filter(|(first, now)| *first == now.beacon))
        .scan(None, |mean: Option<f64>, (_, Sighting { rssi, .. })| {
            Some(mean.map_or(rssi, |mean| mean + SMOOTHING * (rssi - mean)))
        })
        .name("smooth")
        .scan(Patient::Far, move |before, mean| match mean {
            Some(rssi) if rssi > near => Patient::Near,
            Some(rssi) if rssi < far => Patient::Far,
            _ => before,
        })
        .name("hysteresis");
    // A link that comes back delivers its newest item, which must not be a `Near` of long ago.
    let lost = heard.on_silence(lost_after).needs("beacons").map(|()| Patient::Lost);
    heard.merge(lost).name("patient").needs("beacons").delivery(Delivery::Latest)
}

/// A command each [`PERIOD`]. It runs on the robot, so that it can stop it with the link down.
pub fn commands(patient: &Stream<Patient>, rules: &Rules) -> Stream<Twist> {
    let drive = Drive { rules: rules.clone(), told: None, speed: 0.0, next: Moment::START };
    patient.apply(drive).name("drive").needs("base").delivery(Delivery::Latest)
}

#[derive(Clone)]
struct Drive {
    rules: Rules,
    /// The last word of the patient, and when it came.
    told: Option<(Patient, Moment)>,
    speed: f64,
    next: Moment,
}

impl Operator<Patient> for Drive {
    type Out = Twist;

    fn on_item(&mut self, patient: Patient, out: &mut Output<'_, Twist>) -> rhea::Result<()> {
        self.told = Some((patient, out.now()));
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        Some(self.next)
    }

    fn on_deadline(&mut self, out: &mut Output<'_, Twist>) -> rhea::Result<()> {
        let Rules { max_speed, min_speed, lost_after, .. } = self.rules;
        let step = ACCELERATION * PERIOD.as_secs_f64();
        let towards = |wanted: f64| wanted.clamp(self.speed - step, self.speed + step);
        self.speed = match self.told.filter(|(_, at)| out.now().since(*at) < lost_after) {
            Some((Patient::Near, _)) => towards(max_speed),
            Some((Patient::Far, _)) => towards(min_speed),
            Some((Patient::Lost, _)) | None => 0.0,
        };
        self.next = out.now() + PERIOD;
        let linear = Vector3 { x: self.speed, ..Vector3::default() };
        out.push(Twist { linear, ..Twist::default() });
        Ok(())
    }
}
