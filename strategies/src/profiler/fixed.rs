//! The `static` profiler.

use rhea_core::config::Config;
use rhea_core::strategy::{Distances, Probe, Profiler, Sample};

/// Measures nothing and believes the `[[rtt]]` tables, so that every run gets the same plan.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Static;

impl Profiler for Static {
    fn probes(&self, _: &Config) -> Vec<Probe> {
        Vec::new()
    }

    fn distances(&self, config: &Config, _: &[Sample]) -> Distances {
        Distances::configured(config)
    }
}
