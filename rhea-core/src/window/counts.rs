//! Windows of a number of items.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Windowed;
use super::driver::{self, Assigner};
use super::fifo::Fifo;
use crate::agg::Aggregate;
use crate::batch::Batch;
use crate::keyed::Entry;
use crate::operator::Context;
use crate::state::{KeyedState, Queue, State, Timeline};
use crate::time::INSTANT;
use crate::{Data, Error, Key, Result, Timestamp};

/// How items come to be counted in order of time.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// They arrive in that order.
    Arrival,
    /// They wait for the stream's time.
    StreamTime,
    /// They wait for their key's time, which has this lateness.
    KeyTime(Duration),
}

/// The items of one key that a window still needs.
#[derive(Serialize, Deserialize)]
struct Tally<P> {
    /// How many came since the last result.
    fresh: usize,
    latest: Timestamp,
    /// Where windows tumble: the first item's time, and the partial of all.
    whole: Option<(Timestamp, P)>,
    /// Where they slide: each item's time and partial.
    each: Fifo<Timestamp, P>,
}

pub(super) struct Counts<K, T, A: Aggregate<T>> {
    aggregate: Arc<A>,
    size: usize,
    slide: usize,
    order: Order,
    by_stream: Timeline<(K, T)>,
    by_key: KeyedState<K, Queue<(Timestamp, T)>>,
    tallies: KeyedState<K, Tally<A::Partial>>,
    /// After the end: the keys whose last window has yet to fire, the last first.
    closing: Option<Vec<K>>,
    ended: bool,
    /// The stream's time, behind which no result may lie.
    reached: Timestamp,
    /// How many items are in `by_key`, are in no result though counted, and are in `each`.
    waiting: usize,
    fresh: usize,
    kept: usize,
}

impl<K: Key, T: Data, A: Aggregate<T>> Counts<K, T, A> {
    pub fn new(aggregate: Arc<A>, size: usize, slide: usize, order: Order) -> Self {
        Self {
            aggregate,
            size,
            slide,
            order,
            by_stream: Timeline::new(),
            by_key: KeyedState::new(),
            tallies: KeyedState::new(),
            closing: None,
            ended: false,
            reached: Timestamp::MIN,
            waiting: 0,
            fresh: 0,
            kept: 0,
        }
    }

    fn check_cap(&self, cx: &Context<'_>) -> Result<()> {
        match cx.limits().max_held {
            cap if self.waiting + self.kept < cap => Ok(()),
            cap => Err(Error::cap("the items that it holds", "max_held", cap)),
        }
    }

    /// Counts the next item of `key` in order of time.
    fn count(&mut self, key: &K, item: &T, time: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        self.check_cap(cx)?;
        let aggregate = &*self.aggregate;
        let tally = match self.tallies.get_mut(key) {
            Some(tally) => tally,
            None => self.tallies.entry(key, cx.limits().max_keys, || Tally {
                fresh: 0,
                latest: time,
                whole: None,
                each: Fifo::default(),
            })?,
        };
        if self.size != self.slide {
            let merge = |partial: &mut _, later: &_| aggregate.merge(partial, later);
            if tally.each.len() == self.size {
                tally.each.pop(merge);
            } else {
                self.kept += 1;
            }
            tally.each.push(time, aggregate.start(item, time), merge);
        } else if let Some((_, partial)) = &mut tally.whole {
            aggregate.add(partial, item, time);
        } else {
            tally.whole = Some((time, aggregate.start(item, time)));
        }
        tally.latest = tally.latest.max(time);
        tally.fresh += 1;
        self.fresh += 1;
        if tally.fresh == self.slide { self.emit(key, cx) } else { Ok(()) }
    }

    /// Fires the window that ends with the latest item of `key`, unless that has been fired.
    fn emit(&mut self, key: &K, cx: &mut Context<'_>) -> Result<()> {
        let Some(tally) = self.tallies.get_mut(key).filter(|tally| tally.fresh > 0) else {
            return Ok(());
        };
        self.fresh -= std::mem::take(&mut tally.fresh);
        let total = tally.each.total(|partial, later| self.aggregate.merge(partial, later));
        let (latest, window) =
            (tally.latest, tally.whole.take().or(tally.each.oldest().zip(total)));
        if tally.each.len() == 0 {
            self.tallies.remove(key);
        }
        if let Some((start, partial)) = window {
            let value = self.aggregate.finish(partial)?;
            let result = Windowed { key: key.clone(), start, end: latest + INSTANT, value };
            cx.typed().push_at(result, latest.max(self.reached));
        }
        Ok(())
    }

    /// Counts the waiting items of `key` up to `time`.
    fn release(&mut self, key: &K, time: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        while let Some(waiting) = self.by_key.get_mut(key)
            && let Some((time, item)) = waiting.pop_front_if(|(own, _)| *own <= time)
        {
            if waiting.is_empty() {
                self.by_key.remove(key);
            }
            self.waiting -= 1;
            self.count(key, &item, time, cx)?;
        }
        Ok(())
    }

    /// No more items of `key` come.
    fn close(&mut self, key: &K, cx: &mut Context<'_>) -> Result<()> {
        self.release(key, Timestamp::MAX, cx)?;
        self.emit(key, cx)?;
        self.kept -= self.tallies.remove(key).map_or(0, |tally| tally.each.len());
        Ok(())
    }
}

impl<K: Key, T: Data, A: Aggregate<T>> Assigner for Counts<K, T, A> {
    fn take(&mut self, batch: &mut Batch, reached: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        for (entry, time) in batch.drain_timed::<Entry<K, T>>() {
            match (entry, self.order) {
                (Entry::Item(key, item), Order::Arrival) => self.count(&key, &item, time, cx)?,
                (Entry::Item(_, item), Order::StreamTime) if time < reached => {
                    driver::late(&item, time, reached, cx);
                }
                (Entry::Item(key, item), Order::StreamTime) => {
                    self.by_stream.push((key, item), time, 0, cx.limits().max_held)?;
                }
                (Entry::Item(key, item), Order::KeyTime(lateness)) => {
                    self.check_cap(cx)?;
                    let waiting = self.by_key.entry(&key, cx.limits().max_keys, Queue::default)?;
                    let place = waiting.partition_point(|(own, _)| *own <= time);
                    waiting.change_from(place).insert(place, (time, item));
                    self.waiting += 1;
                    self.release(&key, time - lateness, cx)?;
                }
                (Entry::Tick(key), _) if time == Timestamp::MAX => self.close(&key, cx)?,
                (Entry::Tick(key), Order::KeyTime(lateness)) => {
                    self.release(&key, time - lateness, cx)?;
                }
                (Entry::Tick(_), _) => {}
            }
        }
        // An item that has just the stream's time may move it no further.
        if !self.fire(reached, cx)? {
            cx.pause();
        }
        Ok(())
    }

    fn fire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> Result<bool> {
        while cx.output(0).len() < cx.batch_size() {
            if let Some(((key, item), time, _)) = self.by_stream.pop_due(time) {
                self.count(&key, &item, time, cx)?;
            } else if self.ended {
                let keys = || self.tallies.keys().union(&self.by_key.keys()).cloned().collect();
                let reversed = || Vec::into_iter(keys()).rev().collect();
                let Some(key) = self.closing.get_or_insert_with(reversed).pop() else {
                    return Ok(true);
                };
                self.close(&key, cx)?;
            } else {
                self.reached = time;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn end(&mut self) {
        self.ended = true;
    }

    fn held(&self) -> usize {
        self.by_stream.len() + self.waiting + self.fresh
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.by_stream.state("by_stream", state)?;
        state.keyed("by_key", &mut self.by_key)?;
        state.queues("waiting", &mut self.by_key, |waiting| Some(waiting))?;
        state.keyed("tallies", &mut self.tallies)?;
        state.queues("kept", &mut self.tallies, |tally| Some(&mut tally.each.entries))?;
        state.value("reached", &mut self.reached)?;
        if state.is_restoring() {
            self.waiting = self.by_key.unordered().map(|(_, waiting)| waiting.len()).sum();
            self.fresh = self.tallies.unordered().map(|(_, tally)| tally.fresh).sum();
            self.kept = self.tallies.unordered().map(|(_, tally)| tally.each.len()).sum();
        }
        Ok(())
    }
}
