//! Cases of the kind `stream`: a tree of operators over live inputs.

use std::sync::Arc;

use rhea::adapter::End;
use rhea::config::Config;
use rhea::testing::{Harness, Script};
use rhea::{Error, Notice, Stream, millis};
use serde::Deserialize;

use crate::Outcome;
use crate::functions::{Binary, Test, Unary, mix};

const RUN_FOR_MS: u64 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    inputs: Vec<Timeline>,
    flow: Op,
    expect: Timeline,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Timeline {
    items: Vec<(u64, i64)>,
    end: Ending,
    at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Complete,
    Error,
    Never,
}

pub fn check(case: &Case, config: &Config) -> Outcome {
    let inputs = case.inputs.iter().map(Timeline::play).collect::<Outcome<_>>()?;
    let stream = Scope { inputs, hole: None }.build(&case.flow)?;
    let mut harness = Harness::with_config(&stream, config).map_err(|error| error.to_string())?;
    let recording = harness.run_to(millis(RUN_FOR_MS)).recording();
    let ms = |at: &std::time::Duration| at.as_millis() as u64;
    let actual = Timeline {
        items: recording.items.iter().map(|(at, item)| (ms(at), *item)).collect(),
        end: match recording.end {
            Some((_, End::Complete)) => Ending::Complete,
            Some((_, End::Error(_))) => Ending::Error,
            _ => Ending::Never,
        },
        at: recording.end.as_ref().map(|(at, _)| ms(at)),
    };
    if actual == case.expect {
        return Ok(());
    }
    Err(format!(
        "\n  expected {:?}\n       got {actual:?}\n  its end: {:?}",
        case.expect, recording.end
    ))
}

impl Timeline {
    fn play(&self) -> Outcome<Stream<i64>> {
        let script = Script::new(self.items.iter().map(|&(at, item)| (millis(at), item)));
        match (self.end, self.at) {
            (Ending::Complete, Some(at)) => Ok(script.complete(millis(at)).live()),
            (Ending::Error, Some(at)) => Ok(script.fail(millis(at), "the input's error").live()),
            (Ending::Never, None) => Ok(script.live()),
            _ => Err("an input has an `at` if, and only if, it ends".into()),
        }
    }
}

type One = Arc<[Op; 1]>;
type Two = Arc<[Op; 2]>;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum Op {
    Input { n: usize },
    Hole {},
    Split { of: One, body: Arc<Op> },
    Feedback { of: One, body: Arc<Op> },
    Just { value: i64 },
    FromIter { values: Vec<i64> },
    Range { start: i64, end: i64 },
    Naturals {},
    Empty {},
    Never {},
    Error {},
    Defer { body: Arc<Op> },
    Interval { d: u64 },
    Timer { d: u64 },
    Map { of: One, f: Unary },
    Filter { of: One, p: Test },
    FilterMap { of: One, p: Test, f: Unary },
    TryMap { of: One, p: Test, f: Unary },
    FlatMap { of: One, n: i64 },
    MergeMap { of: One, inner: Arc<[Op]> },
    ConcatMap { of: One, inner: Arc<[Op]> },
    SwitchMap { of: One, inner: Arc<[Op]> },
    Enumerate { of: One },
    Pairwise { of: One },
    Chunks { of: One, n: usize },
    ChunksEvery { of: One, d: u64 },
    Collect { of: One },
    Scan { of: One, seed: i64, f: Binary },
    Fold { of: One, seed: i64, f: Binary },
    Reduce { of: One, f: Binary },
    Count { of: One },
    StartWith { of: One, value: i64 },
    Materialize { of: One },
    Dematerialize { of: One, p: Test, end: Ending },
    Take { of: One, n: usize },
    Skip { of: One, n: usize },
    TakeLast { of: One, n: usize },
    SkipLast { of: One, n: usize },
    Nth { of: One, n: usize },
    First { of: One },
    Last { of: One },
    TakeWhile { of: One, p: Test },
    SkipWhile { of: One, p: Test },
    Distinct { of: One },
    DistinctUntilChanged { of: One },
    IgnoreItems { of: One },
    Any { of: One, p: Test },
    All { of: One, p: Test },
    Contains { of: One, value: i64 },
    SequenceEqual { of: Two },
    Merge { of: Two },
    Concat { of: Two },
    Zip { of: Two },
    Race { of: Two },
    CombineLatest { of: Two },
    WithLatestFrom { of: Two },
    TakeUntil { of: Two },
    SkipUntil { of: Two },
    Delay { of: One, d: u64 },
    Debounce { of: One, d: u64 },
    Timeout { of: One, d: u64 },
    Sample { of: One, d: u64 },
    Throttle { of: One, d: u64 },
    Retry { of: One, n: usize },
    OnErrorResume { of: Two },
    OnErrorReturn { of: One, value: i64 },
    Repeat { of: One, n: usize },
}

/// What `input` and `hole` stand for.
#[derive(Clone)]
struct Scope {
    inputs: Arc<[Stream<i64>]>,
    hole: Option<Stream<i64>>,
}

impl Scope {
    fn with_hole(&self, hole: Stream<i64>) -> Self {
        Self { hole: Some(hole), ..self.clone() }
    }

    /// Builds one of `choices` at run time. A trial now finds what is wrong with any of them.
    fn builder(&self, choices: &[Op]) -> Outcome<impl Fn(&Op) -> Stream<i64> + use<>> {
        choices.iter().try_for_each(|op| self.build(op).map(drop))?;
        let scope = self.clone();
        Ok(move |op: &Op| scope.build(op).expect("it was built before"))
    }

    fn inner(&self, choices: &Arc<[Op]>) -> Outcome<impl Fn(i64) -> Stream<i64> + use<>> {
        if choices.is_empty() {
            return Err("`inner` is empty".into());
        }
        let (build, choices) = (self.builder(choices)?, choices.clone());
        Ok(move |x: i64| {
            build(&choices[x.rem_euclid(choices.len() as i64) as usize]).map(move |v| mix([x, v]))
        })
    }

    fn build(&self, op: &Op) -> Outcome<Stream<i64>> {
        let one = |of: &One| self.build(&of[0]);
        let two = |of: &Two, combine: fn(Stream<i64>, Stream<i64>) -> Stream<i64>| {
            Ok::<_, String>(combine(self.build(&of[0])?, self.build(&of[1])?))
        };
        Ok(match *op {
            Op::Input { n } => self.inputs.get(n).ok_or(format!("there is no input {n}"))?.clone(),
            Op::Hole {} => self.hole.clone().ok_or("a `hole` is outside any `body`")?,
            Op::Split { ref of, ref body } => self.with_hole(one(of)?).build(body)?,
            Op::Feedback { ref of, ref body } => {
                let build = |hole| self.with_hole(hole).build(body);
                build(Stream::never()).map(drop)?;
                one(of)?.feedback(|hole| build(hole).expect("it was built before"))
            }
            Op::Just { value } => Stream::just(value),
            Op::FromIter { ref values } => Stream::from_iter(values.clone()),
            Op::Range { start, end } => Stream::range(start..end),
            Op::Naturals {} => Stream::naturals().map(u64::cast_signed),
            Op::Empty {} => Stream::empty(),
            Op::Never {} => Stream::never(),
            Op::Error {} => Stream::error("the case's error"),
            Op::Defer { ref body } => {
                let (build, body) = (self.builder(std::slice::from_ref(body))?, body.clone());
                Stream::defer(move || build(&body))
            }
            Op::Interval { d } => Stream::interval(millis(d)).map(u64::cast_signed),
            Op::Timer { d } => Stream::timer(millis(d)).map(u64::cast_signed),
            Op::Map { ref of, f } => one(of)?.map(move |x| f.of(x)),
            Op::Filter { ref of, p } => one(of)?.filter(move |x| p.holds(*x)),
            Op::FilterMap { ref of, p, f } => {
                one(of)?.filter_map(move |x| p.holds(x).then(|| f.of(x)))
            }
            Op::TryMap { ref of, p, f } => one(of)?
                .try_map(move |x| if p.holds(x) { Err("the test held") } else { Ok(f.of(x)) }),
            Op::FlatMap { ref of, n } => one(of)?.flat_map(move |x| x + 1..=x + x.rem_euclid(n)),
            Op::MergeMap { ref of, ref inner } => one(of)?.merge_map(self.inner(inner)?),
            Op::ConcatMap { ref of, ref inner } => one(of)?.concat_map(self.inner(inner)?),
            Op::SwitchMap { ref of, ref inner } => one(of)?.switch_map(self.inner(inner)?),
            Op::Enumerate { ref of } => {
                one(of)?.enumerate().map(|(n, x)| mix([n.cast_signed(), x]))
            }
            Op::Pairwise { ref of } => one(of)?.pairwise().map(mix_pair),
            Op::Chunks { ref of, n } => one(of)?.chunks(n).map(mix),
            Op::ChunksEvery { ref of, d } => one(of)?.chunks_every(millis(d)).map(mix),
            Op::Collect { ref of } => one(of)?.collect::<Vec<_>>().map(mix),
            Op::Scan { ref of, seed, f } => one(of)?.scan(seed, move |state, x| f.of(state, x)),
            Op::Fold { ref of, seed, f } => one(of)?.fold(seed, move |state, x| f.of(state, x)),
            Op::Reduce { ref of, f } => one(of)?.reduce(move |state, x| f.of(state, x)),
            Op::Count { ref of } => one(of)?.count().map(u64::cast_signed),
            Op::StartWith { ref of, value } => one(of)?.start_with(value),
            Op::Materialize { ref of } => one(of)?.materialize().map(|notice| match notice {
                Notice::Item(x) => mix([x]),
                Notice::Complete => -1,
                Notice::Error(_) => -2,
            }),
            Op::Dematerialize { ref of, p, end } => {
                let end = match end {
                    Ending::Complete => Notice::Complete,
                    Ending::Error => Notice::Error(Error::new("the notice's error")),
                    Ending::Never => return Err("there is no notice of `never`".into()),
                };
                let notice = move |x| if p.holds(x) { end.clone() } else { Notice::Item(x) };
                one(of)?.map(notice).dematerialize()
            }
            Op::Take { ref of, n } => one(of)?.take(n),
            Op::Skip { ref of, n } => one(of)?.skip(n),
            Op::TakeLast { ref of, n } => one(of)?.take_last(n),
            Op::SkipLast { ref of, n } => one(of)?.skip_last(n),
            Op::Nth { ref of, n } => one(of)?.nth(n),
            Op::First { ref of } => one(of)?.first(),
            Op::Last { ref of } => one(of)?.last(),
            Op::TakeWhile { ref of, p } => one(of)?.take_while(move |x| p.holds(*x)),
            Op::SkipWhile { ref of, p } => one(of)?.skip_while(move |x| p.holds(*x)),
            Op::Distinct { ref of } => one(of)?.distinct(),
            Op::DistinctUntilChanged { ref of } => one(of)?.distinct_until_changed(),
            Op::IgnoreItems { ref of } => one(of)?.ignore_items(),
            Op::Any { ref of, p } => one(of)?.any(move |x| p.holds(*x)).map(i64::from),
            Op::All { ref of, p } => one(of)?.all(move |x| p.holds(*x)).map(i64::from),
            Op::Contains { ref of, value } => one(of)?.contains(value).map(i64::from),
            Op::SequenceEqual { ref of } => two(of, |a, b| a.sequence_equal(b).map(i64::from))?,
            Op::Merge { ref of } => two(of, |a, b| a.merge(b))?,
            Op::Concat { ref of } => two(of, |a, b| a.concat(b))?,
            Op::Zip { ref of } => two(of, |a, b| a.zip(b).map(mix_pair))?,
            Op::Race { ref of } => two(of, |a, b| a.race(b))?,
            Op::CombineLatest { ref of } => two(of, |a, b| a.combine_latest(b).map(mix_pair))?,
            Op::WithLatestFrom { ref of } => two(of, |a, b| a.with_latest_from(b).map(mix_pair))?,
            Op::TakeUntil { ref of } => two(of, |a, b| a.take_until(b))?,
            Op::SkipUntil { ref of } => two(of, |a, b| a.skip_until(b))?,
            Op::Delay { ref of, d } => one(of)?.delay(millis(d)),
            Op::Debounce { ref of, d } => one(of)?.debounce(millis(d)),
            Op::Timeout { ref of, d } => one(of)?.timeout(millis(d)),
            Op::Sample { ref of, d } => one(of)?.sample(millis(d)),
            Op::Throttle { ref of, d } => one(of)?.throttle(millis(d)),
            Op::Retry { ref of, n } => one(of)?.retry(n),
            Op::OnErrorResume { ref of } => two(of, |a, b| a.on_error_resume(b))?,
            Op::OnErrorReturn { ref of, value } => one(of)?.on_error_return(value),
            Op::Repeat { ref of, n } => one(of)?.repeat(n),
        })
    }
}

fn mix_pair((first, second): (i64, i64)) -> i64 {
    mix([first, second])
}
