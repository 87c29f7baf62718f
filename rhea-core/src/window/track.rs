//! The panes of one key.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fifo::Fifo;
use super::grid::Grid;
use crate::state::{KeyedState, Queue, State};
use crate::{Key, Result, Timestamp};

/// The items of one key in one pane.
#[derive(Serialize, Deserialize)]
pub(super) struct Pane<P> {
    pub start: Timestamp,
    pub end: Timestamp,
    /// The end of its first window.
    pub due: Timestamp,
    pub count: usize,
    pub partial: P,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Track<P> {
    /// The latest open pane, where nearly every item goes. It needs no allocation of its own.
    pub newest: Option<Pane<P>>,
    /// The other open panes, the oldest first.
    older: Queue<Pane<P>>,
    /// The panes whose first window has fired and whose last has not, marked with their ends.
    closed: Option<Fifo<Timestamp, P>>,
    /// The end of the next window to fire.
    pub due: Timestamp,
}

/// What the firing of a window gave, and what it freed.
pub(super) struct Fired<P> {
    pub total: Option<P>,
    /// The items that are in a result for the first time.
    pub items: usize,
    pub panes: usize,
}

impl<P: Clone> Track<P> {
    pub fn new(pane: Pane<P>) -> Self {
        Self { due: pane.due, newest: Some(pane), older: Queue::default(), closed: None }
    }

    pub fn is_empty(&self) -> bool {
        self.newest.is_none() && self.closed.is_none()
    }

    pub fn panes(&self) -> usize {
        self.open().count() + self.closed.as_ref().map_or(0, |closed| closed.len())
    }

    /// How many of its items are in no result yet.
    pub fn items(&self) -> usize {
        self.open().map(|pane| pane.count).sum()
    }

    /// Reads a little of each part that the next firing reads.
    #[inline]
    pub fn glance(&self) -> (Timestamp, Option<Timestamp>, usize, Option<Timestamp>) {
        let closed = self.closed.as_ref().and_then(|closed| closed.oldest());
        (self.due, self.newest.as_ref().map(|pane| pane.due), self.older.len(), closed)
    }

    fn open(&self) -> impl Iterator<Item = &Pane<P>> {
        self.older.iter().chain(&self.newest)
    }

    pub fn find(&mut self, start: Timestamp) -> Option<&mut Pane<P>> {
        match &mut self.newest {
            Some(newest) if newest.start <= start => {
                Some(newest).filter(|pane| pane.start == start)
            }
            _ => {
                let place = self.older.binary_search_by_key(&start, |pane| pane.start).ok()?;
                self.older.change_from(place).get_mut(place)
            }
        }
    }

    /// Adds a pane that it does not have.
    pub fn insert(&mut self, pane: Pane<P>) {
        self.due = self.due.min(pane.due);
        if self.newest.as_ref().is_some_and(|newest| newest.start > pane.start) {
            let place = self.older.partition_point(|older| older.start < pane.start);
            self.older.change_from(place).insert(place, pane);
        } else if let Some(former) = self.newest.replace(pane) {
            self.older.push_back(former);
        }
    }

    fn close_oldest(&mut self, end: Timestamp) -> Option<Pane<P>> {
        if self.older.is_empty() {
            self.newest.take_if(|pane| pane.due <= end)
        } else {
            self.older.pop_front_if(|pane| pane.due <= end)
        }
    }

    /// Fires a window that is one pane.
    #[inline]
    pub fn fire_pane(&mut self) -> Option<Pane<P>> {
        let pane = self.close_oldest(self.due);
        self.skip_to_next_pane();
        pane
    }

    /// Fires a window that overlaps others.
    #[inline(always)]
    pub fn fire_overlapping(&mut self, grid: &Grid, merge: impl Fn(&mut P, &P)) -> Fired<P> {
        let (end, mut items, mut panes) = (self.due, 0, 0);
        while let Some(pane) = self.close_oldest(end) {
            items += pane.count;
            self.closed.get_or_insert_default().push(pane.end, pane.partial, &merge);
        }
        let closed = self.closed.get_or_insert_default();
        let total = closed.total(&merge);
        // Where time runs out, no window follows.
        let next_start = if end == Timestamp::MAX { end } else { end - (grid.size - grid.slide) };
        while closed.oldest().is_some_and(|pane_end| pane_end <= next_start) {
            closed.pop(&merge);
            panes += 1;
        }
        if closed.len() == 0 {
            self.closed = None;
            self.skip_to_next_pane();
        } else {
            self.due = end + grid.slide;
        }
        Fired { total, items, panes }
    }

    fn skip_to_next_pane(&mut self) {
        let next = self.open().next().map(|pane| pane.due);
        self.due = next.unwrap_or(Timestamp::MAX);
    }
}

/// Lists `tracks`. Their panes are saved one by one, since a key may have thousands.
pub(super) fn list<K: Key, P: Serialize + DeserializeOwned>(
    tracks: &mut KeyedState<K, Track<P>>,
    state: &mut State<'_>,
) -> Result<()> {
    state.keyed("tracks", tracks)?;
    state.queues("older_panes", tracks, |track| Some(&mut track.older))?;
    state.queues("closed_panes", tracks, |track| Some(&mut track.closed.as_mut()?.entries))
}
