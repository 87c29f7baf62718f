//! The operator of a pattern: it puts events and deadlines in order of time, and sends results on.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use super::bindings::At;
use super::matcher::Rules;
use super::tracks::Tracks;
use super::waiting::Waiting;
use crate::batch::Batch;
use crate::config::Limits;
use crate::keyed::Entry;
use crate::operator::{Context, Output, RawOperator};
use crate::state::State;
use crate::{Data, Error, Key, Progress, Result, Timestamp};

pub(super) const TIMED_OUT: usize = 1;
pub(super) const LATE: usize = 2;

/// Whether results carry their keys.
pub(super) trait Shape<K>: Send + 'static {
    type Item<T: Data>: Data;
    fn item<T: Data>(key: &K, value: T) -> Self::Item<T>;
    fn tick<T: Data>(key: &K) -> Option<Self::Item<T>>;
}

pub(super) struct Plain;

impl Shape<()> for Plain {
    type Item<T: Data> = T;
    fn item<T: Data>((): &(), value: T) -> T {
        value
    }
    fn tick<T: Data>((): &()) -> Option<T> {
        None
    }
}

pub(super) struct WithKeys;

impl<K: Key> Shape<K> for WithKeys {
    type Item<T: Data> = Entry<K, T>;
    fn item<T: Data>(key: &K, value: T) -> Entry<K, T> {
        Entry::Item(key.clone(), value)
    }
    fn tick<T: Data>(key: &K) -> Option<Entry<K, T>> {
        Some(Entry::Tick(key.clone()))
    }
}

/// What is known of the input's time.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    /// `Some` if no event is older than one before it by more than this. Time then advances with
    /// each event, and not only between batches.
    pub lateness: Option<Duration>,
    /// `Some` where each key has its own time, which has this lateness.
    pub key_lateness: Option<Duration>,
    pub time_to_live: Option<Duration>,
    /// Whether time moves on to what the node holds, if it is in a cycle that is otherwise still.
    pub follows_cycle: bool,
}

pub(super) struct Detector<K, E, O, P, S> {
    timing: Timing,
    /// The time that all keys have reached. Events and deadlines up to it are due.
    time: Timestamp,
    waiting: Waiting<K, E>,
    tracks: Tracks<K, E, O, P>,
    /// Whether a deadline can give a result.
    emits_on_time: bool,
    /// After the end, where each key has its own time: the keys yet to be closed, the last first.
    closing: Vec<K>,
    /// An error that waits behind the results that were due before it.
    failure: Option<Error>,
    shape: PhantomData<S>,
}

impl<K: Key, E: Data, O: Data, P: Data, S: Shape<K>> Detector<K, E, O, P, S> {
    pub fn new(rules: Rules<E, O, P>, timing: Timing) -> Self {
        Self {
            timing,
            time: Timestamp::MIN,
            waiting: Waiting::new(),
            emits_on_time: rules.time_out.is_some() || rules.program.absences().next().is_some(),
            tracks: Tracks::new(rules, timing.key_lateness.is_none(), timing.time_to_live),
            closing: Vec::new(),
            failure: None,
            shape: PhantomData,
        }
    }

    #[inline]
    fn is_full(&self, out: &mut Output<'_, S::Item<O>>) -> bool {
        let reports = self.tracks.matcher.rules.time_out.is_some();
        out.is_full() || (reports && out.output(TIMED_OUT).len() >= out.batch_size())
    }

    /// Emits the results that the matcher has gathered, which are those of `key`.
    #[inline]
    fn deliver(&mut self, key: &K, out: &mut Output<'_, S::Item<O>>) {
        let matcher = &mut self.tracks.matcher;
        if matcher.matched.is_empty() && matcher.timed_out.is_empty() {
            return;
        }
        for (output, time) in matcher.matched.drain(..) {
            out.push_at(S::item(key, output), time);
        }
        for (unfinished, time) in matcher.timed_out.drain(..) {
            out.push_side(TIMED_OUT, S::item(key, unfinished), time);
        }
    }

    #[inline]
    fn take(
        &mut self,
        key: &K,
        event: At<E>,
        limits: &Limits,
        out: &mut Output<'_, S::Item<O>>,
    ) -> Result<()> {
        let outcome = self.tracks.on_event(key, event, limits);
        self.deliver(key, out);
        outcome
    }

    /// Expires the deadlines up to `until`. Returns false if it stopped for lack of room.
    #[inline]
    fn expire(
        &mut self,
        until: Timestamp,
        limits: &Limits,
        out: &mut Output<'_, S::Item<O>>,
    ) -> Result<bool> {
        while self.tracks.next_due().is_some_and(|due| due <= until) {
            if self.is_full(out) {
                return Ok(false);
            }
            if let Some(key) = self.tracks.expire_next(limits)? {
                self.deliver(&key, out);
            }
        }
        Ok(true)
    }

    /// Does all that is due. Returns false if it stopped for lack of room.
    fn catch_up(&mut self, limits: &Limits, out: &mut Output<'_, S::Item<O>>) -> Result<bool> {
        while let Some(time) = self.waiting.earliest().filter(|time| *time <= self.time) {
            if !self.expire(time, limits, out)? || self.is_full(out) {
                return Ok(false);
            }
            if let Some((key, event)) = self.waiting.pop() {
                self.take(&key, event, limits, out)?;
            }
        }
        while !self.is_full(out)
            && let Some(key) = self.closing.pop()
        {
            self.catch_up_key(&key, Timestamp::MAX, limits, out)?;
        }
        Ok(self.expire(self.time, limits, out)? && self.closing.is_empty())
    }

    /// Takes an event where keys share one time. Returns false if it left something due.
    #[inline]
    fn on_event(
        &mut self,
        key: K,
        event: At<E>,
        limits: &Limits,
        out: &mut Output<'_, S::Item<O>>,
    ) -> Result<bool> {
        let (time, reached) = (event.time, self.time);
        if time < reached {
            out.count_late(format_args!("an event stamped {time} came after time was {reached}"));
            out.push_side(LATE, event.value, time);
            return Ok(true);
        }
        if let Some(lateness) = self.timing.lateness {
            self.time = reached.max(time - lateness);
        }
        if time == self.time && self.waiting.len() == 0 && self.expire(time, limits, out)? {
            return self.take(&key, event, limits, out).map(|()| true);
        }
        self.waiting.push(key, event, limits)?;
        self.catch_up(limits, out)
    }

    /// Takes an entry where each key has its own time, and passes that time on.
    fn on_entry(
        &mut self,
        (entry, time): (Entry<K, E>, Timestamp),
        lateness: Duration,
        limits: &Limits,
        out: &mut Output<'_, S::Item<O>>,
    ) -> Result<()> {
        let until = if time == Timestamp::MAX { time } else { time - lateness };
        let key = match entry {
            Entry::Item(key, value) if lateness.is_zero() => {
                self.catch_up_key(&key, until, limits, out)?;
                self.take(&key, At { value, time }, limits, out)?;
                key
            }
            Entry::Item(key, value) => {
                self.waiting.push_for(&key, At { value, time }, limits)?;
                self.catch_up_key(&key, until, limits, out)?;
                key
            }
            Entry::Tick(key) => {
                self.catch_up_key(&key, until, limits, out)?;
                key
            }
        };
        if let Some(tick) = S::tick::<O>(&key) {
            out.push_at(tick, until);
        }
        if self.tracks.matcher.rules.time_out.is_some()
            && let Some(tick) = S::tick::<P>(&key)
        {
            out.push_side(TIMED_OUT, tick, until);
        }
        Ok(())
    }

    fn catch_up_key(
        &mut self,
        key: &K,
        until: Timestamp,
        limits: &Limits,
        out: &mut Output<'_, S::Item<O>>,
    ) -> Result<()> {
        while let Some(event) = self.waiting.pop_for(key, until) {
            self.tracks.expire(key, event.time, limits)?;
            self.take(key, event, limits, out)?;
        }
        self.tracks.expire(key, until, limits)?;
        self.deliver(key, out);
        Ok(())
    }

    fn close_keys(&mut self) {
        let mut keys = self.tracks.keys();
        keys.append(&mut self.waiting.keys());
        self.closing = keys.into_iter().rev().collect();
    }

    /// The time of the first thing that could give a result with no further input.
    fn earliest_pending(&self) -> Option<Timestamp> {
        let deadline = self.tracks.next_due().filter(|_| self.emits_on_time);
        self.waiting.earliest().into_iter().chain(deadline).min()
    }
}

impl<K: Key, E: Data, O: Data, P: Data, S: Shape<K>> RawOperator for Detector<K, E, O, P, S> {
    /// Goes on with what was due when its state was saved.
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let limits = &cx.environment.limits;
        let (entries, times) = batch.parts::<Entry<K, E>>();
        let mut rest = VecDeque::from(std::mem::take(entries));
        let (mut out, mut taken) = (cx.typed(), 0);
        while let Some(entry) = rest.pop_front() {
            let time = times[taken];
            taken += 1;
            match (entry, self.timing.key_lateness) {
                (entry, Some(lateness)) => {
                    self.on_entry((entry, time), lateness, limits, &mut out)?
                }
                (Entry::Item(key, value), None) => {
                    if !self.on_event(key, At { value, time }, limits, &mut out)? {
                        out.pause();
                        break;
                    }
                }
                (Entry::Tick(_), None) => {}
            }
            if self.is_full(&mut out) {
                break;
            }
        }
        *entries = rest.into();
        times.drain(..taken);
        Ok(())
    }

    fn on_time(&mut self, progress: Progress, cx: &mut Context<'_>) -> Result<()> {
        self.time = self.time.max(progress.time);
        self.poll(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        match (end, self.timing.key_lateness) {
            (Err(error), _) => self.failure = Some(error),
            (Ok(()), None) => self.time = Timestamp::MAX,
            (Ok(()), Some(_)) => self.close_keys(),
        }
        self.poll(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let limits = &cx.environment.limits;
        if !self.catch_up(limits, &mut cx.typed())? {
            cx.pause();
            return Ok(());
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Only the head of a cycle asks with a time that the node has not been told.
    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.earliest_pending().filter(|time| *time < input.time))
    }

    fn held(&self) -> usize {
        self.waiting.len() + self.tracks.partials()
    }

    fn is_busy(&self) -> bool {
        self.timing.follows_cycle && self.earliest_pending().is_some()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("time", &mut self.time)?;
        state.value("failure", &mut self.failure)?;
        self.waiting.state(state)?;
        self.tracks.state(state)?;
        let mut is_closing = !self.closing.is_empty();
        state.value("closing", &mut is_closing)?;
        if state.is_restoring() && is_closing {
            self.close_keys();
        }
        Ok(())
    }
}
