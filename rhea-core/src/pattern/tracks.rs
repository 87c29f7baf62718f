//! The partial matches of all keys, with their deadlines.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use super::bindings::At;
use super::matcher::{Matcher, Rules};
use super::track::Track;
use crate::config::Limits;
use crate::state::{KeyedState, State};
use crate::{Data, Error, Key, Result, Timestamp};

/// How many small, emptied tracks are kept, so that a key's next match allocates nothing.
const SPARES: usize = 256;
const SMALL: usize = 16;

/// A key has a track only while it holds something, so an idle one costs nothing.
pub(super) struct Tracks<K, E, O, P> {
    pub matcher: Matcher<E, O, P>,
    tracks: KeyedState<K, Track<E, O>>,
    /// Each track at the time it is `armed` for. An entry is never moved: one that no longer fits
    /// its track is passed over. It is `None` where each key has its own time.
    agenda: Option<BinaryHeap<Reverse<(Timestamp, K)>>>,
    retention: Retention,
    spares: Vec<Track<E, O>>,
    partials: usize,
}

/// How long a track outlives its key's last event.
#[derive(Clone, Copy)]
struct Retention {
    time_to_live: Option<Duration>,
    /// The longest trailing window.
    trailing: Option<Duration>,
}

impl Retention {
    #[inline]
    fn end<E, O>(self, track: &Track<E, O>) -> Timestamp {
        let trailing = self.trailing.filter(|_| track.partials.is_empty());
        let span = self.time_to_live.into_iter().chain(trailing).min();
        span.map_or(Timestamp::MAX, |span| track.heard + span)
    }
}

impl<K: Key, E: Data, O: Data, P> Tracks<K, E, O, P> {
    pub fn new(rules: Rules<E, O, P>, share_time: bool, time_to_live: Option<Duration>) -> Self {
        let trailing = rules.program.trailing.iter().map(|trailing| trailing.span).max();
        Self {
            matcher: Matcher::new(rules),
            tracks: KeyedState::new(),
            agenda: share_time.then(BinaryHeap::new),
            retention: Retention { time_to_live, trailing },
            spares: Vec::new(),
            partials: 0,
        }
    }

    pub fn partials(&self) -> usize {
        self.partials
    }

    pub fn keys(&self) -> BTreeSet<K> {
        self.tracks.keys()
    }

    /// Takes an event, once all deadlines up to its time have expired.
    #[inline]
    pub fn on_event(&mut self, key: &K, event: At<E>, limits: &Limits) -> Result<()> {
        let hits = self.matcher.hits(&event.value);
        let opens = hits.starts || self.retention.trailing.is_some();
        if !opens && hits.stages == 0 && self.retention.time_to_live.is_none() {
            return Ok(());
        }
        let track = match self.tracks.get_mut(key) {
            Some(track) => track,
            None if opens => {
                let spare = || self.spares.pop().unwrap_or_else(Track::new);
                self.tracks.entry(key, limits.max_keys, spare)?
            }
            None => return Ok(()),
        };
        let before = track.partials.len();
        self.matcher.on_event(track, event, hits, limits.max_held)?;
        self.partials = self.partials - before + track.partials.len();
        if !arm(track, key, self.retention, &mut self.agenda) {
            self.forget(key);
        }
        match limits.max_partial_matches {
            cap if self.partials <= cap => Ok(()),
            cap => Err(Error::cap("the number of partial matches", "max_partial_matches", cap)),
        }
    }

    /// No deadline comes before this time.
    #[inline]
    pub fn next_due(&self) -> Option<Timestamp> {
        self.agenda.as_ref()?.peek().map(|Reverse((time, _))| *time)
    }

    /// Expires the agenda's first entry, and returns its key. Entries go by time, then by key.
    pub fn expire_next(&mut self, limits: &Limits) -> Result<Option<K>> {
        let Some(Reverse((time, key))) = self.agenda.as_mut().and_then(BinaryHeap::pop) else {
            return Ok(None);
        };
        if self.tracks.get(&key).is_some_and(|track| track.armed == time) {
            self.expire(&key, time, limits)?;
        }
        Ok(Some(key))
    }

    /// Expires the deadlines of `key` up to `until`.
    pub fn expire(&mut self, key: &K, until: Timestamp, limits: &Limits) -> Result<()> {
        let Some(track) = self.tracks.get_mut(key).filter(|track| track.armed <= until) else {
            return Ok(());
        };
        let before = track.partials.len();
        loop {
            let deadline = track.next_deadline();
            if deadline == Timestamp::MAX || deadline > until.min(self.retention.end(track)) {
                break;
            }
            self.matcher.on_deadline(track, deadline, limits.max_held)?;
        }
        if self.retention.end(track) <= until {
            self.matcher.clear(track);
        }
        self.partials = self.partials - before + track.partials.len();
        track.armed = Timestamp::MAX;
        if !arm(track, key, self.retention, &mut self.agenda) {
            self.forget(key);
        }
        Ok(())
    }

    fn forget(&mut self, key: &K) {
        if let Some(mut track) = self.tracks.remove(key)
            && self.spares.len() < SPARES
            && track.events.capacity().max(track.partials.capacity()) <= SMALL
        {
            track.armed = Timestamp::MAX;
            self.spares.push(track);
        }
        // Matches that finish long before their deadlines must not fill the agenda meanwhile.
        if let Some(agenda) = &mut self.agenda
            && agenda.len() > 4 * self.tracks.len() + 1024
        {
            let mut entries = std::mem::take(agenda).into_vec();
            entries.retain(|Reverse((time, key))| {
                self.tracks.get(key).is_some_and(|track| track.armed == *time)
            });
            entries.sort_unstable();
            entries.dedup();
            *agenda = entries.into();
        }
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("tracks", &mut self.tracks)?;
        self.matcher.state(state)?;
        if !state.is_restoring() {
            return Ok(());
        }
        let stages = self.matcher.rules.program.stages.len();
        let partials = || self.tracks.unordered().flat_map(|(_, track)| &track.partials);
        if partials().any(|partial| partial.stage >= stages) {
            return Err(Error::new("its saved partial matches are those of a longer pattern"));
        }
        self.partials = partials().count();
        if let Some(agenda) = &mut self.agenda {
            let armed = self.tracks.unordered().filter(|(_, track)| track.armed < Timestamp::MAX);
            *agenda = armed.map(|(key, track)| Reverse((track.armed, key.clone()))).collect();
        }
        Ok(())
    }

    /// How many keys and agenda entries it has.
    #[cfg(test)]
    pub fn footprint(&self) -> (usize, usize) {
        (self.tracks.len(), self.agenda.as_ref().map_or(0, BinaryHeap::len))
    }
}

/// Sees to it that `track` is looked at by its next deadline. Returns false if it holds nothing.
#[inline]
fn arm<K: Key, E, O>(
    track: &mut Track<E, O>,
    key: &K,
    retention: Retention,
    agenda: &mut Option<BinaryHeap<Reverse<(Timestamp, K)>>>,
) -> bool {
    if track.is_empty() {
        return false;
    }
    let due = track.next_deadline().min(retention.end(track));
    if due < track.armed {
        track.armed = due;
        if let Some(agenda) = agenda {
            agenda.push(Reverse((due, key.clone())));
        }
    }
    true
}
