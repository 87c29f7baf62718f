//! The simulated network.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rhea_core::strategy::Frame;

/// How the path between two machines treats frames. The default is a delay of 1 ms and no fault.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Conditions {
    delay: Duration,
    jitter: Duration,
    loss: f64,
    duplication: f64,
    bytes_per_second: Option<f64>,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            delay: Duration::from_millis(1),
            jitter: Duration::ZERO,
            loss: 0.0,
            duplication: 0.0,
            bytes_per_second: None,
        }
    }
}

impl Conditions {
    /// Each frame takes this long, one way.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Each frame takes a random time up to `jitter` longer, so that frames overtake each other.
    pub fn reordering(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// This share of the frames, from 0 to 1, is lost.
    pub fn loss(self, loss: f64) -> Self {
        Self { loss, ..self }
    }

    /// This share of the frames, from 0 to 1, arrives twice.
    pub fn duplication(self, duplication: f64) -> Self {
        Self { duplication, ..self }
    }

    /// The path carries this many bytes a second each way. Frames queue for it in one line.
    pub fn bandwidth(self, bytes_per_second: u64) -> Self {
        Self { bytes_per_second: Some(bytes_per_second.max(1) as f64), ..self }
    }
}

pub(super) struct Flight {
    pub from: String,
    pub to: String,
    pub frame: Frame,
}

pub(super) struct Network {
    pub rng: fastrand::Rng,
    pub everywhere: Conditions,
    pub between: BTreeMap<[String; 2], Conditions>,
    pub partitions: BTreeSet<[String; 2]>,
    pub bytes_sent: u64,
    /// By arrival, then by departure.
    flights: BTreeMap<(Duration, u64), Flight>,
    departures: u64,
    /// When each path of limited bandwidth, from one machine to another, is free again.
    busy_until: BTreeMap<(String, String), Duration>,
}

/// The key of two machines, in either order.
pub(super) fn pair(a: &str, b: &str) -> [String; 2] {
    [a.min(b).to_owned(), a.max(b).to_owned()]
}

impl Network {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            everywhere: Conditions::default(),
            between: BTreeMap::new(),
            partitions: BTreeSet::new(),
            bytes_sent: 0,
            flights: BTreeMap::new(),
            departures: 0,
            busy_until: BTreeMap::new(),
        }
    }

    pub fn send(&mut self, now: Duration, from: &str, to: &str, frame: Frame) {
        self.bytes_sent += frame.len() as u64;
        let pair = pair(from, to);
        if self.partitions.contains(&pair) {
            return;
        }
        let conditions = *self.between.get(&pair).unwrap_or(&self.everywhere);
        let departure = conditions.bytes_per_second.map_or(now, |rate| {
            let free = self.busy_until.entry((from.to_owned(), to.to_owned())).or_default();
            *free = now.max(*free) + Duration::from_secs_f64(frame.len() as f64 / rate);
            *free
        });
        for _ in 0..1 + usize::from(self.rng.f64() < conditions.duplication) {
            if self.rng.f64() >= conditions.loss {
                let arrival =
                    departure + conditions.delay + conditions.jitter.mul_f64(self.rng.f64());
                let flight =
                    Flight { from: from.to_owned(), to: to.to_owned(), frame: frame.clone() };
                self.departures += 1;
                self.flights.insert((arrival, self.departures), flight);
            }
        }
    }

    pub fn next_arrival(&self) -> Option<Duration> {
        self.flights.keys().next().map(|(arrival, _)| *arrival)
    }

    /// A frame that has arrived by `now`. A partition takes those that were on their way too.
    pub fn receive(&mut self, now: Duration) -> Option<Flight> {
        while let Some(entry) = self.flights.first_entry().filter(|entry| entry.key().0 <= now) {
            let flight = entry.remove();
            if self.partitions.is_empty()
                || !self.partitions.contains(&pair(&flight.from, &flight.to))
            {
                return Some(flight);
            }
        }
        None
    }
}
