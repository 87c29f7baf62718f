//! Operators that carry a value from one item of a key to the next.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::{Entry, Keyed};
use crate::operator::{Operator, Output};
use crate::state::{Agenda, KeyedState, State};
use crate::stream::copies_of;
use crate::{Data, Key, Result, Stream, Timestamp};

impl<K: Key, T: Data> Keyed<K, T> {
    /// [`Stream::scan`] for each key, in order of arrival.
    /// ```text
    /// in:  --a1--b5--a2--|
    /// out: --a1--b5--a3--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails past `max_keys`. A panic in `f` becomes an error.
    /// - **Backpressure:** holds one value for each key, for its [`time_to_live`](Self::time_to_live).
    /// ```
    /// # use rhea_core::testing::collect;
    /// let sums = collect([1, 2, 3], |s| s.key_by(|n| n % 2).scan(0, |sum, n| sum + n).pairs());
    /// assert_eq!(sums, [(1, 1), (0, 2), (1, 4)]);
    /// ```
    #[track_caller]
    pub fn scan<S: Data>(
        &self,
        seed: S,
        f: impl Fn(S, T) -> S + Send + Sync + 'static,
    ) -> Keyed<K, S> {
        let seed = copies_of(seed);
        self.remember("scan", move |state, item| {
            let next = f(state.unwrap_or_else(&seed), item);
            (next.clone(), Some(next))
        })
    }

    /// [`Stream::distinct_until_changed`] for each key.
    /// ```text
    /// in:  --a1--b1--a1--a2--|
    /// out: --a1--b1------a2--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails past `max_keys`.
    /// - **Backpressure:** holds one item for each key, for its [`time_to_live`](Self::time_to_live).
    /// ```
    /// # use rhea_core::testing::collect;
    /// let changes = collect([1, 2, 1, 3], |s| s.key_by(|n| n % 2).distinct_until_changed().values());
    /// assert_eq!(changes, [1, 2, 3]);
    /// ```
    #[track_caller]
    pub fn distinct_until_changed(&self) -> Self
    where
        T: PartialEq,
    {
        self.remember("distinct_until_changed", |last, item: T| match last {
            Some(last) if last == item => (last, None),
            _ => (item.clone(), Some(item)),
        })
    }

    /// `step` turns a key's value, if it has one, and an item into its next value and what to emit.
    #[track_caller]
    fn remember<S: Data, U: Data>(
        &self,
        op: &'static str,
        step: impl Fn(Option<S>, T) -> (S, Option<U>) + Send + Sync + 'static,
    ) -> Keyed<K, U> {
        let (step, Self { key_lateness, time_to_live, .. }) = (Arc::new(step), self);
        let (key_lateness, time_to_live) = (*key_lateness, *time_to_live);
        self.stateful(Stream::node_of(op, move || Remember {
            step: step.clone(),
            key_lateness,
            time_to_live,
            values: KeyedState::new(),
            expiries: Agenda::<K>::new(),
            out: PhantomData,
        }))
    }
}

struct Remember<K, S, U, F> {
    step: Arc<F>,
    key_lateness: Option<Duration>,
    time_to_live: Option<Duration>,
    /// The greatest time of each key's items, and its value. That is absent only during a step,
    /// and is wrapped so that a value of `None` stays one when saved.
    values: KeyedState<K, (Timestamp, Option<(S,)>)>,
    /// Each key is noted at or before its expiry.
    expiries: Agenda<K>,
    out: PhantomData<fn() -> U>,
}

impl<K: Key, S, U, F> Remember<K, S, U, F> {
    fn expiry(&self, key: &K) -> Option<Timestamp> {
        Some(self.values.get(key)?.0 + self.time_to_live?)
    }

    fn note(&mut self, key: &K) {
        if let Some(expiry) = self.expiry(key).filter(|_| self.key_lateness.is_none()) {
            self.expiries.note(expiry, key.clone());
        }
    }

    fn forget_if_expired(&mut self, key: &K, time: Timestamp) {
        if self.expiry(key).is_some_and(|expiry| expiry <= time) {
            self.values.remove(key);
        }
    }
}

impl<K: Key, T: Data, S: Data, U: Data, F> Operator<Entry<K, T>> for Remember<K, S, U, F>
where
    F: Fn(Option<S>, T) -> (S, Option<U>) + Send + Sync + 'static,
{
    type Out = Entry<K, U>;

    fn on_start(&mut self, _: &mut Output<'_, Self::Out>) -> Result<()> {
        self.values.keys().iter().for_each(|key| self.note(key));
        Ok(())
    }

    #[inline]
    fn on_item(&mut self, entry: Entry<K, T>, out: &mut Output<'_, Self::Out>) -> Result<()> {
        let time = out.time();
        let (key, emitted) = match entry {
            Entry::Tick(key) => {
                self.forget_if_expired(&key, time - self.key_lateness.unwrap_or_default());
                (key, None)
            }
            Entry::Item(key, item) => {
                let (is_new, (last, value)) = match self.values.get_mut(&key) {
                    Some(known) => (false, known),
                    None => {
                        (true, self.values.entry(&key, out.limits().max_keys, || (time, None))?)
                    }
                };
                // The item decides, since whether progress has come yet depends on the batches.
                let lives = self.time_to_live.is_none_or(|span| time < *last + span);
                let former = value.take().filter(|_| lives).map(|(value,)| value);
                let (next, emitted) = (self.step)(former, item);
                (*last, *value) = (time.max(*last), Some((next,)));
                if is_new {
                    self.note(&key);
                }
                (key, emitted)
            }
        };
        match emitted {
            Some(item) => out.push(Entry::Item(key, item)),
            None if self.key_lateness.is_some() => out.push(Entry::Tick(key)),
            None => {}
        }
        Ok(())
    }

    fn on_time(&mut self, time: Timestamp, _: &mut Output<'_, Self::Out>) -> Result<()> {
        while let Some((_, key)) = self.expiries.pop_due(time) {
            self.forget_if_expired(&key, time);
            self.note(&key);
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("values", &mut self.values)
    }
}
