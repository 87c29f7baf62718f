//! Measures two ways of doing one job, in turns, so that a noisy spell hits both.

use std::fmt;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 7;

/// The CPU time of all this process's threads so far.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

/// Several measurements of one figure.
pub struct Spread(Vec<f64>);

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }
}

/// The median, with the least and the greatest.
impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.median(), self.0[0], self.0[self.0.len() - 1])
    }
}

/// Median CPU nanoseconds an event, and the ratio of the first to the second in each round.
pub struct Comparison {
    pub first: f64,
    pub second: f64,
    pub ratio: Spread,
}

/// Times `first` and `second`, which each handle `events` events.
pub fn compare(events: u64, first: impl Fn(), second: impl Fn()) -> Comparison {
    let cost = |job: &dyn Fn()| {
        let before = cpu_time();
        job();
        (cpu_time() - before).as_nanos() as f64 / events as f64
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (cost(&first), cost(&second))).collect();
    Comparison {
        first: Spread::of(rounds.iter().map(|round| round.0)).median(),
        second: Spread::of(rounds.iter().map(|round| round.1)).median(),
        ratio: Spread::of(rounds.iter().map(|round| round.0 / round.1)),
    }
}

/// The same for two jobs that must return equal checksums, in every round.
pub fn compare_equal(events: u64, first: impl Fn() -> u64, second: impl Fn() -> u64) -> Comparison {
    let expected = second();
    let check = |checksum| assert_eq!(checksum, expected, "the two did not do the same work");
    compare(events, || check(first()), || check(second()))
}
