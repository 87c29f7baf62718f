//! Interval joins.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Matcher;
use crate::batch::Batch;
use crate::keyed::Entry;
use crate::operator::Context;
use crate::pool::Router;
use crate::state::{Agenda, KeyedState, Queue, State};
use crate::time::readable;
use crate::{Data, Error, Key, Keyed, Result, Stream, Timestamp};

/// When a right item may lie, seen from the left item that it joins. Bounds are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Within {
    /// The least and the greatest of the right time less the left, in nanoseconds.
    lower: i128,
    upper: i128,
}

fn nanos(span: Duration) -> i128 {
    span.as_nanos().cast_signed()
}

/// A number of nanoseconds, or zero if it is negative.
fn span(nanos: i128) -> Duration {
    Duration::from_nanos_u128(nanos.max(0).cast_unsigned())
}

impl Within {
    /// From `before` ahead of the left item until `after` behind it.
    pub fn around(before: Duration, after: Duration) -> Self {
        Self { lower: -nanos(before), upper: nanos(after) }
    }

    /// Later than the left item by a span in `delay`.
    pub fn after(delay: RangeInclusive<Duration>) -> Self {
        Self { lower: nanos(*delay.start()), upper: nanos(*delay.end()) }
    }

    /// Earlier than the left item by a span in `lead`.
    pub fn before(lead: RangeInclusive<Duration>) -> Self {
        Self { lower: -nanos(*lead.end()), upper: -nanos(*lead.start()) }
    }

    fn left_expiry(&self, time: Timestamp) -> Timestamp {
        time + span(self.upper)
    }

    fn right_expiry(&self, time: Timestamp) -> Timestamp {
        time + span(-self.lower)
    }

    fn holds(&self, left: Timestamp, right: Timestamp) -> bool {
        let distance = i128::from(right.as_nanos()) - i128::from(left.as_nanos());
        (self.lower..=self.upper).contains(&distance)
    }
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [lower, upper] = [self.lower, self.upper].map(|bound| {
            format!("{}{}", if bound < 0 { "-" } else { "" }, readable(span(bound.abs())))
        });
        write!(f, "{lower} to {upper}")
    }
}

impl<K: Key, L: Data> Keyed<K, L> {
    /// Pairs each item with every item of `right` that has the same key and lies `within` its time.
    ///
    /// A pair has the later of its two times, and comes once the time of both inputs has passed
    /// that. So pairs come in time order, whichever input is faster. Both inputs must keep one time
    /// for all keys. An item that comes for a time already passed is counted as late.
    /// ```text
    /// self:  --a---------b------|
    /// right: ----x--y---------z-|
    /// out:   ----ax-ay----------|
    /// ```
    /// - **Completion:** completes when both inputs have.
    /// - **Errors:** the first of either input. It fails past `max_keys` or `max_held`.
    /// - **Backpressure:** holds each item while it can still be paired, and slows an input that is
    ///   far ahead of the other.
    /// ```
    /// # use rhea_core::{Stream, Timestamp, Within, secs, testing::items};
    /// let at = |times: [i64; 2]| {
    ///     Stream::from_iter(times).event_time(|t| Timestamp::from_secs(*t), secs(0)).key_by(|_| 'k')
    /// };
    /// let pairs = at([10, 50]).join(at([13, 20]), Within::after(secs(0)..=secs(5)));
    /// assert_eq!(items(&pairs.values()), [(10, 13)]);
    /// ```
    #[track_caller]
    pub fn join<R: Data>(&self, right: impl Into<Keyed<K, R>>, within: Within) -> Keyed<K, (L, R)> {
        self.joined("join", &right.into(), within, |left, right| (left, right), None)
    }

    /// [`join`](Self::join), which also emits `(item, None)` for an item that found no partner, once
    /// none can come.
    /// ```
    /// # use rhea_core::{Stream, Timestamp, Within, secs, testing::items};
    /// let at = |times: [i64; 2]| {
    ///     Stream::from_iter(times).event_time(|t| Timestamp::from_secs(*t), secs(0)).key_by(|_| 'k')
    /// };
    /// let pairs = at([10, 50]).left_join(at([13, 20]), Within::after(secs(0)..=secs(5)));
    /// assert_eq!(items(&pairs.values()), [(10, Some(13)), (50, None)]);
    /// ```
    #[track_caller]
    pub fn left_join<R: Data>(
        &self,
        right: impl Into<Keyed<K, R>>,
        within: Within,
    ) -> Keyed<K, (L, Option<R>)> {
        let pair = |left, right| (left, Some(right));
        self.joined("left_join", &right.into(), within, pair, Some(|left| (left, None)))
    }

    #[track_caller]
    fn joined<R: Data, U: Data>(
        &self,
        op: &'static str,
        right: &Keyed<K, R>,
        within: Within,
        pair: fn(L, R) -> U,
        alone: Option<fn(L) -> U>,
    ) -> Keyed<K, U> {
        let node = super::node(op, span(within.upper - within.lower), move || Join::<K, L, R, U> {
            within,
            pair,
            alone,
            recent: KeyedState::new(),
            expiries: Agenda::new(),
            kept: 0,
            unpaired: 0,
        });
        let node = node
            .per_key_of([Router::of::<K, L>(), Router::of::<K, R>()])
            .params(within)
            .refuse_if(
                within.lower > within.upper,
                "its interval is empty",
                "put the shorter span first",
            )
            .refuse_if(
                self.key_lateness.or(right.key_lateness).is_some(),
                "an input keeps a time for each key, and a join needs one for all",
                "call `event_time` before `key_by`",
            );
        let entries = Stream::from_node(node, vec![self.port().clone(), right.port().clone()]);
        Keyed { entries, key_lateness: None, time_to_live: self.time_to_live }
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Side<L, R> {
    Left(L),
    Right(R),
}

/// The items of one key that can still be paired, in time order.
#[derive(Serialize, Deserialize)]
struct Recent<L, R> {
    /// Each with whether it has been paired.
    lefts: Queue<(Timestamp, L, bool)>,
    rights: Queue<(Timestamp, R)>,
}

struct Join<K, L, R, U> {
    within: Within,
    pair: fn(L, R) -> U,
    alone: Option<fn(L) -> U>,
    recent: KeyedState<K, Recent<L, R>>,
    /// For each item, the last time at which a partner may lie.
    expiries: Agenda<K>,
    kept: usize,
    /// How many left items are not paired.
    unpaired: usize,
}

impl<K: Key, L: Data, R: Data, U: Data> Matcher for Join<K, L, R, U> {
    type Row = (K, Side<L, R>);

    fn read(&self, input: usize, batch: &mut Batch, rows: &mut Vec<(Self::Row, Timestamp)>) {
        fn items<K: Key, T: Data>(batch: &mut Batch) -> impl Iterator<Item = (K, T, Timestamp)> {
            batch.drain_timed().filter_map(|(entry, time)| match entry {
                Entry::Item(key, item) => Some((key, item, time)),
                Entry::Tick(_) => None,
            })
        }
        if input == 0 {
            rows.extend(items(batch).map(|(key, item, time)| ((key, Side::Left(item)), time)));
        } else {
            rows.extend(items(batch).map(|(key, item, time)| ((key, Side::Right(item)), time)));
        }
    }

    fn on_row(
        &mut self,
        (key, side): Self::Row,
        time: Timestamp,
        _: usize,
        cx: &mut Context<'_>,
    ) -> Result<()> {
        let (max_keys, max_held) = (cx.limits().max_keys, cx.limits().max_held);
        if self.kept >= max_held {
            return Err(Error::cap("the items that it holds", "max_held", max_held));
        }
        let empty = || Recent { lefts: Queue::default(), rights: Queue::default() };
        let (Recent { lefts, rights }, within) =
            (self.recent.entry(&key, max_keys, empty)?, self.within);
        let mut out = cx.typed();
        let mut emit = |left: &L, right: &R| {
            out.push_at(Entry::Item(key.clone(), (self.pair)(left.clone(), right.clone())), time);
        };
        // What is too old has expired, so the partners are those ahead of the first that is too new.
        let expiry = match side {
            Side::Left(left) => {
                let partners = rights.iter().take_while(|(own, _)| within.holds(time, *own));
                let paired = partners.map(|(_, right)| emit(&left, right)).count() > 0;
                self.unpaired += usize::from(!paired);
                lefts.push_back((time, left, paired));
                within.left_expiry(time)
            }
            Side::Right(right) => {
                let partners = lefts.iter().take_while(|(own, ..)| within.holds(*own, time));
                let partners = partners.map(|(_, left, _)| emit(left, &right)).count();
                if let Some(first) = lefts.range(..partners).position(|(.., paired)| !paired) {
                    for (.., paired) in lefts.change_from(first).range_mut(first..partners) {
                        self.unpaired -= usize::from(!std::mem::replace(paired, true));
                    }
                }
                rights.push_back((time, right));
                within.right_expiry(time)
            }
        };
        self.kept += 1;
        self.expiries.note(expiry, key);
        Ok(())
    }

    fn expire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> bool {
        while let Some((due, key)) = self.expiries.pop_due(time) {
            let Some(Recent { lefts, rights }) = self.recent.get_mut(&key) else { continue };
            let within = self.within;
            while let Some((_, left, paired)) =
                lefts.pop_front_if(|left| within.left_expiry(left.0) <= due)
            {
                self.kept -= 1;
                self.unpaired -= usize::from(!paired);
                if let Some(alone) = self.alone.filter(|_| !paired) {
                    cx.typed().push_at(Entry::Item(key.clone(), alone(left)), due);
                }
            }
            while rights.pop_front_if(|right| within.right_expiry(right.0) <= due).is_some() {
                self.kept -= 1;
            }
            if lefts.is_empty() && rights.is_empty() {
                self.recent.remove(&key);
            }
            if cx.output(0).len() >= cx.batch_size() {
                return false;
            }
        }
        true
    }

    fn held(&self) -> usize {
        self.unpaired
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("recent", &mut self.recent)?;
        state.queues("lefts", &mut self.recent, |recent| Some(&mut recent.lefts))?;
        state.queues("rights", &mut self.recent, |recent| Some(&mut recent.rights))?;
        for (key, Recent { lefts, rights }) in
            self.recent.unordered().take_while(|_| state.is_restoring())
        {
            let of_lefts = lefts.iter().map(|left| self.within.left_expiry(left.0));
            let of_rights = rights.iter().map(|right| self.within.right_expiry(right.0));
            of_lefts.chain(of_rights).for_each(|expiry| self.expiries.note(expiry, key.clone()));
            self.kept += lefts.len() + rights.len();
            self.unpaired += lefts.iter().filter(|(.., paired)| !paired).count();
        }
        Ok(())
    }
}
