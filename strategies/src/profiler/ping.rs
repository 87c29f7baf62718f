//! The `ping` profiler.

use rhea_core::config::Config;
use rhea_core::strategy::{Distances, Probe, Profiler, Sample};

use super::Vivaldi;
use super::survey::Survey;

/// Up to this many machines, sampling would save few probes.
pub(super) const FEW_MACHINES: usize = 32;

/// Measures every pair of up to 32 machines. Past that it works as [`Vivaldi`] does.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Ping;

impl Profiler for Ping {
    fn probes(&self, config: &Config) -> Vec<Probe> {
        if config.machines.len() > FEW_MACHINES {
            return Vivaldi::default().probes(config);
        }
        let names = || config.machines.keys();
        names()
            .enumerate()
            .flat_map(|(i, from)| names().skip(i + 1).map(move |to| Probe::new(from, to)))
            .collect()
    }

    fn distances(&self, config: &Config, samples: &[Sample]) -> Distances {
        if config.machines.len() > FEW_MACHINES {
            return Vivaldi::default().distances(config, samples);
        }
        Survey::new(config, samples).distances()
    }
}
