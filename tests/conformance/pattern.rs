//! Cases of the kind `pattern`.

use rhea::config::Config;
use rhea::pattern::{Append, At, Bindings, Cut, EndsInStep};
use rhea::testing::Script;
use rhea::{Pattern, Stream, Timestamp, millis};
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::pool::SKILL;
use crate::window::{Expect, arrival, run};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    keyed: bool,
    lateness: u64,
    steps: Vec<Step>,
    unless: Option<String>,
    absent: Option<Absent>,
    within: Option<u64>,
    cut: CutName,
    consumption: Consumption,
    /// A time, a key, a value and a letter.
    events: Vec<(i64, i64, f64, char)>,
    expect: Expect<Vec<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    on: String,
    contiguity: Option<Contiguity>,
    times: Option<usize>,
    guard: Option<Guard>,
    unless: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Absent {
    on: String,
    #[serde(rename = "for")]
    span: u64,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contiguity {
    Any,
    Next,
    Strict,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Guard {
    Value(Comparison, usize),
    Time(After, usize, u64),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Comparison {
    Gt,
    Lt,
    Eq,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum After {
    After,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CutName {
    All,
    First,
    MostRecent,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Consumption {
    Reuse,
    Consume,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Event {
    index: i64,
    time: Timestamp,
    key: i64,
    value: f64,
    letter: char,
}

/// Every step is given a count, so that a pattern's type depends only on its length.
type Taken = Vec<At<Event>>;

trait Steps: Bindings {
    fn steps(self) -> Vec<Taken>;
}

macro_rules! steps {
    ($($tuple:ty),*) => {$(
        impl Steps for $tuple {
            fn steps(self) -> Vec<Taken> {
                <[Taken; size_of::<Self>() / size_of::<Taken>()]>::from(self).into()
            }
        }
    )*};
}

steps!(
    (Taken,),
    (Taken, Taken),
    (Taken, Taken, Taken),
    (Taken, Taken, Taken, Taken),
    (Taken, Taken, Taken, Taken, Taken),
    (Taken, Taken, Taken, Taken, Taken, Taken)
);

fn is_any_of(letters: &str) -> impl Fn(&Event) -> bool + use<> {
    let letters = letters.to_owned();
    move |event| letters.contains(event.letter)
}

impl Guard {
    fn step(self) -> usize {
        let (Self::Value(_, step) | Self::Time(_, step, _)) = self;
        step
    }

    fn holds(self, steps: &[Taken]) -> bool {
        let [earlier, own] = [self.step(), steps.len() - 1].map(|step| steps[step].last().unwrap());
        match self {
            Self::Value(Comparison::Gt, _) => own.value.value > earlier.value.value,
            Self::Value(Comparison::Lt, _) => own.value.value < earlier.value.value,
            Self::Value(Comparison::Eq, _) => own.value.value == earlier.value.value,
            Self::Time(After::After, _, span) => own.time >= earlier.time + millis(span),
        }
    }
}

impl Step {
    fn binding(&self) -> impl Fn(&Event) -> Option<Event> + use<> {
        let accepts = is_any_of(&self.on);
        move |event| accepts(event).then_some(*event)
    }

    fn refine<B: EndsInStep<Repeated: Steps>>(
        &self,
        pattern: Pattern<Event, B>,
    ) -> Pattern<Event, B::Repeated> {
        let pattern = pattern.times(self.times.unwrap_or(1));
        let pattern = match self.contiguity {
            None | Some(Contiguity::Any) => pattern,
            Some(Contiguity::Next) => pattern.next(),
            Some(Contiguity::Strict) => pattern.strict(),
        };
        match self.guard {
            Some(guard) => pattern.when(move |bound| guard.holds(&bound.steps())),
            None => pattern,
        }
    }

    fn follow<B: Append<At<Event>, With: EndsInStep<Repeated: Steps>>>(
        &self,
        mut pattern: Pattern<Event, B>,
    ) -> Pattern<Event, <B::With as EndsInStep>::Repeated> {
        if let Some(letters) = &self.unless {
            pattern = pattern.unless_between(is_any_of(letters));
        }
        self.refine(pattern.then(self.binding()))
    }
}

impl Case {
    fn rows(&self, events: &Stream<Event>) -> Outcome<Stream<Vec<i64>>> {
        let [first, rest @ ..] = &self.steps[..] else { return Err("it has no steps".into()) };
        let one = first.refine(Pattern::first(first.binding()));
        Ok(match rest {
            [] => self.finish(one, events),
            [b] => self.finish(b.follow(one), events),
            [b, c] => self.finish(c.follow(b.follow(one)), events),
            [b, c, d] => self.finish(d.follow(c.follow(b.follow(one))), events),
            [b, c, d, e] => self.finish(e.follow(d.follow(c.follow(b.follow(one)))), events),
            [b, c, d, e, f] => {
                self.finish(f.follow(e.follow(d.follow(c.follow(b.follow(one))))), events)
            }
            _ => return Err("the runner takes at most six steps".into()),
        })
    }

    fn finish<B: Steps>(
        &self,
        mut pattern: Pattern<Event, B>,
        events: &Stream<Event>,
    ) -> Stream<Vec<i64>> {
        if let Some(Absent { on, span }) = &self.absent {
            pattern = pattern.then_absent(is_any_of(on), millis(*span));
        }
        if let Some(letters) = &self.unless {
            pattern = pattern.unless(is_any_of(letters));
        }
        if let Some(within) = self.within {
            pattern = pattern.within(millis(within));
        }
        let cut = match self.cut {
            CutName::All => Cut::All,
            CutName::First => Cut::First,
            CutName::MostRecent => Cut::MostRecent,
        };
        let indices = |bound: B| Vec::from_iter(bound.steps().concat().iter().map(|it| it.index));
        let consumes = self.consumption == Consumption::Consume;
        let rows = if self.keyed {
            let matches =
                events.key_by(|event| event.key).partitioned(SKILL).pattern(pattern).cut(cut);
            if consumes { matches.consume() } else { matches }.emit(indices).pairs()
        } else {
            let matches = events.pattern(pattern).cut(cut);
            if consumes { matches.consume() } else { matches }.emit(indices).map(|row| (0, row))
        };
        rows.map(|(key, indices)| [vec![key], indices].concat())
    }
}

pub fn check(case: &Case, config: &Config) -> Outcome {
    let events = case.events.iter().zip(0..).map(|(&(time, key, value, letter), index)| {
        let time = Timestamp::from_millis(time);
        (arrival(index as usize), Event { index, time, key, value, letter })
    });
    let live = Script::new(events).complete(arrival(case.events.len())).live();
    let timed = live.event_time(|event| event.time, millis(case.lateness));
    let late = timed.late().map(|event| event.index as u64);
    let mut rows = run(&case.rows(&timed)?, &late, &case.expect.late, config)?;
    let mut expected = case.expect.rows.clone();
    rows.sort_unstable();
    expected.sort_unstable();
    if rows == expected { Ok(()) } else { Err(format!("expected {expected:?}, got {rows:?}")) }
}
