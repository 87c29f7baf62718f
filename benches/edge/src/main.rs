//! Tells when a sensor becomes too hot, and when it has cooled, as `node-red/flows.json` does.

use std::process::ExitCode;

use rhea::mqtt::{Message, Subscription};
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    celsius: f64,
}

fn main() -> ExitCode {
    let changes = Subscription::new("plant/+/temperature")
        .messages::<Reading>()
        .filter(|it| (-40.0..=150.0).contains(&it.payload.celsius))
        .key_by(|it: &Message<Reading>| it.level(1).unwrap_or_default().to_owned())
        .map(|it| it.payload.celsius > 90.0)
        .distinct_until_changed()
        .pairs();
    let alarms = mqtt::publish_each("alarms/{}", |(sensor, _): &(String, bool)| [sensor.clone()]);
    Flow::new("alarms", [changes.sink(alarms.body(|(_, is_hot)| *is_hot))]).main()
}
