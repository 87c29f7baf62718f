//! The mean of every machine's last samples, which every machine can read.

use std::time::Duration;

use rhea::crdt::BoundedLwwSet;
use rhea::prelude::*;
use rhea::replica::declare_dynamic;
use serde::{Deserialize, Serialize};

/// A line of the output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Average {
    pub mean: Option<f64>,
    pub members: usize,
}

/// Every machine with the skill `sensors` keeps the last of its `readings`, and writes to `output`.
pub fn flow(
    readings: &Stream<f64>,
    keep: usize,
    time_to_live: Duration,
    output: impl rhea::adapter::Sink<Average>,
) -> Flow {
    let samples = declare_dynamic("samples", BoundedLwwSet::new(keep));
    let mean = samples.fold_dynamic("mean", agg::mean(|sample: &f64| *sample), time_to_live);

    let kept = readings.on_each("sensors").write_to(&samples);
    let shown = (mean.changes().on_each("sensors"))
        .skip_while(Option::is_none)
        .map(|mean| Average {
            members: mean.as_ref().map_or(0, |it| it.members.len()),
            mean: mean.map(|it| it.value),
        })
        .distinct_until_changed()
        .sink(output);
    Flow::new("fleet_average", [kept, shown])
}
