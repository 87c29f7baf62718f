//! What an event, or the passing of time, does to the partial matches of one key.

use std::sync::Arc;

use super::bindings::{At, View};
use super::program::{Contiguity, Program, only};
use super::track::{Mark, Partial, Track};
use super::trailing::Trail;
use crate::state::State;
use crate::{Data, Error, Result, Timestamp};

pub(super) type Read<E, T> = Arc<dyn Fn(&View<'_, E>) -> Result<T> + Send + Sync>;
pub(super) type Choose<E> = Arc<dyn Fn(&[View<'_, E>]) -> Result<Vec<usize>> + Send + Sync>;

/// Which of the matches that complete together are emitted.
#[derive(Clone)]
pub(super) enum Selection<E> {
    All,
    First,
    MostRecent,
    By(Choose<E>),
}

/// A pattern with all that is said about its results. `O` is emitted, and `P` times out.
#[derive(Clone)]
pub(super) struct Rules<E, O, P> {
    pub program: Program<E>,
    pub selection: Selection<E>,
    pub consumes: bool,
    pub emit: Read<E, O>,
    /// `None` if nothing reads the matches that time out.
    pub time_out: Option<Read<E, P>>,
}

/// What an event is to the pattern, whatever its key holds.
#[derive(Clone, Copy)]
pub(super) struct Hits {
    /// The steps that accept it.
    steps: u64,
    /// The stages in which it ends every match.
    ends: u64,
    /// The stages in which it may change a match.
    pub stages: u64,
    /// Whether it may start one.
    pub starts: bool,
}

pub(super) struct Matcher<E, O, P> {
    pub rules: Rules<E, O, P>,
    restless: u64,
    trails: Vec<Trail<E>>,
    /// The number of the next key to get trailing windows.
    next_trail: u64,
    offspring: Offspring<O>,
    consumed: Vec<u32>,
    /// The results since the caller last took them.
    pub matched: Vec<(O, Timestamp)>,
    pub timed_out: Vec<(P, Timestamp)>,
}

/// The matches that one event or deadline has moved on.
struct Offspring<O> {
    waiting: Vec<Partial<O>>,
    complete: Vec<Partial<O>>,
}

impl<O: Data> Offspring<O> {
    /// Has `partial` wait in `stage` from `now` on, and in those that it can skip to.
    #[inline]
    fn enter<E>(
        &mut self,
        program: &Program<E>,
        mut partial: Partial<O>,
        stage: usize,
        now: Timestamp,
    ) {
        let limit = program.limit(partial.start);
        for (place, stage) in program.stages.iter().enumerate().skip(stage) {
            partial.stage = place;
            partial.deadline = match stage.absence {
                Some(span) if program.has_all_events(place) => now + span,
                Some(span) => limit.min(now + span),
                None => limit,
            };
            if stage.times.least > 0 {
                return self.waiting.push(partial);
            }
            self.waiting.push(partial.clone());
        }
        self.complete.push(partial);
    }

    /// Forks `parent` for each step of its stage that takes the last of `events`. Returns whether
    /// there was any.
    #[inline]
    fn fork<E>(
        &mut self,
        program: &Program<E>,
        parent: &Partial<O>,
        hits: Hits,
        events: &[At<E>],
        trails: &[Trail<E>],
    ) -> bool {
        let (stage, event) = (&program.stages[parent.stage], events.len() - 1);
        let (now, is_joined) = (events[event].time, stage.steps.len() > 1);
        let mut taken = false;
        for step in stage.steps.clone().filter(|step| hits.steps & only(*step) != 0) {
            let mark = Mark { step: step as u32, event: event as u32 };
            if is_joined && parent.marks.iter().any(|other| other.step == mark.step) {
                continue;
            }
            let mut child = parent.clone();
            child.marks.push(mark);
            if is_joined {
                child.marks.sort_unstable();
            }
            if program.last_after.is_some_and(|steps| mark.step < steps) {
                child.last = None;
            }
            // The guard of a later step of an `and` may have been waiting for this binding.
            let mut guards = program.steps[step..stage.steps.end].iter().flat_map(|s| &s.guards);
            if !guards.all(|guard| guard(&child.view(events, trails, now))) {
                continue;
            }
            taken = true;
            child.deadline = program.limit(child.start);
            let count = child.count_from(stage.steps.start);
            if count < stage.steps.len().max(stage.times.least) {
                self.waiting.push(child);
                continue;
            }
            if count < stage.times.most {
                self.waiting.push(child.clone());
            }
            self.enter(program, child, parent.stage + 1, now);
        }
        taken
    }
}

impl<E: Data, O: Data, P> Matcher<E, O, P> {
    pub fn new(rules: Rules<E, O, P>) -> Self {
        let (waiting, complete, consumed, matched, timed_out) = Default::default();
        let (restless, offspring) =
            (rules.program.restless_stages(), Offspring { waiting, complete });
        let trails = rules.program.trailing.iter().map(|trailing| (trailing.open)()).collect();
        Self { rules, restless, trails, next_trail: 0, offspring, consumed, matched, timed_out }
    }

    #[inline]
    pub fn hits(&self, event: &E) -> Hits {
        let program = &self.rules.program;
        let (mut steps, mut stages, mut ends) = (0, 0, 0);
        for (place, step) in program.steps.iter().enumerate() {
            let accepts = u64::from((step.accepts)(event));
            steps |= accepts << place;
            stages |= accepts << step.stage;
        }
        for unless in &program.unless {
            ends |= if (unless.hits)(event) { unless.stages } else { 0 };
        }
        Hits { steps, ends, stages: stages | ends | self.restless, starts: stages & only(0) != 0 }
    }

    /// Takes an event, once all deadlines up to its time have expired.
    #[inline]
    pub fn on_event(
        &mut self,
        track: &mut Track<E, O>,
        event: At<E>,
        hits: Hits,
        max_held: usize,
    ) -> Result<()> {
        let now = event.time;
        track.heard = now;
        self.advance_trails(track, Some(&event.value), now, max_held)?;
        if !hits.starts && hits.stages & track.stages == 0 {
            return Ok(());
        }
        if track.events.len() >= max_held.min(u32::MAX as usize) {
            return Err(Error::cap("the events that one key's matches hold", "max_held", max_held));
        }
        track.events.push(event);
        if hits.stages & track.stages != 0 {
            self.offer(track, hits);
        }
        let Self { rules, offspring, trails, .. } = self;
        if hits.starts {
            offspring.fork(&rules.program, &Partial::new(now), hits, &track.events, trails);
        }
        if offspring.waiting.is_empty() && offspring.complete.is_empty() {
            track.events.pop();
        }
        self.settle(track, now)
    }

    /// Shows the track's last event to each of its partial matches.
    fn offer(&mut self, track: &mut Track<E, O>, hits: Hits) {
        let Self { rules: Rules { program, .. }, offspring, trails, .. } = self;
        let Track { events, partials, stages, .. } = track;
        let Some(At { value, time }) = events.last() else { return };
        *stages = 0;
        partials.retain(|partial| {
            let own = only(partial.stage);
            if hits.stages & own != 0 {
                let mut guarded = program.unless_when.iter().filter(|it| it.stages & own != 0);
                let (event, view) =
                    (At { value, time: *time }, || partial.view(events, trails, *time));
                if hits.ends & own != 0 || guarded.any(|unless| (unless.hits)(event, &view())) {
                    return false;
                }
                let taken = offspring.fork(program, partial, hits, events, trails);
                match program.stages[partial.stage].contiguity {
                    Contiguity::Strict => return false,
                    Contiguity::Next if taken => return false,
                    Contiguity::Next | Contiguity::Any => {}
                }
            }
            *stages |= own;
            true
        });
    }

    /// Expires the track's next deadline, `now`.
    pub fn on_deadline(
        &mut self,
        track: &mut Track<E, O>,
        now: Timestamp,
        max_held: usize,
    ) -> Result<()> {
        self.advance_trails(track, None, now, max_held)?;
        let Rules { program, time_out, .. } = &self.rules;
        let mut expired = Vec::new();
        while let Some(partial) = track.partials.pop_front_if(|partial| partial.deadline <= now) {
            let stage = partial.stage;
            let in_time = program.has_all_events(stage) || now < program.limit(partial.start);
            if program.stages[stage].absence.is_some() && in_time {
                self.offspring.enter(program, partial, stage + 1, now);
            } else if time_out.is_some() {
                expired.push(partial);
            }
        }
        if let Some(time_out) = time_out {
            // The same events may have been waiting both for a repeat and for the step after it.
            expired.sort_unstable_by(Partial::rank);
            expired.dedup_by(|a, b| a.marks == b.marks);
            for partial in expired {
                let view = partial.view(&track.events, &self.trails, now);
                self.timed_out.push((time_out(&view)?, now));
            }
        }
        self.settle(track, now)
    }

    #[inline]
    fn advance_trails(
        &mut self,
        track: &mut Track<E, O>,
        event: Option<&E>,
        now: Timestamp,
        max_held: usize,
    ) -> Result<()> {
        if self.trails.is_empty() {
            return Ok(());
        }
        let id = *track.trail.get_or_insert(self.next_trail);
        self.next_trail = self.next_trail.max(id + 1);
        self.trails.iter_mut().try_for_each(|trail| trail.advance(id, event, now, max_held))
    }

    /// Drops all that `track` holds.
    pub fn clear(&mut self, track: &mut Track<E, O>) {
        if let Some(id) = track.trail.take() {
            self.trails.iter_mut().for_each(|trail| trail.forget(id));
        }
        track.partials.clear();
        track.tidy();
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("next_trail", &mut self.next_trail)?;
        self.trails.iter_mut().enumerate().try_for_each(|(place, trail)| trail.state(place, state))
    }

    #[inline]
    fn settle(&mut self, track: &mut Track<E, O>, now: Timestamp) -> Result<()> {
        track.admit(&mut self.offspring.waiting);
        if !self.offspring.complete.is_empty() {
            self.cut(track, now)?;
            self.emit(track, now)?;
        }
        track.tidy();
        Ok(())
    }

    /// Leaves the complete matches that pass the cut, in the order in which they are emitted.
    fn cut(&mut self, track: &Track<E, O>, now: Timestamp) -> Result<()> {
        let complete = &mut self.offspring.complete;
        complete.sort_unstable_by(Partial::rank);
        match &self.rules.selection {
            Selection::All => {}
            Selection::First => complete.truncate(1),
            Selection::MostRecent => drop(complete.drain(..complete.len() - 1)),
            Selection::By(choose) => {
                let views = complete.iter().map(|it| it.view(&track.events, &self.trails, now));
                let chosen = choose(&views.collect::<Vec<_>>())?;
                let mut offered: Vec<_> = complete.drain(..).map(Some).collect();
                let count = offered.len();
                for place in chosen {
                    let found = offered.get_mut(place).ok_or_else(|| {
                        Error::new(format!("its cut chose place {place} among {count} matches"))
                            .help("return places in the slice that the cut is given, from 0")
                    })?;
                    complete.extend(found.take());
                }
            }
        }
        Ok(())
    }

    fn emit(&mut self, track: &mut Track<E, O>, now: Timestamp) -> Result<()> {
        let Self { rules, consumed, .. } = self;
        consumed.clear();
        for complete in self.offspring.complete.drain(..) {
            if rules.consumes {
                if complete.has_any(consumed) {
                    continue;
                }
                consumed.extend(complete.marks.iter().map(|mark| mark.event));
                consumed.sort_unstable();
            }
            let output = (rules.emit)(&complete.view(&track.events, &self.trails, now))?;
            if let Some(steps) = rules.program.last_after {
                let shared = complete.prefix(steps);
                for partial in track.partials.iter_mut().filter(|it| it.prefix(steps) == shared) {
                    partial.last = Some(Box::new(At { value: output.clone(), time: now }));
                }
            }
            self.matched.push((output, now));
        }
        if !consumed.is_empty() {
            track.partials.retain(|partial| !partial.has_any(consumed));
        }
        Ok(())
    }
}
