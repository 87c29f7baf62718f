//! Operators that leave out repeats: `distinct` and `distinct_until_changed`.

use std::sync::Arc;
use std::time::Duration;

use super::interval::with_period;
use crate::operator::{Operator, Output};
use crate::state::{KeyedState, State, Timers};
use crate::{Data, Error, Key, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits each item the first time that it comes.
    /// ```text
    /// in:  --a--b--a--c--b--|
    /// out: --a--b-----c-----|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails past `max_keys` different items. [`distinct_for`](Self::distinct_for) forgets.
    /// - **Backpressure:** remembers every item that it has emitted.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2, 1, 3, 2], |s| s.distinct()), [1, 2, 3]);
    /// ```
    #[doc(alias = "unique")]
    #[track_caller]
    pub fn distinct(&self) -> Self
    where
        T: Key,
    {
        self.then(Self::node_of("distinct", || Distinct { key: T::clone, seen: KeyedState::new() }))
    }

    /// [`distinct`](Self::distinct), where items with the same `key` count as the same.
    #[track_caller]
    pub fn distinct_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        let key = Arc::new(key);
        let key = move |item: &T| key(item);
        self.then(Self::node_like("distinct_by", Distinct { key, seen: KeyedState::new() }))
    }

    /// [`distinct`](Self::distinct) with a time to live: an item comes out again once its time is
    /// `ttl` or more after that of the last one emitted. It goes by item time, so a replay gives
    /// the same result.
    /// ```text
    /// in:  a--a--a--a--|
    /// out: a-----a-----|    (ttl = 5)
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails past `max_keys` remembered items. A `ttl` of zero is refused.
    /// - **Backpressure:** forgets an item once time has passed its time to live.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, live}};
    /// assert_marbles(&live::<char>("a--a--a--a--|").distinct_for(millis(5)), "a-----a-----|");
    /// ```
    #[track_caller]
    pub fn distinct_for(&self, ttl: Duration) -> Self
    where
        T: Key,
    {
        self.distinct_by_for(T::clone, ttl)
    }

    /// [`distinct_for`](Self::distinct_for), where items with the same `key` count as the same.
    #[track_caller]
    pub fn distinct_by_for<K: Key>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        ttl: Duration,
    ) -> Self {
        let key = Arc::new(key);
        let make = move || DistinctFor { key: key.clone(), ttl, expiries: Timers::new() };
        let node = Self::node_of("distinct_for", make).with(|traits| traits.reads_time = Some(ttl));
        self.then(with_period(node, ttl))
    }

    /// Emits each item that differs from the one before it.
    /// ```text
    /// in:  --a--a--b--b--a--|
    /// out: --a-----b-----a--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes them on.
    /// - **Backpressure:** remembers one item.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 1, 2, 2, 1], |s| s.distinct_until_changed()), [1, 2, 1]);
    /// ```
    #[doc(alias("distinctUntilChanged", "dedup"))]
    #[track_caller]
    pub fn distinct_until_changed(&self) -> Self
    where
        T: PartialEq,
    {
        self.then(Self::node_of("distinct_until_changed", DistinctUntilChanged::new))
    }
}

#[derive(Clone)]
struct Distinct<F, K> {
    key: F,
    seen: KeyedState<K, ()>,
}

impl<T: Data, K: Key, F: Fn(&T) -> K + Send + 'static> Operator<T> for Distinct<F, K> {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        let key = (self.key)(&item);
        if self.seen.get(&key).is_none() {
            self.seen.entry(&key, out.limits().max_keys, || ())?;
            out.push(item);
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("seen", &mut self.seen)
    }
}

struct DistinctFor<F, K> {
    key: Arc<F>,
    ttl: Duration,
    expiries: Timers<K, Timestamp>,
}

impl<T: Data, K: Key, F: Fn(&T) -> K + Send + Sync + 'static> Operator<T> for DistinctFor<F, K> {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        let (key, max_keys) = ((self.key)(&item), out.limits().max_keys);
        match self.expiries.get(&key) {
            Some(expiry) if out.time() < expiry => return Ok(()),
            None if self.expiries.len() >= max_keys => {
                return Err(Error::cap("the number of keys", "max_keys", max_keys));
            }
            _ => self.expiries.set(key, out.time() + self.ttl),
        }
        out.push(item);
        Ok(())
    }

    fn on_time(&mut self, time: Timestamp, _: &mut Output<'_, T>) -> Result<()> {
        while self.expiries.pop_due(time).is_some() {}
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.timers("expiries", &mut self.expiries)
    }
}

#[derive(Clone)]
struct DistinctUntilChanged<T> {
    last: Option<T>,
}

impl<T> DistinctUntilChanged<T> {
    pub fn new() -> Self {
        Self { last: None }
    }
}

impl<T: Data + PartialEq> Operator<T> for DistinctUntilChanged<T> {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        if self.last.as_ref() != Some(&item) {
            self.last = Some(item.clone());
            out.push(item);
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("last", &mut self.last)
    }
}
