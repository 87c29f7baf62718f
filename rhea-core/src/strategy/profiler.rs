//! How the round-trip times between machines are learnt.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Config;

/// Chooses what to measure, and turns the measurements into the table that placement reads.
///
/// A profiler does no I/O. The coordinator asks for [`probes`](Self::probes), has the machines
/// send them until a deadline, and passes every outcome to [`distances`](Self::distances).
pub trait Profiler: Send + Sync {
    /// The pairs of `config.machines` to measure.
    fn probes(&self, config: &Config) -> Vec<Probe>;

    /// The table of round-trip times. `samples` may hold several for a pair, and is empty when
    /// nothing runs, as under `--explain`.
    fn distances(&self, config: &Config, samples: &[Sample]) -> Distances;
}

/// A round trip to measure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// The machine that sends, and times the answer.
    pub from: String,
    /// The machine that answers.
    pub to: String,
}

impl Probe {
    /// A round trip from machine `from` to machine `to` and back.
    pub fn new(from: impl Into<String>, to: impl Into<String>) -> Self {
        Self { from: from.into(), to: to.into() }
    }

    /// The outcome when the answer came after `rtt`.
    pub fn answered(self, rtt: Duration) -> Sample {
        Sample { probe: self, rtt: Some(rtt) }
    }

    /// The outcome when no answer came by the deadline, whichever end was away.
    pub fn lost(self) -> Sample {
        Sample { probe: self, rtt: None }
    }
}

/// What came of one probe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// What was measured.
    pub probe: Probe,
    /// The round-trip time, or `None` if no answer came.
    pub rtt: Option<Duration>,
}

/// Where a round-trip time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// A probe between the two machines, through a relay if their frames take one.
    Measured,
    /// Inferred from probes between other pairs.
    Estimated,
    /// An `[[rtt]]` table.
    Configured,
}

/// The round-trip times that are known, the same in both directions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Distances {
    /// Keyed by the lesser name, then the greater.
    known: BTreeMap<String, BTreeMap<String, (Duration, Basis)>>,
    unreachable: BTreeSet<String>,
}

impl Distances {
    /// The times that the `[[rtt]]` tables of `config` give.
    pub fn configured(config: &Config) -> Self {
        let mut distances = Self::default();
        for rtt in &config.rtt {
            distances.set(&rtt.between[0], &rtt.between[1], rtt.time, Basis::Configured);
        }
        distances
    }

    /// Records the time between `a` and `b`, in place of any earlier one.
    pub fn set(&mut self, a: &str, b: &str, rtt: Duration, basis: Basis) {
        self.known.entry(a.min(b).into()).or_default().insert(a.max(b).into(), (rtt, basis));
    }

    /// The time between `a` and `b` and where it comes from, if it is known.
    pub fn get(&self, a: &str, b: &str) -> Option<(Duration, Basis)> {
        self.known.get(a.min(b))?.get(a.max(b)).copied()
    }

    /// Every known pair, once, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, Duration, Basis)> {
        self.known.iter().flat_map(|(a, row)| {
            row.iter().map(move |(b, &(rtt, basis))| (a.as_str(), b.as_str(), rtt, basis))
        })
    }

    /// Records that `machine` did not answer, so that it gets only the nodes that need it.
    pub fn set_unreachable(&mut self, machine: &str) {
        self.unreachable.insert(machine.into());
    }

    /// Whether `machine` may be given nodes that could also run elsewhere.
    pub fn is_reachable(&self, machine: &str) -> bool {
        !self.unreachable.contains(machine)
    }
}
