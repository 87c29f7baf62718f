//! A pattern as the engine runs it: stages in a row, and what ends a match that waits in them.

use std::fmt;
use std::ops::{Range, RangeFrom, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use super::bindings::{At, View};
use super::trailing::Trailing;
use crate::time::readable;
use crate::{Error, Result, Timestamp};

/// Sets of stages are the bits of a `u64`.
const MOST_STAGES: usize = 64;

pub(super) type Test<E> = Arc<dyn Fn(&E) -> bool + Send + Sync>;
pub(super) type Guard<E> = Arc<dyn Fn(&View<'_, E>) -> bool + Send + Sync>;
pub(super) type GuardedTest<E> = Arc<dyn Fn(At<&E>, &View<'_, E>) -> bool + Send + Sync>;

/// How often a step repeats: `3`, `2..=4`, `2..5` or `1..`. See [`times`](super::Pattern::times).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    pub(super) least: usize,
    pub(super) most: usize,
}

impl Times {
    pub(super) const ONCE: Self = Self { least: 1, most: 1 };
}

impl From<usize> for Times {
    fn from(count: usize) -> Self {
        Self { least: count, most: count }
    }
}

impl From<Range<usize>> for Times {
    fn from(counts: Range<usize>) -> Self {
        Self { least: counts.start, most: counts.end.saturating_sub(1) }
    }
}

impl From<RangeInclusive<usize>> for Times {
    fn from(counts: RangeInclusive<usize>) -> Self {
        Self { least: *counts.start(), most: *counts.end() }
    }
}

impl From<RangeFrom<usize>> for Times {
    fn from(counts: RangeFrom<usize>) -> Self {
        Self { least: counts.start, most: usize::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Contiguity {
    Any,
    Next,
    Strict,
}

#[derive(Clone)]
pub(super) struct Step<E> {
    pub stage: usize,
    pub accepts: Test<E>,
    /// Each passes while a binding that it reads is missing.
    pub guards: Vec<Guard<E>>,
}

/// Where a partial match waits: for one step, for several in any order, or for time to pass.
#[derive(Clone)]
pub(super) struct Stage {
    pub steps: Range<usize>,
    pub contiguity: Contiguity,
    pub times: Times,
    pub absence: Option<Duration>,
}

/// An `unless`, with the set of stages in which it ends a match.
#[derive(Clone)]
pub(super) struct Unless<T> {
    pub stages: u64,
    pub hits: T,
}

#[derive(Clone)]
pub(super) struct Program<E> {
    pub steps: Vec<Step<E>>,
    pub stages: Vec<Stage>,
    pub unless: Vec<Unless<Test<E>>>,
    pub unless_when: Vec<Unless<GuardedTest<E>>>,
    pub within: Option<Duration>,
    pub trailing: Vec<Trailing<E>>,
    /// Matches that agree on the events of so many steps share their `last`.
    pub last_after: Option<u32>,
    /// The first misuse of the builder.
    pub fault: Option<Error>,
}

/// The set of one stage, which is empty past the last that there can be.
#[inline]
pub(super) fn only(stage: usize) -> u64 {
    if stage < MOST_STAGES { 1 << stage } else { 0 }
}

/// The set of `stage` and all behind it.
pub(super) fn onwards(stage: usize) -> u64 {
    !only(stage).wrapping_sub(1)
}

impl<E> Program<E> {
    pub fn new() -> Self {
        let (steps, stages, unless, unless_when, trailing) = Default::default();
        let (within, last_after, fault) = Default::default();
        Self { steps, stages, unless, unless_when, within, trailing, last_after, fault }
    }

    pub fn refuse_if(&mut self, faulty: bool, cause: &str, help: &str) {
        if faulty {
            self.fault.get_or_insert_with(|| Error::new(cause).help(help));
        }
    }

    /// When a match that began at `start` runs out of time.
    #[inline]
    pub fn limit(&self, start: Timestamp) -> Timestamp {
        self.within.map_or(Timestamp::MAX, |within| start + within)
    }

    /// Whether only absences are left from `stage` on, which `within` does not limit.
    pub fn has_all_events(&self, stage: usize) -> bool {
        self.steps.last().is_none_or(|step| step.stage < stage)
    }

    pub fn absences(&self) -> impl Iterator<Item = Duration> {
        self.stages.iter().filter_map(|stage| stage.absence)
    }

    /// The stages in which any event may end a match.
    pub fn restless_stages(&self) -> u64 {
        let stages = self.stages.iter().enumerate();
        let strict = stages.filter(|(_, stage)| stage.contiguity == Contiguity::Strict);
        let guarded = self.unless_when.iter().map(|unless| unless.stages);
        strict.map(|(place, _)| only(place)).chain(guarded).fold(0, |all, some| all | some)
    }

    fn ending_sets(&self) -> impl Iterator<Item = u64> {
        let guarded = self.unless_when.iter().map(|unless| unless.stages);
        self.unless.iter().map(|unless| unless.stages).chain(guarded)
    }

    /// The stages in which an `unless` can end every match that waits there.
    fn bounded_stages(&self) -> u64 {
        let guarded = self.unless_when.iter().map(|unless| {
            // An `unless_when` needs the step that it follows, which a match in that step's stage
            // is sure to have only if it started with it.
            let own = unless.stages.trailing_zeros() as usize;
            let is_sure =
                unless.stages == only(own) || (own == 0 && self.stages[0].steps.len() == 1);
            if is_sure { unless.stages } else { unless.stages & !only(own) }
        });
        let plain = self.unless.iter().map(|unless| unless.stages);
        plain.chain(guarded).fold(0, |all, some| all | some)
    }

    pub fn check(&self) -> Result<()> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        if self.stages.len() > MOST_STAGES {
            return Err(Error::new(format!("the pattern has more than {MOST_STAGES} steps"))
                .help("emit a part of it, and look for that output in a second pattern"));
        }
        if self.ending_sets().any(|stages| stages & !onwards(self.stages.len()) == 0) {
            return Err(Error::new("no step follows an `unless_between`")
                .help("put it ahead of the step that it guards, or use `then_absent`"));
        }
        let guarded = self.bounded_stages();
        let is_unbounded = |(place, stage): &(usize, &Stage)| {
            let waits = *place > 0 || stage.steps.len() > 1 || stage.times.most > 1;
            waits && self.within.is_none() && stage.absence.is_none() && guarded & only(*place) == 0
        };
        match self.stages.iter().enumerate().find(is_unbounded) {
            None => Ok(()),
            Some((_, stage)) => Err(Error::new(format!(
                "the pattern has no bound: a match could wait for its step {} for ever",
                stage.steps.end
            ))
            .help("add `.within(..)`, or an `.unless(..)` that ends it")),
        }
    }
}

/// Its shape, such as `first, then next, within 1s`.
impl<E> fmt::Display for Program<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, stage) in self.stages.iter().enumerate() {
            if let Some(span) = stage.absence {
                write!(f, ", then absent for {}", readable(span))?;
                continue;
            }
            f.write_str(if place == 0 { "first" } else { ", then" })?;
            match stage.contiguity {
                Contiguity::Any => {}
                Contiguity::Next => f.write_str(" next")?,
                Contiguity::Strict => f.write_str(" strict")?,
            }
            match stage.times {
                _ if stage.steps.len() > 1 => write!(f, " all of {}", stage.steps.len())?,
                Times::ONCE => {}
                Times { least, most: usize::MAX } => write!(f, " {least} or more times")?,
                Times { least, most } if least == most => write!(f, " {least} times")?,
                Times { least, most } => write!(f, " {least} to {most} times")?,
            }
            if self.steps[stage.steps.clone()].iter().any(|step| !step.guards.is_empty()) {
                f.write_str(" with a guard")?;
            }
            if self.ending_sets().any(|stages| stages == only(place)) {
                f.write_str(" with an unless")?;
            }
        }
        if self.ending_sets().any(|stages| stages.count_ones() > 1) {
            f.write_str(", unless")?;
        }
        if self.last_after.is_some() {
            f.write_str(", last")?;
        }
        self.trailing.iter().try_for_each(|trailing| write!(f, ", {}", trailing.description))?;
        self.within.iter().try_for_each(|within| write!(f, ", within {}", readable(*within)))
    }
}
