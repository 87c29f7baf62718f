//! The partial matches of one key.

use std::cmp::Ordering;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::bindings::{At, View};
use super::program::only;
use super::trailing::Trail;
use crate::Timestamp;

/// Says that a step took an event, by the event's place in its track.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Mark {
    pub step: u32,
    pub event: u32,
}

/// A match as far as it has come. `O` is the pattern's output.
#[derive(Serialize, Deserialize)]
pub(super) struct Partial<O> {
    /// In order of step, then of event.
    pub marks: SmallVec<[Mark; 4]>,
    /// Where it waits.
    pub stage: usize,
    pub start: Timestamp,
    /// [`Timestamp::MAX`] if it has none.
    pub deadline: Timestamp,
    pub last: Option<Box<At<O>>>,
}

impl<O: Clone> Clone for Partial<O> {
    #[inline]
    fn clone(&self) -> Self {
        Self { marks: SmallVec::from_slice(&self.marks), last: self.last.clone(), ..*self }
    }
}

impl<O: 'static> Partial<O> {
    /// The empty match.
    #[inline]
    pub fn new(start: Timestamp) -> Self {
        Self { marks: SmallVec::new(), stage: 0, start, deadline: Timestamp::MAX, last: None }
    }

    #[inline]
    pub fn view<'a, E>(
        &'a self,
        events: &'a [At<E>],
        trails: &'a [Trail<E>],
        now: Timestamp,
    ) -> View<'a, E> {
        let last = self.last.as_deref().map(|last| last as _);
        View { events, marks: &self.marks, trails, last, stage: self.stage, start: self.start, now }
    }

    /// The marks of the first `steps` steps.
    pub fn prefix(&self, steps: u32) -> &[Mark] {
        &self.marks[..self.marks.partition_point(|mark| mark.step < steps)]
    }

    /// How many events it has for the steps from `step` on.
    #[inline]
    pub fn count_from(&self, step: usize) -> usize {
        self.marks.len() - self.prefix(step as u32).len()
    }

    /// Whether it has one of `events`, which are sorted.
    pub fn has_any(&self, events: &[u32]) -> bool {
        self.marks.iter().any(|mark| events.binary_search(&mark.event).is_ok())
    }

    /// The order of cuts: by events, the first step's first. Of two with the same events, the
    /// one whose earlier steps took more comes first.
    pub fn rank(&self, other: &Self) -> Ordering {
        let [own, others] = [self, other].map(|each| each.marks.iter().map(|mark| mark.event));
        own.cmp(others).then_with(|| self.marks.cmp(&other.marks))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Track<E, O> {
    /// The events that partial matches have taken, in order, each once however many share it.
    pub events: Vec<At<E>>,
    /// In order of deadline.
    pub partials: VecDeque<Partial<O>>,
    /// Holds every stage in which a match waits, and perhaps others.
    pub stages: u64,
    /// How many events were in use when the others were last swept out.
    kept: usize,
    /// The number of its trailing windows, if it has any.
    pub trail: Option<u64>,
    /// The time of the key's last event.
    pub heard: Timestamp,
    /// The time at which the agenda has it, which is no later than its next deadline.
    pub armed: Timestamp,
}

impl<E, O> Track<E, O> {
    pub fn new() -> Self {
        let (events, partials, trail) = Default::default();
        let (heard, armed) = (Timestamp::MIN, Timestamp::MAX);
        Self { events, partials, stages: 0, kept: 0, trail, heard, armed }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.partials.is_empty() && self.trail.is_none()
    }

    #[inline]
    pub fn next_deadline(&self) -> Timestamp {
        self.partials.front().map_or(Timestamp::MAX, |partial| partial.deadline)
    }

    /// Takes in all of `born`.
    #[inline]
    pub fn admit(&mut self, born: &mut Vec<Partial<O>>) {
        let mut in_order = true;
        for partial in born.drain(..) {
            in_order &= self.partials.back().is_none_or(|back| back.deadline <= partial.deadline);
            self.stages |= only(partial.stage);
            self.partials.push_back(partial);
        }
        if !in_order {
            // A stable sort merges the sorted runs that it finds.
            self.partials.make_contiguous().sort_by_key(|partial| partial.deadline);
        }
    }

    /// Drops the events that no match needs, once they may outnumber the others.
    #[inline]
    pub fn tidy(&mut self) {
        if self.partials.is_empty() {
            self.events.clear();
            (self.stages, self.kept) = (0, 0);
        } else if self.events.len() > 2 * self.kept + 8 {
            self.sweep();
        }
    }

    fn sweep(&mut self) {
        const UNUSED: u32 = u32::MAX;
        let mut places = SmallVec::<[u32; 32]>::from_elem(UNUSED, self.events.len());
        for mark in self.partials.iter().flat_map(|partial| &partial.marks) {
            places[mark.event as usize] = 0;
        }
        for (new, place) in (0..).zip(places.iter_mut().filter(|place| **place != UNUSED)) {
            *place = new;
        }
        for mark in self.partials.iter_mut().flat_map(|partial| &mut partial.marks) {
            mark.event = places[mark.event as usize];
        }
        let mut places = places.iter();
        self.events.retain(|_| places.next() != Some(&UNUSED));
        self.kept = self.events.len();
    }
}
