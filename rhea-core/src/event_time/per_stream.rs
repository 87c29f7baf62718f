//! The operator of `event_time` with one time for the whole stream.

use std::time::Duration;

use super::stamp::{self, Stamper};
use crate::batch::Batch;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::time::tick_of;
use crate::{Data, Progress, Result, Timestamp};

pub(super) struct PerStream<T> {
    stamper: Stamper<T>,
    greatest: Timestamp,
    /// When the last item arrived, or else when the input started, by its source's clock.
    quiet_since: Option<Timestamp>,
    /// How long the input has been quiet, once that is long enough.
    idle_for: Option<Duration>,
}

impl<T: Data> PerStream<T> {
    pub fn new(stamper: Stamper<T>) -> Self {
        Self { stamper, greatest: Timestamp::MIN, quiet_since: None, idle_for: None }
    }

    /// Removes the items that are late or too far ahead.
    fn sift(&mut self, batch: &mut Batch, horizon: Timestamp, cx: &mut Context<'_>) {
        let rows = batch.items::<T>().iter().zip(batch.times());
        let keep = rows.map(|(item, &time)| {
            if time > horizon {
                stamp::ahead(item, time, cx);
                return false;
            }
            if time < self.greatest - self.stamper.rules.lateness {
                stamp::late((None::<&()>, item), time, self.greatest, false, cx);
                return false;
            }
            self.greatest = self.greatest.max(time);
            true
        });
        let mask: Vec<_> = keep.collect();
        if let Some(last) = mask.iter().rposition(|&kept| kept) {
            self.heard(last);
        }
        batch.retain(&mask);
    }

    /// Only an item that is kept ends a quiet spell, or a wrong clock would hold time back for good.
    fn heard(&mut self, place: usize) {
        if let Some(&arrival) = self.stamper.arrivals.get(place) {
            (self.quiet_since, self.idle_for) = (Some(arrival), None);
        }
    }
}

/// The greatest of `greatest` and `times`, and by how many nanoseconds a time lies behind an
/// earlier one at most.
fn survey(times: &[Timestamp], mut greatest: Timestamp) -> (Timestamp, u64) {
    // Most batches are in order, and that can be checked without each step waiting for the last.
    let steps = times.iter().zip(times.iter().skip(1));
    // Sign bits are gathered, since baseline x86-64 cannot compare several 64-bit numbers at once.
    // A step across 1970 may overflow, so it counts as out of order.
    let signs = steps.map(|(time, next)| (time.as_nanos(), next.as_nanos()));
    let in_order = signs.fold(0, |signs, (a, b)| signs | b.wrapping_sub(a) | (a ^ b)) >= 0;
    if let (true, Some(first), Some(&last)) = (in_order, times.first(), times.last())
        && *first >= greatest
    {
        return (last, 0);
    }
    let mut behind = 0;
    for &time in times {
        greatest = greatest.max(time);
        behind = behind.max(greatest.as_nanos().wrapping_sub(time.as_nanos()).cast_unsigned());
    }
    (greatest, behind)
}

impl<T: Data> RawOperator for PerStream<T> {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let outcome = self.stamper.stamp(batch);
        let horizon = self.stamper.horizon(cx);
        let (greatest, behind) = survey(batch.times(), self.greatest);
        if greatest <= horizon && Duration::from_nanos(behind) <= self.stamper.rules.lateness {
            self.greatest = greatest;
            self.heard(batch.len().saturating_sub(1));
        } else {
            self.sift(batch, horizon, cx);
        }
        cx.output(0).append(batch);
        outcome
    }

    fn on_time(&mut self, tick: Progress, cx: &mut Context<'_>) -> Result<()> {
        let Some(idle_after) = self.stamper.rules.idle_after else { return Ok(()) };
        let since = *self.quiet_since.get_or_insert_with(|| {
            // The first tick is the source's start rounded down, and its clock may not be ours.
            let now = cx.environment().clock.arrival(cx.now());
            now.clamp(tick.time, tick.time + tick_of(idle_after))
        });
        self.idle_for = Some(tick.time.since(since)).filter(|quiet| *quiet >= idle_after);
        Ok(())
    }

    fn progress(&self, input: Progress) -> Progress {
        let moved_on = self.idle_for.filter(|_| self.greatest > Timestamp::MIN);
        let time = self.greatest + moved_on.unwrap_or_default() - self.stamper.rules.lateness;
        Progress { time, idle: input.idle || self.idle_for.is_some() }
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("greatest", &mut self.greatest)
    }
}
