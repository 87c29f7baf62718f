//! Patterns as plain data, and their matches found by trying every way through a list of events.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::pattern::program::Contiguity;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: usize,
    pub key: u8,
    pub time: i64,
    pub letter: u8,
    pub value: u8,
}

/// A set of letters.
#[derive(Clone, Copy, Debug)]
pub struct Letters(pub u8);

impl Letters {
    pub fn has(self, event: &Event) -> bool {
        self.0 >> event.letter & 1 == 1
    }
}

#[derive(Clone, Debug)]
pub struct Stage {
    /// Several are joined by `and`.
    pub steps: Vec<Letters>,
    pub contiguity: Contiguity,
    pub times: (usize, usize),
    /// Whether its last step's value must be at least that of the match's first step.
    pub guarded: bool,
    pub unless: Option<Letters>,
    /// The absence that follows it.
    pub absent: Option<(Letters, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    All,
    First,
    MostRecent,
    EveryOther,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub stages: Vec<Stage>,
    pub within: Option<i64>,
    pub unless: Option<Letters>,
    /// Letters that end a match if they have the value of its first step.
    pub unless_same: Option<Letters>,
    pub cut: Choice,
    pub consume: bool,
}

/// Whether it timed out, its time, and the ids of each step's events.
pub type Row = (bool, i64, Vec<Vec<usize>>);

/// The places of each step's events.
type Taken = Vec<Vec<usize>>;

/// When a match ends: a time, and the place of its event unless a deadline ends it.
type Ending = (i64, Option<usize>);

struct Search<'a> {
    spec: &'a Spec,
    events: &'a [Event],
    matches: Vec<(Ending, Taken)>,
    timed_out: Vec<(Ending, Taken)>,
}

impl Search<'_> {
    fn limit(&self, taken: &Taken) -> i64 {
        let start = taken.concat().into_iter().min().map(|place| self.events[place].time);
        start.zip(self.spec.within).map_or(i64::MAX, |(start, within)| start + within)
    }

    fn is_ended_by(&self, taken: &Taken, event: &Event) -> bool {
        let is_same = taken[0].first().is_some_and(|&at| self.events[at].value == event.value);
        self.spec.unless.is_some_and(|unless| unless.has(event))
            || self.spec.unless_same.is_some_and(|unless| unless.has(event) && is_same)
    }

    fn time_out(&mut self, taken: &Taken) {
        if self.spec.within.is_some() {
            self.timed_out.push(((self.limit(taken), None), taken.clone()));
        }
    }

    /// Goes through `stage`, whose steps start at `base`, with the events from `from` on.
    fn through(&mut self, taken: &Taken, (stage, base): (usize, usize), from: usize, at: Ending) {
        let Some(own) = self.spec.stages.get(stage) else {
            return self.matches.push((at, taken.clone()));
        };
        let steps = base..base + own.steps.len();
        let count = taken[steps.clone()].concat().len();
        if count >= own.times.0 * steps.len() {
            self.leave(taken, (stage, steps.end), from, at);
        }
        if count == own.times.1.saturating_mul(steps.len()) {
            return;
        }
        let is_empty = taken.concat().is_empty();
        for (place, event) in self.events.iter().enumerate().skip(from) {
            if event.time >= self.limit(taken) {
                break;
            }
            let is_barred = own.unless.is_some_and(|unless| unless.has(event));
            if !is_empty && (is_barred || self.is_ended_by(taken, event)) {
                return;
            }
            let mut fits = false;
            for (step, letters) in steps.clone().zip(&own.steps) {
                let mut longer = taken.clone();
                longer[step].push(place);
                // A guard waits for all the steps of an `and`.
                let is_bound = longer[steps.clone()].iter().all(|own| !own.is_empty());
                let pair = longer[0].first().zip(longer[steps.end - 1].last()).filter(|_| is_bound);
                let falls =
                    pair.is_some_and(|(a, b)| self.events[*b].value < self.events[*a].value);
                let is_free = steps.len() == 1 || taken[step].is_empty();
                if letters.has(event) && is_free && !(own.guarded && falls) {
                    fits = true;
                    self.through(&longer, (stage, base), place + 1, (event.time, Some(place)));
                }
            }
            match own.contiguity {
                Contiguity::Strict if !is_empty => return,
                Contiguity::Next if !is_empty && fits => return,
                _ => {}
            }
        }
        if !is_empty {
            self.time_out(taken);
        }
    }

    /// Goes from `stage` to the next, through the absence between them.
    fn leave(&mut self, taken: &Taken, (stage, base): (usize, usize), from: usize, at: Ending) {
        let Some((letters, span)) = self.spec.stages[stage].absent else {
            return self.through(taken, (stage + 1, base), from, at);
        };
        let limit = if stage + 1 == self.spec.stages.len() { i64::MAX } else { self.limit(taken) };
        let end = limit.min(at.0 + span);
        let during: Vec<_> = self.events[from..].iter().filter(|event| event.time < end).collect();
        if during.iter().any(|event| letters.has(event) || self.is_ended_by(taken, event)) {
            return;
        }
        if end == limit {
            return self.time_out(taken);
        }
        self.through(taken, (stage + 1, base), from + during.len(), (end, None));
    }
}

/// The results of `spec` over the events of one key, which are in order of time: first the matches
/// in order, then those that timed out.
pub fn enumerate(spec: &Spec, events: &[Event]) -> Vec<Row> {
    let mut search = Search { spec, events, matches: Vec::new(), timed_out: Vec::new() };
    let steps = spec.stages.iter().map(|stage| stage.steps.len()).sum();
    search.through(&vec![Vec::new(); steps], (0, 0), 0, (i64::MIN, None));
    let Search { mut matches, mut timed_out, .. } = search;
    for found in [&mut matches, &mut timed_out] {
        found.sort_by_key(|(at, taken)| {
            let steps = taken.iter().enumerate().flat_map(|(step, own)| vec![step; own.len()]);
            (*at, taken.concat(), steps.collect::<Vec<_>>())
        });
        found.dedup();
    }

    let mut emitted: Vec<&(Ending, Taken)> = Vec::new();
    let is_consumed = |taken: &Taken, by: &[&(Ending, Taken)]| {
        let used: BTreeSet<_> = by.iter().flat_map(|(_, taken)| taken.concat()).collect();
        spec.consume && taken.concat().iter().any(|place| used.contains(place))
    };
    for together in matches.chunk_by(|a, b| a.0 == b.0) {
        let left = together.iter().filter(|(_, taken)| !is_consumed(taken, &emitted));
        let chosen: Vec<_> = match spec.cut {
            Choice::All => left.collect(),
            Choice::First => left.take(1).collect(),
            Choice::MostRecent => left.rev().take(1).collect(),
            Choice::EveryOther => left.rev().step_by(2).collect(),
        };
        for found in chosen {
            if !is_consumed(&found.1, &emitted) {
                emitted.push(found);
            }
        }
    }
    timed_out.retain(|(at, taken)| {
        !is_consumed(taken, &emitted[..emitted.partition_point(|found| found.0 < *at)])
    });

    let row = |is_timed_out, (at, taken): &(Ending, Taken)| {
        let ids = taken.iter().map(|own| own.iter().map(|&place| events[place].id).collect());
        (is_timed_out, at.0, ids.collect())
    };
    let matched = emitted.into_iter().map(|found| row(false, found));
    matched.chain(timed_out.iter().map(|found| row(true, found))).collect()
}
