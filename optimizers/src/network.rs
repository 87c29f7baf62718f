//! The price of a byte a second between each two machines.

use std::time::Duration;

use rhea_core::config::Config;
use rhea_core::strategy::Distances;

/// Assumed between all machines when no time at all is known.
const UNKNOWN_RTT: Duration = Duration::from_millis(1);
/// Even a link on loopback costs its encoding.
const LEAST_RTT: Duration = Duration::from_micros(10);

/// The machines in order of name, with the weighted round-trip times between them.
pub(crate) struct Network {
    pub names: Vec<String>,
    /// In milliseconds, times the weight of a metered link.
    pub distance: Vec<Vec<f64>>,
}

impl Network {
    pub fn new(config: &Config, distances: &Distances) -> Self {
        let machines: Vec<_> = config.machines.iter().collect();
        // Not knowing a time must not make a machine look near.
        let unknown = distances.iter().map(|known| known.2).max().unwrap_or(UNKNOWN_RTT);
        let known = |a: usize, b: usize| distances.get(machines[a].0, machines[b].0).map(|d| d.0);
        let weight = |machine: usize| machines[machine].1.metered;
        let price = |a: usize, b: usize, rtt: Duration| {
            let weight = weight(a).into_iter().chain(weight(b)).reduce(f64::max).unwrap_or(1.0);
            rtt.max(LEAST_RTT).as_secs_f64() * 1e3 * weight
        };
        let hop = |a: usize, b: usize| price(a, b, known(a, b).unwrap_or(unknown));
        // Two machines that both dial out talk through the first one that listens.
        let dials = matches!(config.strategies.distribution.as_str(), "quic" | "zenoh");
        let relay = (machines.iter()).position(|(name, machine)| {
            dials && machine.address.is_some() && distances.is_reachable(name)
        });
        let between = |a: usize, b: usize| match relay {
            _ if a == b => 0.0,
            Some(relay) if machines[a].1.address.is_none() && machines[b].1.address.is_none() => {
                (hop(a, relay) + hop(relay, b)).max(known(a, b).map_or(0.0, |rtt| price(a, b, rtt)))
            }
            _ => hop(a, b),
        };
        let all = 0..machines.len();
        Self {
            distance: all.clone().map(|a| all.clone().map(|b| between(a, b)).collect()).collect(),
            names: config.machines.keys().cloned().collect(),
        }
    }

    /// The position of a configured machine.
    pub fn position(&self, name: &str) -> usize {
        let found = self.names.binary_search_by(|own| own.as_str().cmp(name));
        found.expect("assignments are checked against the configuration")
    }

    pub fn between(&self, a: &str, b: &str) -> f64 {
        self.distance[self.position(a)][self.position(b)]
    }
}
