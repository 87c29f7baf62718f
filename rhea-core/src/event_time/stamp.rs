//! Reading times off a batch, and setting aside the items whose times are out of bounds.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::batch::Batch;
use crate::operator::Context;
use crate::time::readable;
use crate::{Data, Error, Result, Timestamp};

/// The output of late items.
pub(super) const LATE: usize = 1;
/// The output of items stamped too far ahead.
pub(super) const REJECTS: usize = 2;

/// Appends the time of each item.
pub(super) type TimesOf<R> = Arc<dyn Fn(&[R], &mut Vec<Timestamp>) + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub lateness: Duration,
    pub idle_after: Option<Duration>,
    pub reject_ahead: Option<Duration>,
}

/// The part of `event_time` that is the same per stream and per key.
pub(super) struct Stamper<R> {
    times_of: TimesOf<R>,
    pub rules: Rules,
    /// The times that the batch in hand came with. Empty unless the input can be idle.
    pub arrivals: Vec<Timestamp>,
}

impl<R: Data> Stamper<R> {
    pub fn new(times_of: TimesOf<R>, rules: Rules) -> Self {
        Self { times_of, rules, arrivals: Vec::new() }
    }

    /// Replaces the times of `batch`. After a panic, it has only the items before it.
    pub fn stamp(&mut self, batch: &mut Batch) -> Result<()> {
        let (items, times) = batch.parts::<R>();
        if self.rules.idle_after.is_some() {
            std::mem::swap(&mut self.arrivals, times);
        }
        times.clear();
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.times_of)(items, times)));
        items.truncate(times.len());
        outcome.map_err(|panic| Error::from_panic(&*panic))
    }

    /// The latest time that is not too far ahead.
    pub fn horizon(&self, cx: &Context<'_>) -> Timestamp {
        self.rules.reject_ahead.map_or(Timestamp::MAX, |skew| cx.wall() + skew)
    }
}

/// Sets aside an item that lies behind `greatest`, the time of `key` or else of the stream, by more
/// than the lateness.
#[cold]
pub(super) fn late<T: Data>(
    (key, item): (Option<&impl Serialize>, &T),
    time: Timestamp,
    greatest: Timestamp,
    was_idle: bool,
    cx: &mut Context<'_>,
) {
    // Only the first is logged, so the rest must not pay for the words.
    cx.count_late(fmt::from_fn(|f| {
        f.write_str("an item ")?;
        if let Some(Ok(key)) = key.map(serde_json::to_string) {
            write!(f, "of the key {key:.80} ")?;
        }
        let behind = readable(greatest.since(time));
        write!(f, "stamped {time} came after time had reached {greatest}, so it is late ")?;
        if was_idle {
            f.write_str("(the clock moved time on during a pause; a longer idle-after would wait)")
        } else {
            write!(f, "(a lateness of {behind} would admit it)")
        }
    }));
    cx.push_side(LATE, item.clone(), time);
}

/// Sets aside an item that lies past the horizon.
#[cold]
pub(super) fn ahead<T: Data>(item: &T, time: Timestamp, cx: &mut Context<'_>) {
    let wall = cx.wall();
    cx.count_rejected(format_args!(
        "an item stamped {time}, when this machine's clock read {wall}"
    ));
    cx.push_side(REJECTS, item.clone(), wall);
}
