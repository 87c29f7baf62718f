//! The `vivaldi` profiler.

use std::collections::BTreeSet;
use std::time::Duration;

use rhea_core::config::Config;
use rhea_core::strategy::{Basis, Distances, Probe, Profiler, Sample};

use super::coordinates::Coordinates;
use super::survey::Survey;

/// Measures a few pairs for each machine, and estimates the others from Vivaldi coordinates
/// (Dabek, Cox, Kaashoek and Morris, 2004). Probes grow with the fleet, not with its square.
#[derive(Clone, Copy, Debug)]
pub struct Vivaldi {
    peers: usize,
}

impl Vivaldi {
    /// Has each machine probe `peers` others as well as the coordinator. The default is 16.
    pub fn with_peers(peers: usize) -> Self {
        Self { peers }
    }
}

impl Default for Vivaldi {
    fn default() -> Self {
        Self::with_peers(16)
    }
}

impl Profiler for Vivaldi {
    fn probes(&self, config: &Config) -> Vec<Probe> {
        let names: Vec<&String> = config.machines.keys().collect();
        let coordinator = names.iter().position(|name| **name == config.coordinator);
        let mut random = fastrand::Rng::with_seed(0);
        let mut pairs = BTreeSet::new();
        let mut probes = Vec::new();
        for from in 0..names.len() {
            let others = (0..names.len()).filter(|&to| to != from);
            let peers = random.choose_multiple(others, self.peers.min(names.len()));
            // The coordinator is the one peer known to be up, so it tells who else is.
            for to in coordinator.into_iter().chain(peers) {
                if from != to && pairs.insert((from.min(to), from.max(to))) {
                    probes.push(Probe::new(names[from], names[to]));
                }
            }
        }
        probes
    }

    fn distances(&self, config: &Config, samples: &[Sample]) -> Distances {
        let survey = Survey::new(config, samples);
        let springs: Vec<_> = (survey.pairs.iter())
            .filter_map(|(&(a, b), rtt)| Some((a, b, rtt.as_ref()?.as_secs_f64())))
            .collect();
        let coordinates = Coordinates::fit(survey.names.len(), springs);
        let mut distances = survey.distances();
        let heard = || (0..survey.names.len()).filter(|&machine| survey.heard[machine]);
        for (a, b) in heard().flat_map(|a| heard().filter(move |&b| a < b).map(move |b| (a, b))) {
            let (from, to) = (survey.names[a], survey.names[b]);
            if distances.get(from, to).is_none()
                && let Ok(rtt) = Duration::try_from_secs_f64(coordinates.rtt(a, b))
            {
                distances.set(from, to, rtt, Basis::Estimated);
            }
        }
        distances
    }
}
