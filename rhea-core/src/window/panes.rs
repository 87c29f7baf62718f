//! Tumbling and sliding windows, whole or split into partials and their combination.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::Windowed;
use super::driver::{self, Assigner};
use super::front::Front;
use super::grid::{Bounds, Grid};
use super::track::{Fired, Pane, Track};
use crate::agg::Aggregate;
use crate::batch::Batch;
use crate::keyed::Entry;
use crate::operator::{Context, Output};
use crate::state::{Agenda, KeyedState, State};
use crate::time::INSTANT;
use crate::{Data, Error, Key, Result, Timestamp};

/// What one input has of one key's pane: the number of items and their partial. Its time lies in
/// that pane.
pub(super) type Share<K, P> = (K, usize, P);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Items in, windows out.
    Whole,
    /// Items in, shares out. It judges no item late, since only the combining window can know.
    Partial,
    /// Shares in, windows out.
    Combine,
}

pub(super) struct Panes<K, T, A: Aggregate<T>> {
    aggregate: Arc<A>,
    grid: Grid,
    role: Role,
    key_lateness: Option<Duration>,
    /// Unused where each key has its own time.
    front: Front<K, A::Partial>,
    tracks: KeyedState<K, Track<A::Partial>>,
    /// Where each key has its own time, this is filled only at the end.
    agenda: Agenda<K>,
    /// The key whose windows are being fired by its own time, and that time.
    firing: Option<(K, Timestamp)>,
    /// The pane last worked out, which spares the division for all keys but the first.
    recent: Bounds,
    items: usize,
    panes: usize,
    item: PhantomData<fn(T)>,
}

impl<K: Key, T: Data, A: Aggregate<T>> Panes<K, T, A> {
    pub fn new(aggregate: Arc<A>, grid: Grid, role: Role, key_lateness: Option<Duration>) -> Self {
        Self {
            aggregate,
            grid,
            role,
            key_lateness,
            front: Front::new(),
            tracks: KeyedState::new(),
            agenda: Agenda::new(),
            firing: None,
            recent: Bounds::default(),
            items: 0,
            panes: 0,
            item: PhantomData,
        }
    }

    /// Adds the leading items that fall in their key's newest pane and close no window, and
    /// returns their number. Nearly every item takes this loop or the front's.
    #[inline]
    fn add_run(&mut self, entries: &[Entry<K, T>], times: &[Timestamp]) -> usize {
        let aggregate = &*self.aggregate;
        let (own_time, lateness) =
            (self.key_lateness.is_some(), self.key_lateness.unwrap_or_default());
        let mut added = 0;
        for (entry, &time) in entries.iter().zip(times) {
            let Entry::Item(key, item) = entry else { break };
            let Some(Track { newest: Some(pane), due, .. }) = self.tracks.get_mut(key) else {
                break;
            };
            if time < pane.start || time >= pane.end || (own_time && time - lateness >= *due) {
                break;
            }
            aggregate.add(&mut pane.partial, item, time);
            pane.count += 1;
            added += 1;
        }
        self.items += added;
        added
    }

    /// The pane of `time`, with the end of its first window, unless it is in no window.
    fn pane_of(&mut self, time: Timestamp) -> Option<(Bounds, Timestamp)> {
        if time < self.recent.start || time >= self.recent.end {
            self.recent = self.grid.pane_of(time);
        }
        let due = self.recent.due?;
        Some((self.recent, if self.role == Role::Partial { self.recent.end } else { due }))
    }

    /// Adds `count` items to a pane. `update` changes its partial, or returns one if it has none.
    #[inline]
    fn add_to_pane(
        &mut self,
        key: &K,
        (Bounds { start, end, .. }, due): (Bounds, Timestamp),
        count: usize,
        cx: &Context<'_>,
        update: impl Fn(&A, Option<&mut A::Partial>) -> Option<A::Partial>,
    ) -> Result<()> {
        self.items += count;
        let known = self.tracks.get_mut(key).and_then(|track| track.find(start)).map(|pane| {
            pane.count += count;
            &mut pane.partial
        });
        let Some(partial) = update(&self.aggregate, known) else { return Ok(()) };
        self.insert_pane(key, Pane { start, end, due, count, partial }, cx)
    }

    /// Gives `key` a pane that it does not have.
    #[inline]
    fn insert_pane(&mut self, key: &K, pane: Pane<A::Partial>, cx: &Context<'_>) -> Result<()> {
        let (track, due, limits) = (self.tracks.get_mut(key), pane.due, cx.limits());
        if self.panes >= limits.max_held {
            return Err(Error::cap("the number of open windows", "max_held", limits.max_held));
        }
        self.panes += 1;
        let sooner = track.as_ref().is_none_or(|track| due < track.due);
        match track {
            Some(track) => track.insert(pane),
            None => drop(self.tracks.entry(key, limits.max_keys, || Track::new(pane))?),
        }
        if sooner && self.key_lateness.is_none() {
            self.agenda.note(due, key.clone());
        }
        Ok(())
    }

    fn add_item(
        &mut self,
        (key, item, time): (&K, &T, Timestamp),
        reached: Timestamp,
        cx: &mut Context<'_>,
    ) -> Result<()> {
        let Some(pane) = self.pane_of(time) else { return Ok(()) };
        if pane.1 <= reached && self.role == Role::Whole {
            driver::late(item, time, reached, cx);
            return Ok(());
        }
        if self.key_lateness.is_none() && pane.1 > reached && self.front.is_behind(time) {
            self.retire_front(cx)?;
            self.front.open(pane);
        }
        if self.front.contains(time) {
            self.items += 1;
            return self.front.start(key, self.aggregate.start(item, time), cx.limits().max_keys);
        }
        self.file_aside(cx)?;
        self.add_to_pane(key, pane, 1, cx, |aggregate, partial| {
            let Some(partial) = partial else { return Some(aggregate.start(item, time)) };
            aggregate.add(partial, item, time);
            None
        })
    }

    /// Ends the front's pane. It is set aside only while it is the one pane to fire next.
    fn retire_front(&mut self, cx: &Context<'_>) -> Result<()> {
        let is_whole_window = self.role == Role::Whole && !self.grid.overlaps();
        if is_whole_window && self.tracks.is_empty() && !self.front.has_set_aside() {
            self.front.set_aside();
            return Ok(());
        }
        self.file_aside(cx)?;
        self.front
            .give_up()
            .into_iter()
            .try_for_each(|(key, pane)| self.insert_pane(&key, pane, cx))
    }

    /// Moves the pane that was set aside into the keys' tracks.
    fn file_aside(&mut self, cx: &Context<'_>) -> Result<()> {
        while let Some((key, pane)) = self.front.pop_aside(Timestamp::MAX) {
            self.insert_pane(&key, pane, cx)?;
        }
        Ok(())
    }

    fn take_shares(
        &mut self,
        batch: &mut Batch,
        reached: Timestamp,
        cx: &Context<'_>,
    ) -> Result<()> {
        let shares = batch.items::<Share<K, A::Partial>>().iter().zip(batch.times());
        for ((key, count, share), &time) in shares {
            let Some(pane) = self.pane_of(time) else { continue };
            if pane.1 <= reached {
                (0..*count).for_each(|_| driver::count_late(time, reached, cx));
                continue;
            }
            self.add_to_pane(key, pane, *count, cx, |aggregate, partial| {
                let Some(partial) = partial else { return Some(share.clone()) };
                aggregate.merge(partial, share);
                None
            })?;
        }
        batch.clear();
        Ok(())
    }

    /// Fires the next window of `key` if it ends by `time`, and returns its end and its items.
    #[inline]
    fn fire_key(&mut self, key: &K, time: Timestamp) -> Option<(Timestamp, usize, A::Partial)> {
        let track = self.tracks.get_mut(key).filter(|track| track.due <= time)?;
        let end = track.due;
        let Fired { total, items, panes } = if self.grid.overlaps() && self.role != Role::Partial {
            track
                .fire_overlapping(&self.grid, |partial, later| self.aggregate.merge(partial, later))
        } else {
            let pane = track.fire_pane()?;
            Fired { total: Some(pane.partial), items: pane.count, panes: 1 }
        };
        self.items -= items;
        self.panes -= panes;
        if track.is_empty() {
            self.tracks.remove(key);
        } else if self.key_lateness.is_none() {
            self.agenda.note(track.due, key.clone());
        }
        Some((end, items, total?))
    }

    fn emit(
        &self,
        (key, end, total): (K, Timestamp, A::Partial),
        out: &mut Output<'_, Windowed<K, A::Output>>,
    ) -> Result<()> {
        let value = self.aggregate.finish(total)?;
        out.push_at(Windowed { key, start: end - self.grid.size, end, value }, end - INSTANT);
        Ok(())
    }

    /// Fires the windows that a key's own time has closed. Returns false if it ran out of room.
    fn fire_by_key_time(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let Some((key, time)) = self.firing.take() else { return Ok(true) };
        let mut out = cx.typed();
        while !out.is_full() {
            let Some((end, _, total)) = self.fire_key(&key, time) else { return Ok(true) };
            self.emit((key.clone(), end, total), &mut out)?;
        }
        self.firing = Some((key, time));
        Ok(false)
    }

    /// Keys fire in their own order, which is not that of their memory. Reading several tracks at
    /// once, just before their turn, overlaps the cache misses.
    #[inline]
    fn warm_next_tracks(&self) {
        for key in self.agenda.preview(32) {
            std::hint::black_box(self.tracks.get(key).map(Track::glance));
        }
    }

    fn fill_agenda(&mut self) {
        for (key, track) in self.tracks.unordered() {
            self.agenda.note(track.due, key.clone());
        }
    }
}

impl<K: Key, T: Data, A: Aggregate<T>> Assigner for Panes<K, T, A> {
    fn take(&mut self, batch: &mut Batch, reached: Timestamp, cx: &mut Context<'_>) -> Result<()> {
        if self.role == Role::Combine {
            return self.take_shares(batch, reached, cx);
        }
        let (entries, times) = (batch.items::<Entry<K, T>>(), batch.times());
        let mut taken = 0;
        loop {
            let before = taken;
            let run = taken..taken + self.front.reach(&times[taken..]);
            let run = (&entries[run.clone()], &times[run]);
            let in_front = self.front.add_run(&*self.aggregate, run, cx.limits().max_keys);
            self.items += in_front;
            taken += in_front;
            if times.get(taken).is_some_and(|&time| !self.front.contains(time)) {
                taken += self.add_run(&entries[taken..], &times[taken..]);
            }
            let Some((entry, &time)) = entries.get(taken).zip(times.get(taken)) else { break };
            // The front has not looked at an item that ended a run of the tracks.
            if taken > before + in_front && self.front.contains(time) {
                continue;
            }
            taken += 1;
            if let Entry::Item(key, item) = entry {
                self.add_item((key, item, time), reached, cx)?;
            }
            if let Some(key_time) = self.key_lateness.map(|lateness| time - lateness)
                && self.tracks.get(entry.key()).is_some_and(|track| track.due <= key_time)
            {
                self.firing = Some((entry.key().clone(), key_time));
                if !self.fire_by_key_time(cx)? {
                    cx.pause();
                    break;
                }
            }
        }
        batch.skip(taken);
        Ok(())
    }

    fn fire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> Result<bool> {
        if self.front.is_due(time) {
            self.retire_front(cx)?;
        }
        if self.role == Role::Partial {
            let mut out = cx.typed::<Share<K, A::Partial>>();
            while !out.is_full() {
                let Some((due, key)) = self.agenda.pop_due(time) else { return Ok(true) };
                if let Some((end, count, partial)) = self.fire_key(&key, due) {
                    out.push_at((key, count, partial), end - INSTANT);
                }
            }
            return Ok(false);
        }
        if !self.fire_by_key_time(cx)? {
            return Ok(false);
        }
        let mut out = cx.typed();
        while !out.is_full() {
            if let Some((key, pane)) = self.front.pop_aside(time) {
                self.items -= pane.count;
                self.emit((key, pane.due, pane.partial), &mut out)?;
                continue;
            }
            self.warm_next_tracks();
            let Some((due, key)) = self.agenda.pop_due(time) else { return Ok(true) };
            if let Some((end, _, total)) = self.fire_key(&key, due) {
                self.emit((key, end, total), &mut out)?;
            }
        }
        Ok(false)
    }

    fn end(&mut self) {
        if self.key_lateness.take().is_some() {
            self.fill_agenda();
        }
    }

    fn is_partial(&self) -> bool {
        self.role == Role::Partial
    }

    fn held(&self) -> usize {
        self.items
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.front.state(state)?;
        super::track::list(&mut self.tracks, state)?;
        state.value("firing", &mut self.firing)?;
        if state.is_restoring() {
            let in_tracks = self.tracks.unordered().map(|(_, track)| track.items());
            self.items = self.front.items() + in_tracks.sum::<usize>();
            self.panes = self.tracks.unordered().map(|(_, track)| track.panes()).sum();
            if self.key_lateness.is_none() {
                self.fill_agenda();
            }
        }
        Ok(())
    }
}
