//! The events that wait for time to pass them, so that a pattern takes them in order.

use std::collections::BTreeSet;

use super::bindings::At;
use crate::config::Limits;
use crate::state::{Backlog, KeyedState, Queue, State, Timeline};
use crate::{Data, Error, Key, Result, Timestamp};

pub(super) struct Waiting<K, E> {
    /// Where keys share one time: the events that came in order, which most do, and the others.
    in_order: Backlog<(K, E)>,
    stragglers: Timeline<(K, E)>,
    /// Where each key has its own.
    by_key: KeyedState<K, Queue<At<E>>>,
    len: usize,
}

impl<K: Key, E: Data> Waiting<K, E> {
    pub fn new() -> Self {
        let (in_order, stragglers) = (Backlog::new(), Timeline::new());
        Self { in_order, stragglers, by_key: KeyedState::new(), len: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    fn count_one(&mut self, limits: &Limits) -> Result<()> {
        if self.len >= limits.max_held {
            let what = "the events that wait for time to pass";
            return Err(Error::cap(what, "max_held", limits.max_held));
        }
        self.len += 1;
        Ok(())
    }

    pub fn push(&mut self, key: K, event: At<E>, limits: &Limits) -> Result<()> {
        self.count_one(limits)?;
        if self.in_order.last_time().is_some_and(|last| event.time < last) {
            return self.stragglers.push((key, event.value), event.time, 0, limits.max_held);
        }
        self.in_order.push((key, event.value), event.time);
        Ok(())
    }

    pub fn earliest(&self) -> Option<Timestamp> {
        self.in_order.earliest().into_iter().chain(self.stragglers.earliest()).min()
    }

    /// Takes out the earliest event. Of two with one time, the straggler arrived later.
    pub fn pop(&mut self) -> Option<(K, At<E>)> {
        let time = self.earliest()?;
        let (key, value) = match self.in_order.earliest() {
            Some(first) if first == time => self.in_order.pop()?.0,
            _ => self.stragglers.pop_due(time)?.0,
        };
        self.len -= 1;
        Some((key, At { value, time }))
    }

    pub fn push_for(&mut self, key: &K, event: At<E>, limits: &Limits) -> Result<()> {
        self.count_one(limits)?;
        let events = self.by_key.entry(key, limits.max_keys, Queue::default)?;
        let place = events.partition_point(|other| other.time <= event.time);
        events.change_from(place).insert(place, event);
        Ok(())
    }

    /// Takes out the earliest event of `key`, if its time is `until` or earlier.
    pub fn pop_for(&mut self, key: &K, until: Timestamp) -> Option<At<E>> {
        let events = self.by_key.get_mut(key)?;
        let event = events.pop_front_if(|event| event.time <= until)?;
        if events.is_empty() {
            self.by_key.remove(key);
        }
        self.len -= 1;
        Some(event)
    }

    pub fn keys(&self) -> BTreeSet<K> {
        self.by_key.keys()
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.backlog("in_order", &mut self.in_order)?;
        self.stragglers.state("stragglers", state)?;
        state.keyed("waiting_keys", &mut self.by_key)?;
        state.queues("waiting", &mut self.by_key, |events| Some(events))?;
        if state.is_restoring() {
            let by_key: usize = self.by_key.unordered().map(|(_, events)| events.len()).sum();
            self.len = self.in_order.len() + self.stragglers.len() + by_key;
        }
        Ok(())
    }
}
