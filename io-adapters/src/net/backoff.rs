//! How long to wait before connecting again.

use std::time::Duration;

/// Waits that double up to a cap, spread out so that a fleet does not redial in step.
#[derive(Debug, Default)]
pub struct Backoff {
    last: Duration,
}

impl Backoff {
    /// The first wait.
    pub const SHORTEST: Duration = Duration::from_millis(50);
    /// The cap.
    pub const LONGEST: Duration = Duration::from_secs(2);
    /// A connection that ends sooner than this counts as one more failure.
    const STEADY: Duration = Duration::from_secs(5);

    /// The wait after an attempt that was connected for `uptime`, which is zero if it failed.
    pub fn after(&mut self, uptime: Duration) -> Duration {
        let doubled = if uptime < Self::STEADY { self.last * 2 } else { Duration::ZERO };
        self.last = doubled.clamp(Self::SHORTEST, Self::LONGEST);
        self.last.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_steady_connection_shortens_the_wait() {
        let mut backoff = Backoff::default();
        let waits: Vec<_> = (0..20).map(|_| backoff.after(Duration::from_millis(10))).collect();
        assert!(waits[0] <= Backoff::SHORTEST);
        assert!((Backoff::LONGEST / 2..=Backoff::LONGEST).contains(&waits[19]));
        assert!(backoff.after(Backoff::STEADY) <= Backoff::SHORTEST);
    }
}
