//! The two kinds of time: when something happened, and how long this machine has been running.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Error;

/// `n` milliseconds.
pub const fn millis(n: u64) -> Duration {
    Duration::from_millis(n)
}

/// `n` seconds.
pub const fn secs(n: u64) -> Duration {
    Duration::from_secs(n)
}

/// `n` minutes.
pub const fn minutes(n: u64) -> Duration {
    secs(n.saturating_mul(60))
}

/// `n` hours.
pub const fn hours(n: u64) -> Duration {
    minutes(n.saturating_mul(60))
}

/// The least span of time.
pub(crate) const INSTANT: Duration = Duration::from_nanos(1);

/// The step by which arrival time should advance, to notice that `span` has passed.
pub(crate) fn tick_of(span: Duration) -> Duration {
    // Whole milliseconds keep the step that it has in common with a window's from being tiny.
    millis(u64::try_from(span.as_millis() / 10).unwrap_or(u64::MAX).max(1))
}

/// A duration as people write it, such as `10m` or `1s 500ms`.
pub(crate) fn readable(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}

/// When something happened: nanoseconds from the Unix epoch, which spans the years 1678 to 2261.
///
/// Arithmetic saturates. Text formats carry it as RFC 3339, binary ones as an integer.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Before every item.
    pub const MIN: Self = Self(i64::MIN);
    /// After every item.
    pub const MAX: Self = Self(i64::MAX);
    /// The start of 1970, UTC.
    pub const EPOCH: Self = Self(0);

    /// The time `nanos` nanoseconds after the epoch.
    #[inline]
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// The time `millis` milliseconds after the epoch.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000_000))
    }

    /// The time `secs` seconds after the epoch.
    #[inline]
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000_000))
    }

    /// Nanoseconds from the epoch.
    #[inline]
    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    /// Whole milliseconds from the epoch, rounded down.
    #[inline]
    pub const fn as_millis(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    /// How long after `earlier` this is, or zero if it is not.
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(if self > earlier { self.0.abs_diff(earlier.0) } else { 0 })
    }
}

#[inline]
fn nanos_of(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(nanos_of(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;
    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(nanos_of(duration)))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self::EPOCH + after,
            Err(before) => Self::EPOCH - before.duration(),
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_nanosecond(self.0.into()).map_err(|_| fmt::Error)?.fmt(f)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let time: jiff::Timestamp = text.parse().map_err(|cause| {
            Error::new(format!("`{text}` is not a time: {cause}"))
                .help("write it as RFC 3339, such as 2024-03-01T10:00:00Z")
        })?;
        i64::try_from(time.as_nanosecond())
            .map(Self)
            .map_err(|_| Error::new(format!("`{text}` lies outside the years 1678 to 2261")))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(TimestampVisitor)
        } else {
            deserializer.deserialize_i64(TimestampVisitor)
        }
    }
}

/// Takes both forms, because serde calls the fields of a flattened or tagged type human-readable
/// whatever the format.
struct TimestampVisitor;

impl serde::de::Visitor<'_> for TimestampVisitor {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an RFC 3339 time, or nanoseconds from the Unix epoch")
    }

    fn visit_i64<E>(self, nanos: i64) -> Result<Timestamp, E> {
        Ok(Timestamp(nanos))
    }

    fn visit_u64<E: serde::de::Error>(self, nanos: u64) -> Result<Timestamp, E> {
        i64::try_from(nanos).map(Timestamp).map_err(E::custom)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Timestamp, E> {
        text.parse().map_err(E::custom)
    }
}

/// A reading of one machine's monotonic clock, which setting the wall clock does not move.
///
/// One that is part of an operator's saved state keeps its meaning in the next process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(i64);

impl Moment {
    /// When the clock was made. A restored moment may be earlier.
    pub const START: Self = Self(0);

    /// How long after `earlier` this is, or zero if it is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(if self > earlier { self.0.abs_diff(earlier.0) } else { 0 })
    }

    pub(crate) fn nanos(self) -> i64 {
        self.0
    }
}

impl Add<Duration> for Moment {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(nanos_of(duration)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(nanos_of(duration)))
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.saturating_add(crate::state::shift()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(i64::deserialize(deserializer)?.saturating_sub(crate::state::shift())))
    }
}

/// Where the engine gets the time: from the machine, or in a test or simulation from a virtual
/// clock. Rhea supplies it, and a flow cannot be given another.
pub trait Clock: Send + Sync {
    /// The monotonic time. It never goes backwards.
    fn now(&self) -> Moment;

    /// The wall clock as it read at [`Moment::START`]. Arrival times count on from it.
    fn started(&self) -> Timestamp;

    /// The wall clock as it reads now. It may jump either way.
    fn wall(&self) -> Timestamp;

    /// The arrival time of an item that a source emits at `moment`.
    fn arrival(&self, moment: Moment) -> Timestamp {
        self.started() + moment.since(Moment::START)
    }
}

/// A clock that moves only when told to.
#[derive(Debug, Default)]
pub struct VirtualClock {
    started: Timestamp,
    elapsed: AtomicI64,
    wall_shift: AtomicI64,
}

impl VirtualClock {
    /// A clock whose wall time starts at `started`.
    pub fn starting_at(started: Timestamp) -> Self {
        Self { started, ..Self::default() }
    }

    /// Moves on to `moment`, unless that is in the past.
    pub fn advance_to(&self, moment: Moment) {
        self.elapsed.fetch_max(moment.0, Relaxed);
    }

    /// Sets the wall clock alone, as an operator or NTP would.
    pub fn set_wall(&self, wall: Timestamp) {
        self.wall_shift.store(wall.0.saturating_sub(self.arrival(self.now()).0), Relaxed);
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Moment {
        Moment(self.elapsed.load(Relaxed))
    }

    fn started(&self) -> Timestamp {
        self.started
    }

    fn wall(&self) -> Timestamp {
        Timestamp(self.arrival(self.now()).0.saturating_add(self.wall_shift.load(Relaxed)))
    }
}

/// How far a stream's time has advanced: no item to come is older than `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The time reached.
    pub time: Timestamp,
    /// The stream has gone quiet, and holds no other back where they meet.
    pub idle: bool,
}

impl Progress {
    /// Nothing is known yet.
    pub const START: Self = Self::at(Timestamp::MIN);

    /// An active stream that has reached `time`.
    pub const fn at(time: Timestamp) -> Self {
        Self { time, idle: false }
    }

    /// The progress of two streams together: the least of those that are active.
    pub fn meet(self, other: Self) -> Self {
        match (self.idle, other.idle) {
            (false, false) => Self::at(self.time.min(other.time)),
            (false, true) => self,
            (true, false) => other,
            (true, true) => Self { time: self.time.max(other.time), idle: true },
        }
    }

    /// This progress, held back for an item of time `held` that is still to be emitted.
    pub fn held_at(self, held: Option<Timestamp>) -> Self {
        held.map_or(self, |held| Self::at(self.time.min(held)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_is_text_in_json_and_a_number_in_binary() {
        let time = Timestamp::from_millis(-1500);
        let json = serde_json::to_string(&time).unwrap();
        assert_eq!(json, "\"1969-12-31T23:59:58.5Z\"");
        assert_eq!(serde_json::from_str::<Timestamp>(&json).unwrap(), time);
        let binary = rmp_serde::to_vec(&time).unwrap();
        assert_eq!(rmp_serde::from_slice::<i64>(&binary).unwrap(), -1_500_000_000);
    }

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Timestamp::MIN - hours(1), Timestamp::MIN);
        assert_eq!(Timestamp::EPOCH + Duration::MAX, Timestamp::MAX);
        assert_eq!(Timestamp::EPOCH.since(Timestamp::MAX), Duration::ZERO);
    }

    #[test]
    fn setting_the_wall_clock_moves_no_arrival_time() {
        let clock = VirtualClock::default();
        clock.set_wall(Timestamp::from_secs(100));
        clock.advance_to(Moment::START + secs(1));
        assert_eq!(clock.wall(), Timestamp::from_secs(101));
        assert_eq!(clock.arrival(clock.now()), Timestamp::from_secs(1));
    }
}
