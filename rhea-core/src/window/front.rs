//! The newest pane of all keys together.
//!
//! Where keys share one time, nearly every item falls in the same pane. Keeping that pane's
//! partials apart makes the table that each item looks into a quarter of the size of the tracks',
//! and its cache misses are most of a window's cost. A tumbling window over items in order needs no
//! track at all: each pane is set aside when the next begins, and fired from there.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::grid::Bounds;
use super::track::Pane;
use crate::agg::Aggregate;
use crate::keyed::Entry;
use crate::state::{Extent, KeyedState, Queue, State};
use crate::{Key, Result, Timestamp};

/// A pane's start and end, and when its first window is due.
type Span = (Timestamp, Timestamp, Timestamp);

pub(super) struct Front<K, P> {
    span: Span,
    /// For each key, the number of its items and their partial.
    shares: KeyedState<K, (usize, P)>,
    /// The pane before, in order of key, if nothing has come for it since.
    aside: Queue<(K, (usize, P))>,
    aside_stored: Extent,
    aside_span: Span,
}

impl<K: Key, P: Serialize + DeserializeOwned> Front<K, P> {
    pub fn new() -> Self {
        let span = (Timestamp::MIN, Timestamp::MIN, Timestamp::MAX);
        Self {
            span,
            shares: KeyedState::new(),
            aside: Queue::default(),
            aside_stored: 0..0,
            aside_span: span,
        }
    }

    /// How many of the leading `times` fall in the pane.
    pub fn reach(&self, times: &[Timestamp]) -> usize {
        const BLOCK: usize = 16;
        if !times.first().is_some_and(|&time| self.contains(time)) {
            return 0;
        }
        // Sign bits are gathered, which needs no branch. Outside the pane one of the two is set,
        // even where a difference overflows.
        let (first, last) = (self.span.0.as_nanos(), self.span.1.as_nanos() - 1);
        let signs = |time: &Timestamp| {
            time.as_nanos().wrapping_sub(first) | last.wrapping_sub(time.as_nanos())
        };
        let is_inside = |block: &&[_; BLOCK]| block.iter().fold(0, |all, it| all | signs(it)) >= 0;
        let sure = BLOCK * times.as_chunks().0.iter().take_while(is_inside).count();
        sure + times[sure..].iter().take_while(|&&time| self.contains(time)).count()
    }

    /// Adds items that all fall in the pane, up to a tick or a key too many. Returns their number.
    #[inline]
    pub fn add_run<T, A: Aggregate<T, Partial = P>>(
        &mut self,
        aggregate: &A,
        (entries, times): (&[Entry<K, T>], &[Timestamp]),
        max_keys: usize,
    ) -> usize {
        let rows_from = |place: usize| {
            entries[place..].iter().zip(&times[place..]).map_while(|(entry, &time)| match entry {
                Entry::Item(key, item) => Some((key, (item, time))),
                Entry::Tick(_) => None,
            })
        };
        let mut added = 0;
        loop {
            added += self.shares.update_while_known(rows_from(added), |share, (item, time)| {
                aggregate.add(&mut share.1, item, time);
                share.0 += 1;
            });
            let newcomer = rows_from(added).next().filter(|_| self.shares.len() < max_keys);
            let Some((key, (item, time))) = newcomer else { return added };
            self.shares.insert(key.clone(), (1, aggregate.start(item, time)));
            added += 1;
        }
    }

    pub fn contains(&self, time: Timestamp) -> bool {
        (self.span.0..self.span.1).contains(&time)
    }

    /// Whether `time` lies past every pane that has been the front.
    pub fn is_behind(&self, time: Timestamp) -> bool {
        time >= self.span.1
    }

    pub fn is_due(&self, time: Timestamp) -> bool {
        self.span.2 <= time
    }

    /// Starts the share of a key that it does not have.
    pub fn start(&mut self, key: &K, partial: P, max_keys: usize) -> Result<()> {
        self.shares.entry(key, max_keys, || (1, partial)).map(drop)
    }

    /// Takes over a pane, once the former one has been set aside or given up.
    pub fn open(&mut self, (pane, due): (Bounds, Timestamp)) {
        self.span = (pane.start, pane.end, due);
    }

    pub fn has_set_aside(&self) -> bool {
        !self.aside.is_empty()
    }

    /// Sets the pane aside in order of key, to be fired as it is.
    pub fn set_aside(&mut self) {
        self.aside_span = self.close();
        let aside = self.aside.change_from(0);
        // Empty already; this puts its start at that of its memory, so that nothing is moved.
        aside.clear();
        aside.extend(self.shares.drain_unordered());
        aside.make_contiguous().sort_unstable_by(|a, b| a.0.cmp(&b.0));
    }

    /// The next key's part of the pane set aside, if that is due by `time`.
    pub fn pop_aside(&mut self, time: Timestamp) -> Option<(K, Pane<P>)> {
        let span = self.aside_span;
        self.aside.pop_front_if(|_| span.2 <= time).map(|share| pane_of(span, share))
    }

    /// Gives up the pane: each key's part of it, in no fixed order.
    pub fn give_up(&mut self) -> Vec<(K, Pane<P>)> {
        let span = self.close();
        self.shares.drain_unordered().map(|share| pane_of(span, share)).collect()
    }

    fn close(&mut self) -> Span {
        let closed = (self.span.1, self.span.1, Timestamp::MAX);
        std::mem::replace(&mut self.span, closed)
    }

    pub fn items(&self) -> usize {
        let aside = self.aside.iter().map(|(_, share)| share);
        self.shares.unordered().map(|(_, share)| share).chain(aside).map(|(count, _)| count).sum()
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("front_span", &mut self.span)?;
        state.value("aside_span", &mut self.aside_span)?;
        state.queue("aside", &mut self.aside, &mut self.aside_stored)?;
        state.keyed("front", &mut self.shares)
    }
}

fn pane_of<K, P>(
    (start, end, due): Span,
    (key, (count, partial)): (K, (usize, P)),
) -> (K, Pane<P>) {
    (key, Pane { start, end, due, count, partial })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_reach_ends_at_the_first_time_outside_even_where_a_difference_overflows() {
        let edges = [i64::MIN, i64::MIN + 1, -7, 0, 7, i64::MAX - 1, i64::MAX];
        let edges = edges.map(Timestamp::from_nanos);
        let mut front = Front::<(), u8>::new();
        for (start, end) in edges.into_iter().flat_map(|start| edges.map(|end| (start, end))) {
            front.open((Bounds { start, end: end.max(start), due: None }, end));
            for (odd, place) in
                edges.into_iter().flat_map(|odd| [0, 15, 16, 39].map(|at| (odd, at)))
            {
                let mut times = [start; 40];
                times[place] = odd;
                let inside = times.iter().take_while(|time| (start..end).contains(time)).count();
                assert_eq!(front.reach(&times), inside, "{start:?} to {end:?}, {odd:?} at {place}");
            }
        }
    }
}
