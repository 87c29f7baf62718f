//! What the samples say, before any estimate.

use std::collections::BTreeMap;
use std::time::Duration;

use rhea_core::config::Config;
use rhea_core::strategy::{Basis, Distances, Sample};

/// The samples, by the machines' positions in the configuration.
pub(super) struct Survey<'a> {
    config: &'a Config,
    pub names: Vec<&'a str>,
    /// The least time of each probed pair, since queues only ever add delay. `None` if every
    /// probe of the pair was lost.
    pub pairs: BTreeMap<(usize, usize), Option<Duration>>,
    /// Whether each machine took part in a probe that was answered.
    pub heard: Vec<bool>,
}

impl<'a> Survey<'a> {
    pub fn new(config: &'a Config, samples: &[Sample]) -> Self {
        let names: Vec<&str> = config.machines.keys().map(String::as_str).collect();
        let position = |name: &str| names.binary_search(&name).ok();
        let mut pairs = BTreeMap::new();
        let mut heard = vec![false; names.len()];
        for Sample { probe, rtt, .. } in samples {
            let (Some(a), Some(b)) = (position(&probe.from), position(&probe.to)) else { continue };
            if a == b {
                continue;
            }
            let least: &mut Option<Duration> = pairs.entry((a.min(b), a.max(b))).or_default();
            if let Some(rtt) = *rtt {
                *least = Some(least.map_or(rtt, |least| least.min(rtt)));
                (heard[a], heard[b]) = (true, true);
            }
        }
        Self { config, names, pairs, heard }
    }

    /// The configured times, replaced by the measured ones.
    pub fn distances(&self) -> Distances {
        let mut distances = Distances::configured(self.config);
        for (&(a, b), rtt) in &self.pairs {
            if let Some(rtt) = *rtt {
                distances.set(self.names[a], self.names[b], rtt, Basis::Measured);
            }
            for end in [a, b] {
                // The coordinator is here to plan, even if nobody answers it.
                if !self.heard[end] && self.names[end] != self.config.coordinator {
                    distances.set_unreachable(self.names[end]);
                }
            }
        }
        distances
    }
}
