//! Learning that a broker hangs up on large packets, which MQTT 3.1.1 has no way to say.

use std::time::{Duration, Instant};

/// No broker refuses packets this small.
const SURELY_ALLOWED: usize = 1024;
/// A hang-up this soon after a packet may be that packet's doing.
const SOON: Duration = Duration::from_secs(2);
/// How many connections in a row must end that way.
const STRIKES: u32 = 3;
/// How long such packets are then held back.
const PAUSE: Duration = Duration::from_secs(15);

/// Holds back the packets that keep ending the connection, so that smaller ones still pass.
#[derive(Debug, Default)]
pub(super) struct SizeLimit {
    /// The largest packet of this connection, and when that size was first sent.
    largest: Option<(usize, Instant)>,
    strikes: u32,
    /// The size that is held back, and until when.
    refused: Option<(usize, Instant)>,
}

impl SizeLimit {
    /// Whether a packet of `bytes` may be sent.
    pub fn admit(&mut self, now: Instant, bytes: usize) -> bool {
        if self.refused.is_some_and(|(size, until)| bytes >= size && now < until) {
            return false;
        }
        if bytes > self.largest.map_or(SURELY_ALLOWED, |(size, _)| size) {
            self.largest = Some((bytes, now));
        }
        true
    }

    /// Returns the size that is held back from now on, if a packet's size is to blame.
    pub fn connection_ended(&mut self, now: Instant, hung_up: bool) -> Option<usize> {
        let suspect = self.largest.take().filter(|(_, sent)| hung_up && now < *sent + SOON);
        self.strikes = if suspect.is_some() { self.strikes + 1 } else { 0 };
        let (size, _) = suspect.filter(|_| self.strikes >= STRIKES)?;
        self.refused = Some((size, now + PAUSE));
        Some(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_hang_ups_hold_back_that_size_for_a_while() {
        let (mut limit, now) = (SizeLimit::default(), Instant::now());
        for verdict in [None, None, Some(5000)] {
            assert!(limit.admit(now, 5000));
            assert_eq!(limit.connection_ended(now, true), verdict);
        }
        assert!(!limit.admit(now, 5000));
        assert!(limit.admit(now, 4000));
        assert!(limit.admit(now + PAUSE, 5000));
    }

    #[test]
    fn timeouts_and_late_hang_ups_blame_no_packet() {
        let (mut limit, now) = (SizeLimit::default(), Instant::now());
        for (end, hung_up) in [[(now, false); 4], [(now + SOON, true); 4]].concat() {
            assert!(limit.admit(now, 5000));
            assert_eq!(limit.connection_ended(end, hung_up), None);
        }
    }
}
