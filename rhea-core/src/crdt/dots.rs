//! The tags of changes, and compact sets of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A replica, and the number of one of its changes, from 1.
pub(super) type Dot = (u64, u64);

/// For each replica, the first and last number of each run, in order and with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Dots(BTreeMap<u64, Vec<(u64, u64)>>);

impl Dots {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, (replica, number): Dot) -> bool {
        self.has_any(replica, (number, number))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other.runs().any(|(replica, run)| self.has_any(replica, run))
    }

    /// A dot of `replica` that is above all of its others.
    pub fn next(&self, replica: u64) -> Dot {
        let last = self.0.get(&replica).and_then(|runs| runs.last());
        (replica, last.map_or(1, |(_, last)| last.saturating_add(1)))
    }

    pub fn insert(&mut self, (replica, number): Dot) {
        self.add_run(replica, (number, number));
    }

    /// Says whether any was new.
    pub fn add_all(&mut self, other: &Self) -> bool {
        other.runs().fold(false, |grew, (replica, run)| self.add_run(replica, run) | grew)
    }

    fn runs(&self) -> impl Iterator<Item = (u64, (u64, u64))> {
        self.0.iter().flat_map(|(&replica, runs)| runs.iter().map(move |&run| (replica, run)))
    }

    fn has_any(&self, replica: u64, (first, last): (u64, u64)) -> bool {
        self.0.get(&replica).is_some_and(|runs| {
            runs.get(runs.partition_point(|run| run.1 < first)).is_some_and(|run| run.0 <= last)
        })
    }

    fn add_run(&mut self, replica: u64, (first, last): (u64, u64)) -> bool {
        let runs = self.0.entry(replica).or_default();
        let from = runs.partition_point(|run| run.1.saturating_add(1) < first);
        let touched = runs[from..].partition_point(|run| run.0 <= last.saturating_add(1));
        let touched = from..from + touched;
        let widen = |all: (u64, u64), run: &(u64, u64)| (all.0.min(run.0), all.1.max(run.1));
        let joined = runs[touched.clone()].iter().fold((first, last), widen);
        let grew = runs[touched.clone()] != [joined];
        runs.splice(touched, [joined]);
        grew
    }
}
