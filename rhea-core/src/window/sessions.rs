//! Session windows.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Windowed;
use super::driver::{self, Assigner};
use crate::agg::Aggregate;
use crate::batch::Batch;
use crate::keyed::Entry;
use crate::operator::Context;
use crate::state::{Agenda, KeyedState, State};
use crate::time::INSTANT;
use crate::{Data, Error, Key, Result, Timestamp};

#[derive(Serialize, Deserialize)]
struct Session<P> {
    start: Timestamp,
    end: Timestamp,
    count: usize,
    partial: P,
}

pub(super) struct Sessions<K, T, A: Aggregate<T>> {
    aggregate: Arc<A>,
    gap: Duration,
    key_lateness: Option<Duration>,
    /// The open sessions of each key, in order. They do not overlap, and no key has none.
    open: KeyedState<K, VecDeque<Session<A::Partial>>>,
    /// Each key is noted at or before the end of its first session. An item that prolongs the
    /// session leaves the note where it is.
    agenda: Agenda<K>,
    items: usize,
    sessions: usize,
    item: PhantomData<fn(T)>,
}

impl<K: Key, T: Data, A: Aggregate<T>> Sessions<K, T, A> {
    pub fn new(aggregate: Arc<A>, gap: Duration, key_lateness: Option<Duration>) -> Self {
        let (open, agenda) = (KeyedState::new(), Agenda::new());
        Self {
            aggregate,
            gap,
            key_lateness,
            open,
            agenda,
            items: 0,
            sessions: 0,
            item: PhantomData,
        }
    }

    fn add(&mut self, key: &K, item: &T, time: Timestamp, cx: &Context<'_>) -> Result<()> {
        let (end, limits) = (time + self.gap, cx.limits());
        let open = match self.open.get_mut(key) {
            Some(open) => open,
            None => self.open.entry(key, limits.max_keys, VecDeque::new)?,
        };
        self.items += 1;
        let place = open.partition_point(|session| session.end <= time);
        // A session lasts at least the gap, so an item can bridge two at most.
        let bridged = open.get(place + 1).is_some_and(|next| next.start < end);
        let next = if bridged { open.remove(place + 1) } else { None };
        if let Some(session) = open.get_mut(place).filter(|session| session.start < end) {
            self.aggregate.add(&mut session.partial, item, time);
            (session.start, session.end) = (session.start.min(time), session.end.max(end));
            session.count += 1;
            if let Some(next) = next {
                self.aggregate.merge(&mut session.partial, &next.partial);
                (session.end, session.count) = (next.end, session.count + next.count);
                self.sessions -= 1;
            }
            return Ok(());
        }
        if self.sessions >= limits.max_held {
            return Err(Error::cap("the number of open windows", "max_held", limits.max_held));
        }
        self.sessions += 1;
        let partial = self.aggregate.start(item, time);
        open.insert(place, Session { start: time, end, count: 1, partial });
        if place == 0 && self.key_lateness.is_none() {
            self.agenda.note(end, key.clone());
        }
        Ok(())
    }

    /// Fires the sessions of `key` that end by `time`.
    fn fire_key(&mut self, key: &K, time: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        let Some(open) = self.open.get_mut(key) else { return Ok(()) };
        while let Some(Session { start, end, count, partial }) =
            open.pop_front_if(|s| s.end <= time)
        {
            self.items -= count;
            self.sessions -= 1;
            let value = self.aggregate.finish(partial)?;
            cx.typed().push_at(Windowed { key: key.clone(), start, end, value }, end - INSTANT);
        }
        match open.front() {
            None => drop(self.open.remove(key)),
            Some(next) if self.key_lateness.is_none() => self.agenda.note(next.end, key.clone()),
            Some(_) => {}
        }
        Ok(())
    }

    /// Whether a session that has fired might have taken an item of this time.
    fn is_late(&self, key: &K, time: Timestamp, reached: Timestamp) -> bool {
        let first = || self.open.get(key)?.front();
        time < reached && first().is_none_or(|session| time < session.start)
    }

    fn fill_agenda(&mut self) {
        for (key, open) in self.open.unordered() {
            open.front().into_iter().for_each(|first| self.agenda.note(first.end, key.clone()));
        }
    }
}

impl<K: Key, T: Data, A: Aggregate<T>> Assigner for Sessions<K, T, A> {
    fn take(&mut self, batch: &mut Batch, reached: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        for (entry, &time) in batch.items::<Entry<K, T>>().iter().zip(batch.times()) {
            match entry {
                Entry::Item(key, item) if self.is_late(key, time, reached) => {
                    driver::late(item, time, reached, cx);
                }
                Entry::Item(key, item) => self.add(key, item, time, cx)?,
                Entry::Tick(_) => {}
            }
            if let Some(lateness) = self.key_lateness {
                self.fire_key(entry.key(), time - lateness, cx)?;
            }
        }
        batch.clear();
        Ok(())
    }

    fn fire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> Result<bool> {
        while cx.output(0).len() < cx.batch_size() {
            let Some((due, key)) = self.agenda.pop_due(time) else { return Ok(true) };
            self.fire_key(&key, due, cx)?;
        }
        Ok(false)
    }

    fn end(&mut self) {
        if self.key_lateness.take().is_some() {
            self.fill_agenda();
        }
    }

    fn held(&self) -> usize {
        self.items
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("sessions", &mut self.open)?;
        if state.is_restoring() {
            let sessions = || self.open.unordered().flat_map(|(_, open)| open);
            (self.items, self.sessions) = (sessions().map(|s| s.count).sum(), sessions().count());
            if self.key_lateness.is_none() {
                self.fill_agenda();
            }
        }
        Ok(())
    }
}
