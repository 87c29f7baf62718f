//! The engine against a naive enumeration, for random patterns and events under every choice.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::enumeration::{Choice, Event, Letters, Row, Spec, Stage, enumerate};
use crate::config::Config;
use crate::pattern::program::Contiguity;
use crate::pattern::{At, Bindings, Cut, Match, Pattern};
use crate::testing::{Harness, Script};
use crate::{Keyed, Stream, Timestamp, millis, secs};

const CONTIGUITIES: [Contiguity; 3] = [Contiguity::Any, Contiguity::Next, Contiguity::Strict];
const CUTS: [Choice; 4] = [Choice::All, Choice::First, Choice::MostRecent, Choice::EveryOther];

/// How many steps each stage has.
const SHAPES: [&[usize]; 5] = [&[1], &[1, 1], &[1, 1, 1], &[2, 1], &[1, 2]];

/// Bindings of any shape, as the events of each step.
trait Steps {
    fn steps(self) -> Vec<Vec<Event>>;
}

impl Steps for At<Event> {
    fn steps(self) -> Vec<Vec<Event>> {
        vec![self].steps()
    }
}

impl Steps for Option<At<Event>> {
    fn steps(self) -> Vec<Vec<Event>> {
        Vec::from_iter(self).steps()
    }
}

impl Steps for Vec<At<Event>> {
    fn steps(self) -> Vec<Vec<Event>> {
        assert!(self.iter().all(|event| event.time.as_millis() == event.value.time));
        vec![self.into_iter().map(|event| event.value).collect()]
    }
}

impl<A: Steps> Steps for (A,) {
    fn steps(self) -> Vec<Vec<Event>> {
        self.0.steps()
    }
}

impl<A: Steps, B: Steps> Steps for (A, B) {
    fn steps(self) -> Vec<Vec<Event>> {
        [self.0.steps(), self.1.steps()].concat()
    }
}

impl<A: Steps, B: Steps, C: Steps> Steps for (A, B, C) {
    fn steps(self) -> Vec<Vec<Event>> {
        ((self.0, self.1), self.2).steps()
    }
}

/// Adds all that is said of stage `place` once its steps are there.
fn refine<B: Bindings + Steps>(
    mut pattern: Pattern<Event, B>,
    spec: &Spec,
    place: usize,
) -> Pattern<Event, B> {
    let stage = &spec.stages[place];
    pattern = match stage.contiguity {
        Contiguity::Any => pattern,
        Contiguity::Next => pattern.next(),
        Contiguity::Strict => pattern.strict(),
    };
    if stage.guarded {
        pattern = pattern.when(|bound| {
            let steps = bound.steps();
            steps.concat().last().unwrap().value >= steps[0][0].value
        });
    }
    if let Some((letters, span)) = stage.absent {
        pattern = pattern.then_absent(move |event| letters.has(event), millis(span as u64));
    }
    match spec.stages.get(place + 1).and_then(|next| next.unless) {
        Some(letters) => pattern.unless_between(move |event| letters.has(event)),
        None => pattern,
    }
}

fn unless_same<B: Bindings + Steps>(pattern: Pattern<Event, B>, spec: &Spec) -> Pattern<Event, B> {
    let Some(letters) = spec.unless_same else { return pattern };
    pattern.unless_when(move |event, bound| {
        letters.has(&event) && event.value.value == bound.steps()[0][0].value
    })
}

fn row(timed_out: bool, found: Match<impl Steps>) -> Row {
    let steps = found.bindings.steps();
    let start = steps.concat().iter().map(|event| event.time).min();
    assert_eq!(Some(found.start.as_millis()), start);
    let ids = steps.iter().map(|step| step.iter().map(|event| event.id).collect());
    (timed_out, found.end.as_millis(), ids.collect())
}

fn results<B: Bindings<Unfinished: Steps> + Steps>(
    mut pattern: Pattern<Event, B>,
    spec: &Spec,
    input: &Keyed<u8, Event>,
) -> Stream<(u8, Row)> {
    if let Some(letters) = spec.unless {
        pattern = pattern.unless(move |event| letters.has(event));
    }
    if let Some(within) = spec.within {
        pattern = pattern.within(millis(within as u64));
    }
    let matches = match (input.pattern(pattern), spec.cut) {
        (matches, Choice::All) => matches,
        (matches, Choice::First) => matches.cut(Cut::First),
        (matches, Choice::MostRecent) => matches.cut(Cut::MostRecent),
        (matches, Choice::EveryOther) => matches.cut_by(|all| (0..all.len()).rev().step_by(2)),
    };
    let matches = if spec.consume { matches.consume() } else { matches };
    let found = matches.emit_match(|found| row(false, found));
    found.pairs().merge(found.timed_out().map(|found| row(true, found)).pairs())
}

fn build(spec: &Spec, input: &Keyed<u8, Event>) -> Stream<(u8, Row)> {
    let step = |stage: usize, member: usize| {
        let letters = spec.stages[stage].steps[member];
        move |event: &Event| letters.has(event).then_some(*event)
    };
    let times = |stage: usize| spec.stages[stage].times.0..=spec.stages[stage].times.1;
    let first = Pattern::first(step(0, 0));
    if spec.stages[0].steps.len() == 2 {
        let both = refine(unless_same(first, spec).and(step(0, 1)), spec, 0);
        return results(refine(both.then(step(1, 0)).times(times(1)), spec, 1), spec, input);
    }
    let one = refine(unless_same(first.times(times(0)), spec), spec, 0);
    match spec.stages.get(1).map(|stage| stage.steps.len()) {
        None => return results(one, spec, input),
        Some(2) => {
            return results(refine(one.then(step(1, 0)).and(step(1, 1)), spec, 1), spec, input);
        }
        Some(_) => {}
    }
    let two = refine(one.then(step(1, 0)).times(times(1)), spec, 1);
    if spec.stages.len() == 2 {
        return results(two, spec, input);
    }
    results(refine(two.then(step(2, 0)).times(times(2)), spec, 2), spec, input)
}

fn random_spec(random: &mut Rng, shape: &[usize], choices: (usize, Choice, bool)) -> Spec {
    let rare = |random: &mut Rng| (random.u8(..4) == 0).then(|| Letters(1 << random.u8(..4)));
    let (mut contiguities, cut, consume) = choices;
    let mut stages = Vec::<Stage>::new();
    for &steps in shape {
        let may_be_optional = stages.last().is_some_and(|before| before.absent.is_none());
        let least = random.usize(usize::from(!may_be_optional)..=2);
        let most = [least.max(1), least + 1, usize::MAX][random.usize(..3)];
        stages.push(Stage {
            steps: (0..steps).map(|_| Letters(random.u8(1..8))).collect(),
            contiguity: CONTIGUITIES[contiguities % 3],
            times: if steps == 1 && random.bool() { (least, most) } else { (1, 1) },
            guarded: random.u8(..3) == 0,
            unless: rare(random).filter(|_| !stages.is_empty()),
            absent: rare(random).map(|letters| (letters, random.i64(1..4))),
        });
        contiguities /= 3;
    }
    let (unless, unless_same) = (rare(random), rare(random));
    let within = (unless.is_none() || random.bool()).then(|| random.i64(1..10));
    Spec { stages, within, unless, unless_same, cut, consume }
}

/// Events in order of arrival, none of them later than `lateness` allows.
fn random_events(random: &mut Rng, lateness: i64) -> Vec<Event> {
    let mut clock = -5;
    let event = |id| {
        clock += random.i64(0..3) / 2 + i64::from(random.u8(..12) == 0) * 4;
        let time = clock - random.i64(0..=lateness);
        Event { id, key: random.u8(..2), time, letter: random.u8(..4), value: random.u8(..3) }
    };
    (0..16).map(event).collect()
}

/// Gives the events their times in one of the three ways that the operator tells apart.
fn keyed(events: &Stream<Event>, lateness: i64, way: u8) -> Keyed<u8, Event> {
    let (time, lateness) = (|e: &Event| Timestamp::from_millis(e.time), millis(lateness as u64));
    match way {
        0 => events.event_time(time, lateness).key_by(|event| event.key),
        1 => events.event_time(time, lateness).merge(Stream::empty()).key_by(|event| event.key),
        _ => events.key_by(|event| event.key).event_time(time, lateness).into(),
    }
}

fn check(seed: u64, shape: &[usize], choices: (usize, Choice, bool)) -> usize {
    let mut random = Rng::with_seed(seed);
    let (spec, lateness, way) =
        (random_spec(&mut random, shape, choices), random.i64(0..3), random.u8(..3));
    let events = random_events(&mut random, lateness);
    let mut expected = Vec::new();
    for key in 0..2 {
        let mut own: Vec<_> = events.iter().copied().filter(|event| event.key == key).collect();
        own.sort_by_key(|event| event.time);
        expected.extend(enumerate(&spec, &own).into_iter().map(|row| (key, row)));
    }

    let mut config = Config::default();
    let mut harness = |events: Stream<Event>, batch_items| {
        config.limits.batch_items = batch_items;
        Harness::with_config(&build(&spec, &keyed(&events, lateness, way)), &config).unwrap()
    };
    // The two outputs are merged, which may interleave them in any way.
    let by_output = |mut rows: Vec<(u8, Row)>| {
        rows.sort_by_key(|(_, row)| row.0);
        rows
    };
    let whole = harness(Stream::from_iter(events.clone()), 1024).run_to_end().recording();
    let whole = by_output(whole.into_completed());
    let mut by_key = whole.clone();
    by_key.sort_by_key(|(key, _)| *key);
    assert_eq!(by_key, expected, "seed {seed}: {spec:?} over {events:?}");

    let (cut, mut saved) = (random.usize(..=events.len()), BTreeMap::new());
    let playing = |events: &[Event]| Script::new((1..).map(secs).zip(events.iter().copied()));
    let mut before = harness(playing(&events[..cut]).live(), random.usize(1..4));
    for second in (0..20).filter(|second| *second == 19 || random.bool()) {
        before.run_to(secs(second)).save(&mut saved).unwrap();
    }
    let mut after = harness(Stream::from_iter(events[cut..].to_vec()), random.usize(1..4));
    after.restore(&saved).unwrap();
    let parts = [before.recording().into_items(), after.run_to_end().recording().into_completed()];
    assert_eq!(by_output(parts.concat()), whole, "seed {seed}, restored at {cut}: {spec:?}");
    expected.iter().filter(|(_, row)| !row.0).count()
}

#[test]
fn it_equals_a_naive_enumeration_whatever_the_batches_and_wherever_it_is_restored() {
    let (mut seed, mut matching) = (0, 0);
    for shape in SHAPES {
        // Each contiguity of each stage, several times over for the shorter shapes.
        for contiguities in 0..54 {
            for (cut, consume) in CUTS.into_iter().flat_map(|cut| [(cut, false), (cut, true)]) {
                seed += 1;
                matching += u64::from(check(seed, shape, (contiguities, cut, consume)) > 0);
            }
        }
    }
    assert!(matching > seed / 2, "only {matching} of {seed} cases had a match");
}
