//! Measures several ways of doing one job, in turns, so that a noisy spell hits them all.

use std::cell::OnceCell;
use std::fmt;
use std::hint::black_box;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub const ROUNDS: usize = 7;
/// For jobs that take seconds.
pub const LONG_ROUNDS: usize = 3;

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

impl Comparison {
    /// From the costs of two jobs in each round.
    pub fn of(first: &[f64], second: &[f64]) -> Self {
        Self {
            first: Spread::of(first.iter().copied()).median(),
            second: Spread::of(second.iter().copied()).median(),
            ratio: Spread::of(first.iter().zip(second).map(|(first, second)| first / second)),
        }
    }
}

pub fn nanos_each(cpu: Duration, events: u64) -> f64 {
    cpu.as_nanos() as f64 / events as f64
}

/// The CPU nanoseconds for each of the `events` that `job` handles, and what it returns.
pub fn cost<R>(events: u64, job: impl FnOnce() -> R) -> (f64, R) {
    let before = cpu_time();
    let result = black_box(job());
    (nanos_each(cpu_time() - before, events), result)
}

/// By job, the figure that it returned in each round.
pub fn in_turns<const N: usize>(rounds: usize, jobs: [&dyn Fn() -> f64; N]) -> [Vec<f64>; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| jobs.map(|job| job())).collect();
    std::array::from_fn(|job| rounds.iter().map(|round| round[job]).collect())
}

/// By job, its [`cost`] in each round. Every run must return the same checksum.
pub fn race<const N: usize>(events: u64, jobs: [&dyn Fn() -> u64; N]) -> [Vec<f64>; N] {
    let expected = OnceCell::new();
    let checked = |job: &dyn Fn() -> u64| {
        let (cost, checksum) = cost(events, job);
        assert_eq!(checksum, *expected.get_or_init(|| checksum), "they did not do the same work");
        cost
    };
    let jobs = jobs.map(|job| move || checked(job));
    in_turns(ROUNDS, jobs.each_ref().map(|job| job as _))
}

/// The costs of `job` over ten times `events`, and over `events`.
pub fn tenfold<R>(events: u64, job: impl Fn(u64) -> R) -> [Vec<f64>; 2] {
    let over = |events| cost(events, || job(events)).0;
    in_turns(LONG_ROUNDS, [&|| over(10 * events), &|| over(events)])
}

/// Times `first` and `second`, which each handle `events` events.
pub fn compare(events: u64, first: impl Fn(), second: impl Fn()) -> Comparison {
    let [first, second] =
        in_turns(ROUNDS, [&|| cost(events, &first).0, &|| cost(events, &second).0]);
    Comparison::of(&first, &second)
}

/// The same for two jobs that must return equal checksums, in every round.
pub fn compare_equal(events: u64, first: impl Fn() -> u64, second: impl Fn() -> u64) -> Comparison {
    let [first, second] = race(events, [&first, &second]);
    Comparison::of(&first, &second)
}
