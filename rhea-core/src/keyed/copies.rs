//! Drives a copy of one operator for each key.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Entry;
use crate::batch::{Batch, ItemType};
use crate::operator::{Context, Control, Operator, Output, RawOperator};
use crate::state::{Agenda, KeyedState, Parts, State, Timers};
use crate::{Data, Error, Key, Moment, Progress, Result, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// A copy starts with its key's first item, and is kept.
    Lasting,
    /// A copy that holds nothing is as good as one that started with the node, and is dropped.
    WhileHolding,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Instance<O> {
    /// `None` once it has completed.
    #[serde(skip)]
    operator: Option<O>,
    completed: bool,
    /// The greatest time of its items.
    last: Timestamp,
    #[serde(skip)]
    held: usize,
    keep_open: bool,
    paused: bool,
    /// Whether it has been told of the input's end.
    ended: bool,
}

type Call<'a, T, O> =
    &'a mut dyn FnMut(&mut O, &mut Output<'_, <O as Operator<T>>::Out>) -> Result<()>;

pub(super) struct Copies<K, T, O> {
    fresh: O,
    lifetime: Lifetime,
    key_lateness: Option<Duration>,
    time_to_live: Option<Duration>,
    started: Option<Moment>,
    instances: KeyedState<K, Instance<O>>,
    parts: Parts<K>,
    deadlines: Timers<K, Moment>,
    /// The earliest time that each copy may still emit.
    earliest: Timers<K, Timestamp>,
    expiries: Agenda<K>,
    /// The copies that have asked to be polled.
    polling: BTreeSet<K>,
    /// The copies that can take no item now.
    blocked: BTreeSet<K>,
    /// What is left of the batch in hand.
    pending: VecDeque<(Entry<K, T>, Timestamp)>,
    /// Where a copy emits.
    scratch: [Batch; 1],
    held: usize,
    input_ended: bool,
}

impl<K: Key, T: Data, O: Operator<T> + Clone> Copies<K, T, O> {
    pub fn new(
        fresh: O,
        lifetime: Lifetime,
        key_lateness: Option<Duration>,
        time_to_live: Option<Duration>,
    ) -> Self {
        Self {
            fresh,
            lifetime,
            key_lateness,
            time_to_live,
            started: None,
            instances: KeyedState::new(),
            parts: Parts::new(),
            deadlines: Timers::new(),
            earliest: Timers::new(),
            expiries: Agenda::new(),
            polling: BTreeSet::new(),
            blocked: BTreeSet::new(),
            pending: VecDeque::new(),
            scratch: [Batch::new(ItemType::of::<O::Out>())],
            held: 0,
            input_ended: false,
        }
    }

    /// Calls the copy of `key`, emits what it emitted, and notes what it asked for.
    fn call(&mut self, key: &K, cx: &mut Context<'_>, method: Call<'_, T, O>) -> Result<()> {
        let Some(instance) = self.instances.get_mut(key) else { return Ok(()) };
        let Some(operator) = &mut instance.operator else { return Ok(()) };
        let mut control = Control::default();
        let mut inner = Context { outputs: &mut self.scratch, control: &mut control, ..*cx };
        let outcome = method(operator, &mut inner.typed());
        if !self.scratch[0].is_empty() {
            let mut out = cx.typed();
            for (item, time) in self.scratch[0].drain_timed::<O::Out>() {
                out.push_at(Entry::Item(key.clone(), item), time);
            }
        }
        outcome?;

        instance.keep_open |= control.keep_open;
        instance.paused = control.paused;
        if control.complete || (instance.ended && !instance.keep_open && !control.paused) {
            (instance.operator, instance.completed) = (None, true);
            self.parts.forget(key);
        }
        let operator = instance.operator.as_ref();
        let held = operator.map_or(0, O::held);
        self.held = self.held + held - std::mem::replace(&mut instance.held, held);
        set(&mut self.deadlines, key, operator.and_then(O::deadline));
        set(&mut self.earliest, key, operator.and_then(O::earliest_held).filter(|_| cx.is_timed()));
        if control.paused || control.poll_soon || control.waiting {
            self.polling.insert(key.clone());
            cx.control.poll_soon |= control.paused || control.poll_soon;
            cx.control.waiting |= control.waiting;
        }
        if operator.is_some_and(|operator| control.paused || !operator.is_ready()) {
            self.blocked.insert(key.clone());
        } else {
            self.blocked.remove(key);
        }
        if operator.is_none() && self.input_ended {
            self.remove(key);
        }
        match cx.limits().max_held {
            cap if self.held > cap => Err(Error::cap("the items that it holds", "max_held", cap)),
            _ => Ok(()),
        }
    }

    fn call_all(&mut self, cx: &mut Context<'_>, method: Call<'_, T, O>) -> Result<()> {
        self.instances.keys().iter().try_for_each(|key| self.call(key, cx, method))
    }

    fn start_copy(&mut self, key: &K, cx: &mut Context<'_>) -> Result<()> {
        self.note_expiry(key, Timestamp::MIN);
        let moment =
            self.started.filter(|_| self.lifetime == Lifetime::WhileHolding).unwrap_or(cx.now());
        let was_paused = self.instances.get(key).is_some_and(|copy| copy.paused);
        let now = Cell::new(Some(moment));
        let mut cx = Context { outputs: cx.outputs, control: cx.control, now: &now, ..*cx };
        self.call(key, &mut cx, &mut |operator, out| {
            out.control.paused = was_paused;
            operator.on_start(out)
        })
    }

    fn remove(&mut self, key: &K) {
        self.instances.remove(key);
        // A later copy for this key must not build on what this one saved.
        self.parts.forget(key);
        self.deadlines.cancel(key);
        self.earliest.cancel(key);
    }

    fn drop_if_spent(&mut self, key: &K) {
        let is_empty = || self.instances.get(key).is_some_and(|copy| copy.held == 0);
        if self.lifetime == Lifetime::WhileHolding && is_empty() {
            self.remove(key);
        }
    }

    /// Notes when to look whether `key` has expired, which is later than `time`.
    fn note_expiry(&mut self, key: &K, time: Timestamp) {
        if let Some((copy, span)) = self.instances.get(key).zip(self.time_to_live)
            && self.key_lateness.is_none()
        {
            let expiry = if copy.last + span > time { copy.last + span } else { time + span };
            if expiry > time {
                self.expiries.note(expiry, key.clone());
            }
        }
    }

    fn drop_if_expired(&mut self, key: &K, time: Timestamp) {
        if let Some((span, copy)) =
            self.time_to_live.and_then(|span| Some((span, self.instances.get(key)?)))
            && copy.held == 0
            && copy.last + span <= time
        {
            self.remove(key);
        }
    }

    fn take(&mut self, entry: Entry<K, T>, time: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        cx.time = time;
        let key = match entry {
            Entry::Tick(key) => key,
            Entry::Item(key, item) => {
                self.drop_if_expired(&key, time);
                if let Some(copy) = self.instances.get_mut(&key) {
                    copy.last = copy.last.max(time);
                } else {
                    let copy = Instance::new(self.fresh.clone(), time);
                    self.instances.entry(&key, cx.limits().max_keys, || copy)?;
                    self.start_copy(&key, cx)?;
                }
                let mut item = Some(item);
                self.call(&key, cx, &mut |operator, out| {
                    item.take().map_or(Ok(()), |item| operator.on_item(item, out))
                })?;
                key
            }
        };
        let Some(lateness) = self.key_lateness else { return Ok(()) };
        if self.fresh.reads_time().is_some() {
            self.call(&key, cx, &mut |operator, out| operator.on_time(time - lateness, out))?;
        }
        self.drop_if_expired(&key, time - lateness);
        // The key's time moves on, but not past an item that its copy still holds.
        let tick = self.earliest.get(&key).map_or(time, |held| time.min(held + lateness));
        if cx.is_timed() {
            cx.typed().push_at(Entry::<K, O::Out>::Tick(key), tick);
        }
        Ok(())
    }

    /// Goes on with the batch in hand, and completes once every copy has.
    fn proceed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        while self.blocked.is_empty()
            && let Some((entry, time)) = self.pending.pop_front()
        {
            self.take(entry, time, cx)?;
            if cx.output(0).len() >= cx.batch_size() && !self.pending.is_empty() {
                cx.pause();
                break;
            }
        }
        if self.input_ended && self.instances.is_empty() {
            cx.complete();
        }
        Ok(())
    }
}

impl<O> Instance<O> {
    fn new(operator: O, last: Timestamp) -> Self {
        Self {
            operator: Some(operator),
            completed: false,
            last,
            held: 0,
            keep_open: false,
            paused: false,
            ended: false,
        }
    }
}

fn set<K: Key, T: Key + Copy>(timers: &mut Timers<K, T>, key: &K, time: Option<T>) {
    match time {
        _ if timers.get(key) == time => {}
        Some(time) => timers.set(key.clone(), time),
        None => timers.cancel(key),
    }
}

impl<K: Key, T: Data, O: Operator<T> + Clone> RawOperator for Copies<K, T, O> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.started.get_or_insert(cx.now());
        cx.control.poll_soon |= !self.polling.is_empty();
        self.instances.keys().iter().try_for_each(|key| self.start_copy(key, cx))?;
        self.proceed(cx)
    }

    fn wants(&self, _: usize) -> bool {
        self.blocked.is_empty() && self.pending.is_empty()
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        self.pending.extend(batch.drain_timed());
        self.proceed(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        let mut handled = false;
        self.input_ended = true;
        cx.keep_open();
        for key in self.instances.keys() {
            match self.instances.get_mut(&key) {
                Some(copy) if copy.operator.is_some() => copy.ended = true,
                _ => self.remove(&key),
            }
            self.call(&key, cx, &mut |operator, out| {
                handled = true;
                match &end {
                    Ok(()) => operator.on_complete(out),
                    Err(error) => operator.on_error(error.clone(), out),
                }
            })?;
        }
        if !handled {
            end?;
        }
        self.proceed(cx)
    }

    fn on_time(&mut self, Progress { time, .. }: Progress, cx: &mut Context<'_>) -> Result<()> {
        if self.fresh.reads_time().is_some() && self.key_lateness.is_none() {
            self.call_all(cx, &mut |operator, out| operator.on_time(time, out))?;
        }
        while let Some((_, key)) = self.expiries.pop_due(time) {
            self.drop_if_expired(&key, time);
            self.note_expiry(&key, time);
        }
        Ok(())
    }

    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.earliest.earliest())
    }

    fn deadline(&self) -> Option<Moment> {
        self.deadlines.earliest()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // Bounded, since a copy may set a deadline that has already come.
        for _ in 0..cx.batch_size() {
            let Some((_, key)) = self.deadlines.pop_due(cx.now()) else { break };
            self.call(&key, cx, &mut |operator, out| operator.on_deadline(out))?;
            self.drop_if_spent(&key);
        }
        self.proceed(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        for key in take(&mut self.polling) {
            self.call(&key, cx, &mut |operator, out| operator.poll(out))?;
        }
        self.proceed(cx)
    }

    fn held(&self) -> usize {
        self.held + self.pending.iter().filter_map(|(entry, _)| entry.item()).count()
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.count_dropped(self.held() - self.held);
        self.call_all(cx, &mut |operator, out| operator.on_stop(out))
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("started", &mut self.started)?;
        state.value("input_ended", &mut self.input_ended)?;
        state.value("pending", &mut self.pending)?;
        state.value("polling", &mut self.polling)?;
        state.keyed("copies", &mut self.instances)?;
        Parts::<K>::describe(state, |state| self.fresh.clone().state(state))?;
        if !state.is_restoring() {
            self.parts.flush(state);
            return self.instances.for_each_just_saved(|key, copy| match &mut copy.operator {
                Some(operator) => self.parts.save(key, state, |state| operator.state(state)),
                None => Ok(()),
            });
        }
        let mut parts = self.parts.restore(state)?;
        for key in self.instances.keys() {
            if let Some(copy) = self.instances.get_mut(&key).filter(|copy| !copy.completed) {
                let saved = parts.remove(&key).unwrap_or_default();
                copy.operator.insert(self.fresh.clone()).state(&mut State::restoring(&saved))?;
            }
        }
        Ok(())
    }
}
