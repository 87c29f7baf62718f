//! The operator of `event_time` with a time for each key.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stamp::{self, Stamper};
use crate::batch::Batch;
use crate::keyed::Entry;
use crate::operator::{Context, RawOperator};
use crate::state::{KeyedState, State, Timers};
use crate::{Data, Key, Progress, Result, Timestamp};

#[derive(Serialize, Deserialize)]
struct KeyClock {
    /// The greatest time that an entry of the key has had, ticks included.
    reached: Timestamp,
    /// The greatest time that one of its items has had.
    greatest: Timestamp,
    /// When its last item arrived. Unknown after a restart, since time that passed meanwhile must
    /// not make the backlog late.
    #[serde(skip)]
    heard: Option<Timestamp>,
}

pub(super) struct PerKey<K, T> {
    stamper: Stamper<Entry<K, T>>,
    time_to_live: Option<Duration>,
    clocks: KeyedState<K, KeyClock>,
    /// When to look whether a key is idle, in arrival time. An item does not move its key's timer.
    checks: Timers<K, Timestamp>,
    /// The arrival time that the input has reached.
    tick: Timestamp,
}

impl<K: Key, T: Data> PerKey<K, T> {
    pub fn new(stamper: Stamper<Entry<K, T>>, time_to_live: Option<Duration>) -> Self {
        let (clocks, checks) = Default::default();
        Self { stamper, time_to_live, clocks, checks, tick: Timestamp::MIN }
    }

    #[cold]
    fn admit(&mut self, key: &K, clock: KeyClock, cx: &Context<'_>) -> Result<()> {
        let check = clock.heard.zip(self.stamper.rules.idle_after);
        self.clocks.entry(key, cx.limits().max_keys, || clock)?;
        if let Some((heard, idle_after)) = check {
            self.checks.set(key.clone(), heard + idle_after);
        }
        Ok(())
    }
}

impl<K: Key, T: Data> RawOperator for PerKey<K, T> {
    fn start(&mut self, _: &mut Context<'_>) -> Result<()> {
        if self.stamper.rules.idle_after.is_some() {
            self.clocks.keys().into_iter().for_each(|key| self.checks.set(key, Timestamp::MIN));
        }
        Ok(())
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let mut outcome = self.stamper.stamp(batch);
        let (horizon, lateness) = (self.stamper.horizon(cx), self.stamper.rules.lateness);
        let (mut removed, mut len) = (Vec::new(), batch.len());
        let rows = batch.items::<Entry<K, T>>().iter().zip(batch.times());
        for (place, (entry, &time)) in rows.enumerate() {
            let Entry::Item(key, item) = entry else {
                removed.push(place);
                continue;
            };
            let heard = self.stamper.arrivals.get(place).copied();
            match self.clocks.get_mut(key) {
                _ if time > horizon => {
                    stamp::ahead(item, time, cx);
                    removed.push(place);
                }
                Some(clock) if time < clock.reached - lateness => {
                    let was_idle = time >= clock.greatest - lateness;
                    stamp::late((Some(key), item), time, clock.reached, was_idle, cx);
                    removed.push(place);
                    // A sensor whose clock stood still catches up only if its time stops moving on.
                    if time > clock.greatest {
                        (clock.greatest, clock.heard) = (time, heard);
                    }
                }
                Some(clock) => {
                    clock.reached = clock.reached.max(time);
                    (clock.greatest, clock.heard) = (clock.greatest.max(time), heard);
                }
                None => {
                    let clock = KeyClock { reached: time, greatest: time, heard };
                    if let Err(error) = self.admit(key, clock, cx) {
                        (outcome, len) = (Err(error), place);
                        break;
                    }
                }
            }
        }
        batch.truncate(len);
        if !removed.is_empty() {
            let mut mask = vec![true; len];
            removed.into_iter().for_each(|place| mask[place] = false);
            batch.retain(&mask);
        }
        cx.output(0).append(batch);
        outcome
    }

    fn on_time(&mut self, tick: Progress, cx: &mut Context<'_>) -> Result<()> {
        self.tick = tick.time;
        self.poll(cx)
    }

    /// Moves the time of each idle key on.
    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(idle_after) = self.stamper.rules.idle_after else { return Ok(()) };
        let mut out = cx.typed::<Entry<K, T>>();
        while let Some((_, key)) = self.checks.pop_due(self.tick) {
            let Some(clock) = self.clocks.get_mut(&key) else { continue };
            let heard = *clock.heard.get_or_insert(self.tick);
            let quiet = self.tick.since(heard);
            if quiet < idle_after {
                self.checks.set(key, heard + idle_after);
            } else if self.time_to_live.is_some_and(|time_to_live| quiet >= time_to_live) {
                self.clocks.remove(&key);
                out.push_at(Entry::Tick(key), Timestamp::MAX);
            } else {
                clock.reached = clock.reached.max(clock.greatest + quiet);
                out.push_at(Entry::Tick(key.clone()), clock.reached);
                self.checks.set(key, self.tick + idle_after);
            }
            if out.is_full() {
                out.pause();
                break;
            }
        }
        Ok(())
    }

    /// A key not seen yet may come with any time, so the stream as a whole never advances.
    fn progress(&self, _: Progress) -> Progress {
        Progress::START
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("clocks", &mut self.clocks)
    }
}
