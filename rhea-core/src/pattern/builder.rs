//! The typed builder of a pattern.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::bindings::{Append, At, Bindings, EndsInStep, Last, NoLast, Reader};
use super::program::{
    Contiguity, GuardedTest, Program, Stage, Step, Test, Times, Unless, only, onwards,
};
use super::trailing::Trailing;
use crate::Data;
use crate::agg::Aggregate;

/// Steps that events of type `E` must take, in order of time.
///
/// A step is a function from an event to an optional binding. `B` is the tuple of the bindings so
/// far, each an [`At`]; guards and [`emit`](super::Matches::emit) take it apart. All closures must
/// be pure, since a step's function runs again whenever its binding is read.
///
/// A pattern must be bounded, by [`within`](Self::within), an [`unless`](Self::unless) or an
/// [absence](Self::then_absent). Planning refuses one that is not, and any other misuse.
/// ```
/// # use rhea_core::{Pattern, testing::collect};
/// let digit = |c: &char| c.to_digit(10);
/// let open = |c: &char| (*c == '(').then_some(());
/// let inside = Pattern::first(open).then(digit).unless(|c| *c == ')');
/// assert_eq!(collect("1(23)4".chars(), |s| s.pattern(inside).emit(|(_, n)| *n).into()), [2, 3]);
/// ```
#[must_use = "a pattern is looked for with `Stream::pattern`"]
pub struct Pattern<E: 'static, B: Bindings, L = NoLast> {
    pub(super) program: Program<E>,
    pub(super) readers: B::Readers<E>,
    last: PhantomData<L>,
}

crate::brief_debug!([E, B: Bindings, L] Pattern<E, B, L>);

impl<E: Data, B: Bindings, L> Clone for Pattern<E, B, L> {
    fn clone(&self) -> Self {
        Self::of(self.program.clone(), self.readers.clone())
    }
}

impl<E: Data, X: Data> Pattern<E, (At<X>,)> {
    /// Starts a match at each event that `step` accepts.
    #[doc(alias("await", "begin"))]
    pub fn first(step: impl Fn(&E) -> Option<X> + Send + Sync + 'static) -> Self {
        let mut program = Program::new();
        open_stage(&mut program, None);
        let reader = add_step(&mut program, step);
        Self::of(program, (reader,))
    }
}

impl<E: Data, B: Bindings, L> Pattern<E, B, L> {
    fn of(program: Program<E>, readers: B::Readers<E>) -> Self {
        Self { program, readers, last: PhantomData }
    }

    /// Goes on with a later event that `step` accepts: with every such event, unless
    /// [`next`](Self::next) or [`strict`](Self::strict) follows.
    #[doc(alias("on", "followed_by"))]
    pub fn then<X: Data>(
        mut self,
        step: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
    ) -> Pattern<E, B::With, L>
    where
        B: Append<At<X>>,
    {
        open_stage(&mut self.program, None);
        let reader = add_step(&mut self.program, step);
        Pattern::of(self.program, B::append(self.readers, reader))
    }

    /// Needs another event too, before or after that of the step before. The steps that `and`
    /// joins have one contiguity, and cannot repeat.
    pub fn and<X: Data>(
        mut self,
        step: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
    ) -> Pattern<E, B::With, L>
    where
        B: Append<At<X>>,
    {
        let repeats = self.stage_of_events("and").times != Times::ONCE;
        self.program.refuse_if(repeats, "`and` follows a step that repeats", REPEAT_APART);
        let reader = add_step(&mut self.program, step);
        Pattern::of(self.program, B::append(self.readers, reader))
    }

    /// Lets the step before also take the events that `step` accepts. Where both accept an event,
    /// the earlier gives the binding.
    pub fn or(mut self, step: impl Fn(&E) -> Option<B::Value> + Send + Sync + 'static) -> Self
    where
        B: EndsInStep,
    {
        self.stage_of_events("or");
        let (accepts, other) = step_of(self.program.steps.len() - 1, step);
        let reader = B::last_reader(&mut self.readers);
        let former = reader.clone();
        *reader = Arc::new(move |view| former(view).or_else(|| other(view)));
        let own = self.last_step();
        let (former, is_guarded) = (own.accepts.clone(), !own.guards.is_empty());
        own.accepts = Arc::new(move |event| former(event) || accepts(event));
        self.program.refuse_if(is_guarded, "`or` follows `when`", "put `or` first");
        self
    }

    /// Repeats the step before, whose binding becomes a `Vec`. It matches at every count in
    /// `times`, with the step's contiguity between its events. From zero, the step is optional.
    ///
    /// A guard ahead of `times` sees the event in hand. One behind it sees all so far, that one last.
    pub fn times(mut self, times: impl Into<Times>) -> Pattern<E, B::Repeated, L>
    where
        B: EndsInStep,
    {
        let times = times.into();
        let stage = self.stage_of_events("times");
        stage.times = times;
        let is_joined = stage.steps.len() > 1;
        let program = &mut self.program;
        program.refuse_if(is_joined, "`times` follows `and`", REPEAT_APART);
        let is_empty = times.most < times.least.max(1);
        program.refuse_if(is_empty, "`times` allows no event", "give a count of 1 or more");
        let before = program.stages.iter().nth_back(1);
        program.refuse_if(
            times.least == 0 && before.is_none_or(|stage| stage.absence.is_some()),
            "a step at the start or after an absence is optional",
            "count its `times` from 1",
        );
        let (step, one) =
            (program.steps.len() as u32 - 1, B::last_reader(&mut self.readers).clone());
        let all: Reader<E, _> = Arc::new(move |view| {
            let all: Vec<_> =
                view.repeats_of(step).map(|view| one(&view)).collect::<Option<_>>()?;
            (times.least == 0 || !all.is_empty()).then_some(all)
        });
        Pattern::of(self.program, B::repeat(self.readers, all))
    }

    /// Has the step before take only the first event that fits it and its guards.
    pub fn next(mut self) -> Self {
        self.stage_of_events("next").contiguity = Contiguity::Next;
        self
    }

    /// Has the step before take only the very next event of the key. If that does not fit, the
    /// match ends.
    pub fn strict(mut self) -> Self {
        self.stage_of_events("strict").contiguity = Contiguity::Strict;
        self
    }

    /// Has the step before take an event only if `guard` holds of the bindings so far.
    #[doc(alias("where", "guard"))]
    pub fn when(mut self, guard: impl Fn(B) -> bool + Send + Sync + 'static) -> Self {
        self.stage_of_events("when");
        let readers = self.readers.clone();
        let guards = &mut self.last_step().guards;
        guards.push(Arc::new(move |view| B::read(&readers, view).is_none_or(&guard)));
        self
    }

    /// Ends every partial match at an event that `ends` accepts, wherever it is written. That event
    /// takes no step of theirs, but may start a new match.
    pub fn unless(mut self, ends: impl Fn(&E) -> bool + Send + Sync + 'static) -> Self {
        self.program.unless.push(Unless { stages: onwards(0), hits: Arc::new(ends) });
        self
    }

    /// [`unless`](Self::unless) that sees the bindings so far, and applies once a match has them.
    pub fn unless_when(mut self, ends: impl Fn(At<&E>, B) -> bool + Send + Sync + 'static) -> Self {
        let (stage, step) = (self.program.stages.len() - 1, self.program.steps.len() as u32 - 1);
        let hits = self.guarded(ends);
        let is_absence = self.program.stages[stage].absence.is_some();
        // A match that has this step may still wait in its stage, to repeat it or for an `and`.
        let hits: GuardedTest<E> = Arc::new(move |event, view| {
            let has_step = !is_absence && view.event_of(step).is_some();
            (view.stage > stage || has_step) && hits(event, view)
        });
        self.program.unless_when.push(Unless { stages: onwards(stage), hits });
        self
    }

    /// [`unless`](Self::unless) for one step: it is written between two steps, and applies while a
    /// match waits for the second, or for a repeat of it.
    #[doc(alias = "not_followed_by")]
    pub fn unless_between(mut self, ends: impl Fn(&E) -> bool + Send + Sync + 'static) -> Self {
        let stages = only(self.program.stages.len());
        self.program.unless.push(Unless { stages, hits: Arc::new(ends) });
        self
    }

    /// [`unless_between`](Self::unless_between) that sees the bindings so far.
    pub fn unless_between_when(
        mut self,
        ends: impl Fn(At<&E>, B) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (stages, hits) = (only(self.program.stages.len()), self.guarded(ends));
        self.program.unless_when.push(Unless { stages, hits });
        self
    }

    /// Goes on once `span` has passed since the step before with no event that `ends` accepts.
    /// At the end of a pattern, that is a match stamped with the deadline. It needs no further event.
    pub fn then_absent(
        self,
        ends: impl Fn(&E) -> bool + Send + Sync + 'static,
        span: Duration,
    ) -> Self {
        self.unless_between(ends).then_wait(span)
    }

    /// [`then_absent`](Self::then_absent) that sees the bindings so far.
    pub fn then_absent_when(
        self,
        ends: impl Fn(At<&E>, B) -> bool + Send + Sync + 'static,
        span: Duration,
    ) -> Self {
        self.unless_between_when(ends).then_wait(span)
    }

    /// Needs a match's last event to come less than `span` after its first. A closing absence may
    /// run past that. Given twice, the shorter holds.
    pub fn within(mut self, span: Duration) -> Self {
        self.program.refuse_if(span.is_zero(), "`within` is zero", "give a longer time");
        self.program.within = Some(self.program.within.map_or(span, |former| former.min(span)));
        self
    }

    /// Binds `aggregate` of what `select` makes of the key's events in the last `span`, whether or
    /// not they are in a match. It is `None` if there are none.
    ///
    /// The window is `(now - span, now]` wherever the binding is read, and includes the event in hand.
    pub fn trailing<X, A: Aggregate<X>>(
        mut self,
        select: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
        aggregate: A,
        span: Duration,
    ) -> Pattern<E, B::With, L>
    where
        X: 'static,
        B: Append<Option<A::Output>>,
    {
        let program = &mut self.program;
        program.refuse_if(span.is_zero(), "a trailing window is empty", "give a longer time");
        program.fault = program.fault.take().or(aggregate.check().err());
        let place = program.trailing.len();
        program.trailing.push(Trailing::new(select, aggregate, span));
        let reader: Reader<E, _> = Arc::new(move |view| {
            Some(view.trails[place].value().and_then(|value| value.downcast_ref()).cloned())
        });
        Pattern::of(self.program, B::append(self.readers, reader))
    }

    fn then_wait(mut self, span: Duration) -> Self {
        self.program.refuse_if(span.is_zero(), "an absence has no length", "give a longer time");
        open_stage(&mut self.program, Some(span));
        self
    }

    fn guarded(&self, ends: impl Fn(At<&E>, B) -> bool + Send + Sync + 'static) -> GuardedTest<E> {
        let readers = self.readers.clone();
        Arc::new(move |event, view| B::read(&readers, view).is_some_and(|bound| ends(event, bound)))
    }

    fn last_step(&mut self) -> &mut Step<E> {
        self.program.steps.last_mut().expect("a pattern starts with a step")
    }

    /// The last stage, for `method`, which makes no sense of an absence.
    fn stage_of_events(&mut self, method: &str) -> &mut Stage {
        let last = self.program.stages.len() - 1;
        self.program.refuse_if(
            self.program.stages[last].absence.is_some(),
            &format!("`{method}` follows an absence, which takes no event"),
            "move it ahead of `then_absent`; `then_absent_when` gives an absence a guard",
        );
        &mut self.program.stages[last]
    }
}

impl<E: Data, B: Bindings> Pattern<E, B> {
    /// Binds what was last emitted by a match that shares the events of the steps so far, with its
    /// time. It is `None` until there is one. `O` is the type that `emit` gives.
    pub fn last<O: Data>(mut self) -> Pattern<E, B::With, Last<O>>
    where
        B: Append<Option<At<O>>>,
    {
        self.program.last_after = Some(self.program.steps.len() as u32);
        let reader: Reader<E, _> =
            Arc::new(|view| Some(view.last.and_then(|last| last.downcast_ref()).cloned()));
        Pattern::of(self.program, B::append(self.readers, reader))
    }
}

const REPEAT_APART: &str = "emit the part that `and` joins, and repeat it in a second pattern";

fn open_stage<E>(program: &mut Program<E>, absence: Option<Duration>) {
    let steps = program.steps.len()..program.steps.len();
    program.stages.push(Stage { steps, contiguity: Contiguity::Any, times: Times::ONCE, absence });
}

/// Adds a step to the last stage, and returns the reader of its binding.
fn add_step<E: Data, X: Data>(
    program: &mut Program<E>,
    step: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
) -> Reader<E, At<X>> {
    let (accepts, reader) = step_of(program.steps.len(), step);
    let stage = program.stages.len() - 1;
    program.steps.push(Step { stage, accepts, guards: Vec::new() });
    program.stages[stage].steps.end += 1;
    reader
}

fn step_of<E: Data, X: Data>(
    place: usize,
    step: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
) -> (Test<E>, Reader<E, At<X>>) {
    let test = Arc::new(step);
    let bind = test.clone();
    let reader: Reader<E, _> = Arc::new(move |view| {
        let event = view.event_of(place as u32)?;
        Some(At { value: bind(&event.value)?, time: event.time })
    });
    (Arc::new(move |event| test(event).is_some()), reader)
}
