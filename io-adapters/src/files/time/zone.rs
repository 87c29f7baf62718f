//! Turns local times into instants, through the hours that a change of clocks repeats or skips.

use std::collections::HashMap;
use std::ops::Range;
use std::str::FromStr;

use jiff::tz::{self, AmbiguousOffset, Offset};
use rhea_core::Error;

use super::epoch::SECOND;
use super::spelling;
use crate::files::Label;
use crate::files::names::nearest;

/// The zone of times that state no offset: `UTC`, a name such as `Europe/Brussels`, an offset such
/// as `+02:00`, or `local` for the reading machine's own.
#[derive(Clone, Debug)]
pub struct TimeZone(tz::TimeZone);

impl Default for TimeZone {
    fn default() -> Self {
        Self(tz::TimeZone::UTC)
    }
}

impl FromStr for TimeZone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let offset = spelling::offset(name).and_then(|it| Offset::from_seconds(it as i32).ok());
        let zone = match offset {
            Some(offset) => Ok(tz::TimeZone::fixed(offset)),
            None if name == "local" => tz::TimeZone::try_system(),
            None => tz::TimeZone::get(name),
        };
        zone.map(Self).map_err(|_| {
            let names: Vec<_> = tz::db().available().map(|name| name.to_string()).collect();
            let help = match nearest(name, &names) {
                Some(near) => format!("did you mean `{near}`?"),
                None if names.is_empty() => "install tzdata, or give an offset: +02:00".into(),
                None => "give a name such as Europe/Brussels, or an offset such as +02:00".into(),
            };
            Error::new(format!("this machine knows no time zone `{name}`")).help(help)
        })
    }
}

/// How close to a change of clocks each key's times are followed, in seconds.
const NEAR_CHANGE: i64 = 4 * 3600;
/// A smaller step back is disorder, not the clock being set back.
const JITTER: i64 = 60 * SECOND;
const MAX_KEYS: usize = 1 << 20;

/// What one key's local times did near a change of clocks.
struct Trail {
    last: i64,
    went_back: bool,
    /// Its rows share times anyway, so a time seen twice is no sign of the second pass.
    repeats: bool,
}

pub(super) struct LocalTimes {
    zone: tz::TimeZone,
    /// Local seconds that are far from any change, and their offset.
    steady: (Range<i64>, i64),
    trails: HashMap<Label, Trail>,
}

impl LocalTimes {
    pub(super) fn new(zone: &TimeZone) -> Self {
        Self { zone: zone.0.clone(), steady: (0..0, 0), trails: HashMap::new() }
    }

    /// The offset in seconds of `key`'s next local time, given in nanoseconds. `None` if the
    /// zone's clocks skipped that time.
    #[inline]
    pub(super) fn offset(&mut self, local: i64, key: &str) -> Option<i64> {
        if self.steady.0.contains(&(local / SECOND)) {
            return Some(self.steady.1);
        }
        self.look_up(local, key)
    }

    fn look_up(&mut self, local: i64, key: &str) -> Option<i64> {
        let seconds = local.div_euclid(SECOND);
        let civil = Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds).ok()?);
        let (first, second) = match self.zone.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } => (offset, offset),
            AmbiguousOffset::Fold { before, after } => (before, after),
            AmbiguousOffset::Gap { .. } => return None,
        };
        let (first, second) = (i64::from(first.seconds()), i64::from(second.seconds()));
        let instant = jiff::Timestamp::from_second(seconds - first).ok()?;
        let just_after = jiff::Timestamp::from_second(seconds - first + 1).ok()?;
        let (before, after) =
            (self.zone.preceding(just_after).next(), self.zone.following(instant).next());
        let start = before.map_or(i64::MIN, |it| it.timestamp().as_second() + first + NEAR_CHANGE);
        let end = after.map_or(i64::MAX, |it| it.timestamp().as_second() + first - NEAR_CHANGE);
        self.steady = (start..end, first);
        if (start..end).contains(&seconds) {
            return Some(first);
        }
        Some(if self.is_second_pass(local, key, first != second) { second } else { first })
    }

    /// A repeated hour is in its second pass once the key's time steps back, and for a time that
    /// comes twice in a row, as it does in hourly data and in exports sorted by local time.
    fn is_second_pass(&mut self, local: i64, key: &str, is_repeated_hour: bool) -> bool {
        let is_recent =
            |trail: &&mut Trail| trail.last.abs_diff(local) < (NEAR_CHANGE * SECOND) as u64;
        let key = Label::from(key);
        let Some(trail) = self.trails.get_mut(&key).filter(is_recent) else {
            if self.trails.len() >= MAX_KEYS {
                self.trails.clear();
            }
            self.trails.insert(key, Trail { last: local, went_back: false, repeats: false });
            return false;
        };
        let step = local - std::mem::replace(&mut trail.last, local);
        trail.repeats |= step == 0 && !is_repeated_hour;
        trail.went_back = is_repeated_hour && (trail.went_back || step < -JITTER);
        trail.went_back || (step == 0 && !trail.repeats)
    }
}
