//! Items that wait for time to pass them, so that they can be taken in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{KeyedState, State};
use crate::{Data, Error, Result, Timestamp};

/// An item's time, its input, and its place in the order of arrival.
type Place = (Timestamp, usize, u64);

/// Hands out items by time, then by input, then by arrival.
pub(crate) struct Timeline<T> {
    items: KeyedState<Place, T>,
    order: BinaryHeap<Reverse<Place>>,
    arrived: u64,
}

impl<T: Data> Timeline<T> {
    pub fn new() -> Self {
        Self { items: KeyedState::new(), order: BinaryHeap::new(), arrived: 0 }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Fails rather than pass `max_held`.
    pub fn push(&mut self, item: T, time: Timestamp, input: usize, max_held: usize) -> Result<()> {
        if self.len() >= max_held {
            return Err(Error::cap("the items that wait for time to pass", "max_held", max_held));
        }
        let place = (time, input, self.arrived);
        self.arrived += 1;
        self.items.insert(place, item);
        self.order.push(Reverse(place));
        Ok(())
    }

    /// The time of the next item.
    pub fn earliest(&self) -> Option<Timestamp> {
        self.order.peek().map(|Reverse((time, ..))| *time)
    }

    /// Takes out the next item with its time and input, if that time is `until` or earlier.
    pub fn pop_due(&mut self, until: Timestamp) -> Option<(T, Timestamp, usize)> {
        self.earliest().filter(|time| *time <= until)?;
        let Reverse(place) = self.order.pop()?;
        Some((self.items.remove(&place)?, place.0, place.1))
    }

    pub fn state(&mut self, field: &str, state: &mut State<'_>) -> Result<()> {
        state.keyed(field, &mut self.items)?;
        if state.is_restoring() {
            self.order = self.items.unordered().map(|(place, _)| Reverse(*place)).collect();
            self.arrived = self.order.iter().map(|Reverse(place)| place.2 + 1).max().unwrap_or(0);
        }
        Ok(())
    }
}
