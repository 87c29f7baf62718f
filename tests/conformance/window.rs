//! Cases of the kinds `window` and `join`.

use std::time::Duration;

use rhea::adapter::End;
use rhea::config::Config;
use rhea::testing::{Harness, Script};
use rhea::window::Windows;
use rhea::{Data, Key, Stream, Timestamp, Window, Windowed, Within, agg, millis};
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::pool::{self, SKILL};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WindowCase {
    inputs: usize,
    keyed: bool,
    lateness: u64,
    at_least: Option<Number>,
    windows: Vec<Shape>,
    aggregates: Vec<Aggregate>,
    events: Vec<Arrival>,
    expect: Expect<Vec<Option<Number>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JoinCase {
    keyed: bool,
    lateness: u64,
    lower: i64,
    upper: i64,
    events: Vec<Arrival>,
    expect: Expect<(i64, u64, u64)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect<R> {
    pub rows: Vec<R>,
    pub late: Vec<u64>,
}

/// A time, a key, a value and an input.
type Arrival = (i64, i64, Number, usize);

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Number {
    Finite(f64),
    Other(NonFinite),
}

#[derive(Clone, Copy, Deserialize)]
enum NonFinite {
    NaN,
    #[serde(rename = "inf")]
    Above,
    #[serde(rename = "-inf")]
    Below,
}

impl Number {
    fn get(self) -> f64 {
        match self {
            Self::Finite(number) => number,
            Self::Other(NonFinite::NaN) => f64::NAN,
            Self::Other(NonFinite::Above) => f64::INFINITY,
            Self::Other(NonFinite::Below) => f64::NEG_INFINITY,
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Shape {
    Tumbling { size: u64, offset: i64 },
    Sliding { size: u64, slide: u64, offset: i64 },
    Session { gap: u64 },
    Count { n: usize },
}

impl Shape {
    fn window(self, unit: Unit) -> Window {
        let shift = |offset: i64, period: u64| {
            unit.span(offset.checked_rem_euclid(period.cast_signed()).unwrap_or(0).cast_unsigned())
        };
        match self {
            Self::Tumbling { size, offset } => {
                Window::tumbling(unit.span(size)).offset(shift(offset, size))
            }
            Self::Sliding { size, slide, offset } => {
                Window::sliding(unit.span(size), unit.span(slide)).offset(shift(offset, slide))
            }
            Self::Session { gap } => Window::session(unit.span(gap)),
            Self::Count { n } => Window::count(n),
        }
    }
}

/// How many nanoseconds stand for one millisecond of a case.
#[derive(Clone, Copy)]
struct Unit(i64);

impl Unit {
    const MILLISECOND: Self = Self(1_000_000);

    /// A result is stamped with the last instant of its window, which a case takes to be a
    /// millisecond long. Only a session over such results can tell, and runs in our own instants.
    fn for_windows(windows: &[Shape]) -> Self {
        let tells = windows.iter().skip(1).any(|shape| matches!(shape, Shape::Session { .. }));
        if tells { Self(1) } else { Self::MILLISECOND }
    }

    fn span(self, count: u64) -> Duration {
        Duration::from_nanos(count.saturating_mul(self.0.cast_unsigned()))
    }

    fn time(self, count: i64) -> Timestamp {
        Timestamp::from_nanos(count.saturating_mul(self.0))
    }
}

/// In the order in which [`summarise`] computes them.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Aggregate {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    First,
    Last,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Event {
    index: u64,
    time: Timestamp,
    key: i64,
    value: f64,
}

#[derive(Clone, Serialize, Deserialize)]
enum Seen<R> {
    Row(R),
    Late(u64),
}

/// The events that are on time, by input, and the indices of the others.
fn inputs(
    events: &[Arrival],
    count: usize,
    keyed: bool,
    lateness: u64,
    unit: Unit,
) -> Outcome<(Vec<Stream<Event>>, Stream<u64>)> {
    let mut scripts = vec![Vec::new(); count];
    for (index, &(time, key, value, input)) in (0..).zip(events) {
        let (time, key) = (unit.time(time), if keyed { key } else { 0 });
        let script = scripts.get_mut(input).ok_or(format!("there is no input {input}"))?;
        script.push((arrival(index as usize), Event { index, time, key, value: value.get() }));
    }
    let (on_time, late): (_, Vec<_>) = scripts
        .into_iter()
        .map(|script| {
            let live = Script::new(script).complete(arrival(events.len())).live();
            let timed = live.event_time(|event| event.time, unit.span(lateness));
            (Stream::from(&timed), timed.late().map(|event| event.index))
        })
        .unzip();
    Ok((on_time, Stream::merge_all(late)))
}

fn in_virtual_time<T: Data>(stream: &Stream<T>, config: &Config) -> Outcome<Vec<T>> {
    let mut harness = Harness::with_config(stream, config).map_err(|error| error.to_string())?;
    let recording = harness.run_to_end().recording();
    match recording.end {
        Some((_, End::Complete)) => Ok(recording.into_items()),
        end => Err(format!("expected completion, got {end:?}")),
    }
}

/// When the event of this index arrives. On a pool that is in real time, so it is soon.
pub fn arrival(index: usize) -> Duration {
    Duration::from_micros(20) * index as u32
}

/// Runs to completion, checks the late events, and returns the rows.
pub fn run<R: Data>(
    rows: &Stream<R>,
    late: &Stream<u64>,
    expected_late: &[u64],
    config: &Config,
) -> Outcome<Vec<R>> {
    let both = rows.map(Seen::Row).merge(late.map(Seen::Late));
    let seen = match &*config.strategies.evaluation {
        "timely" => pool::run(&both, config)?,
        _ => in_virtual_time(&both, config)?,
    };
    let (mut rows, mut late) = (Vec::new(), Vec::new());
    for seen in seen {
        match seen {
            Seen::Row(row) => rows.push(row),
            Seen::Late(index) => late.push(index),
        }
    }
    late.sort_unstable();
    if late != expected_late {
        return Err(format!("expected the late events {expected_late:?}, got {late:?}"));
    }
    Ok(rows)
}

/// A key and a value.
type Reading = (i64, f64);

fn summarise<K: Key>(
    windows: &Windows<K, Reading>,
    key_of: fn(K) -> i64,
) -> Stream<Windowed<i64, [f64; 7]>> {
    let value = |reading: &Reading| reading.1;
    let all = (
        agg::count(),
        agg::sum(value),
        agg::mean(value),
        agg::min(value),
        agg::max(value),
        agg::first(value),
        agg::last(value),
    );
    windows.aggregate(all).map(move |Windowed { key, start, end, value, .. }| {
        let (count, sum, mean, min, max, first, last) = value;
        let value = [count as f64, sum, mean, min, max, first, last];
        Windowed::new(key_of(key), start, end, value)
    })
}

pub fn check_window(case: &WindowCase, config: &Config) -> Outcome {
    let unit = Unit::for_windows(&case.windows);
    let (inputs, late) = inputs(&case.events, case.inputs, case.keyed, case.lateness, unit)?;
    let merged = if let [only] = &inputs[..] { only.clone() } else { Stream::merge_all(inputs) };
    let mut readings = merged.map(|event| (event.key, event.value));
    if let Some(least) = case.at_least.map(Number::get) {
        readings = readings.filter(move |reading| reading.1 >= least);
    }
    let apply = |readings: &Stream<Reading>, shape: &Shape| match case.keyed {
        true => {
            let spread = readings.key_by(|reading| reading.0).partitioned(SKILL);
            summarise(&spread.window(shape.window(unit)), |key| key)
        }
        false => summarise(&readings.window(shape.window(unit)), |()| 0),
    };
    let (last, earlier) = case.windows.split_last().ok_or("the case has no window")?;
    for shape in earlier {
        readings = apply(&readings, shape).map(|w| (w.key, w.value[Aggregate::Sum as usize]));
    }
    let mut results = run(&apply(&readings, last), &late, &case.expect.late, config)?;
    results.sort_by_key(|result| result.key);

    let bound = |time: Timestamp| {
        (!matches!(last, Shape::Count { .. })).then(|| time.as_nanos() as f64 / unit.0 as f64)
    };
    let rows = results.iter().map(|result| {
        let place = [Some(result.key as f64), bound(result.start), bound(result.end)];
        let values = case.aggregates.iter().map(|&wanted| Some(result.value[wanted as usize]));
        place.into_iter().chain(values).collect()
    });
    let expected =
        case.expect.rows.iter().map(|row| row.iter().map(|n| n.map(Number::get)).collect());
    let (rows, expected): (Vec<Vec<_>>, Vec<Vec<_>>) = (rows.collect(), expected.collect());
    let differs = |&place: &usize| !agree(rows.get(place), expected.get(place));
    match (0..rows.len().max(expected.len())).find(differs) {
        Some(place) => Err(format!(
            "expected row {place} to be {:?}, got {:?}",
            expected.get(place),
            rows.get(place)
        )),
        None => Ok(()),
    }
}

fn agree(a: Option<&Vec<Option<f64>>>, b: Option<&Vec<Option<f64>>>) -> bool {
    let Some((a, b)) = a.zip(b).filter(|(a, b)| a.len() == b.len()) else { return false };
    a.iter().zip(b).enumerate().all(|(column, (&a, &b))| match a.zip(b) {
        // A relative tolerance would let the bounds of a window of this century be 30 minutes off.
        Some((a, b)) if column < 3 => (a - b).abs() < 0.01,
        Some((a, b)) if a.is_finite() && b.is_finite() => {
            (a - b).abs() <= 1e-9 * a.abs().max(b.abs())
        }
        Some((a, b)) => a == b || (a.is_nan() && b.is_nan()),
        None => a.is_none() && b.is_none(),
    })
}

pub fn check_join(case: &JoinCase, config: &Config) -> Outcome {
    let (inputs, late) = inputs(&case.events, 2, case.keyed, case.lateness, Unit::MILLISECOND)?;
    let [lower, upper] = [case.lower, case.upper].map(|bound| millis(bound.unsigned_abs()));
    let within = match (case.lower < 0, case.upper < 0) {
        (true, true) => Within::before(upper..=lower),
        (true, false) => Within::around(lower, upper),
        (false, false) => Within::after(lower..=upper),
        (false, true) => return Err("the interval is empty".into()),
    };
    let [left, right] = [0, 1].map(|input| inputs[input].key_by(|event| event.key));
    let pairs = left.partitioned(SKILL).join(right, within).pairs();
    let pairs = pairs.map(|(key, (left, right))| (key, left.index, right.index));
    let (mut rows, mut expected) =
        (run(&pairs, &late, &case.expect.late, config)?, case.expect.rows.clone());
    rows.sort_unstable();
    expected.sort_unstable();
    if rows == expected { Ok(()) } else { Err(format!("expected {expected:?}, got {rows:?}")) }
}

#[test]
fn a_wrong_window_or_pair_is_a_failure() {
    let events = r#""keyed":true,"lateness":0,"events":[[5,1,2,0],[3,1,2,0],[6,1,4,1]]"#;
    let window = format!(
        r#"{{"id":"x","kind":"window","inputs":2,{events},"aggregates":["sum"],
            "windows":[{{"type":"tumbling","size":10,"offset":0}}],
            "expect":{{"rows":[[1,0,10,6]],"late":[1]}}}}"#
    );
    let join = format!(
        r#"{{"id":"x","kind":"join",{events},"lower":0,"upper":2,
            "expect":{{"rows":[[1,0,2]],"late":[1]}}}}"#
    );
    for (case, right, wrong) in [
        (&window, "10,6]", "10,7]"),
        (&window, "0,10,", "0,11,"),
        (&window, "[[1,0,10,6]]", "[]"),
        (&window, "[1]", "[]"),
        (&window, r#""offset""#, r#""shift":1,"offset""#),
        (&join, "[[1,0,2]]", "[[1,1,2]]"),
    ] {
        assert_eq!(crate::check(case), Ok(()));
        assert!(crate::check(&case.replace(right, wrong)).is_err(), "{wrong}");
    }
}

#[test]
fn a_session_of_results_starts_at_the_last_millisecond_of_a_window() {
    let case = r#"{"id":"x","kind":"window","inputs":1,"keyed":false,"lateness":0,
        "events":[[5,0,2,0],[12,0,3,0]],"aggregates":["sum"],
        "windows":[{"type":"tumbling","size":10,"offset":0},{"type":"session","gap":15}],
        "expect":{"rows":[[0,9,34,5]],"late":[]}}"#;
    assert_eq!(crate::check(case), Ok(()));
}
