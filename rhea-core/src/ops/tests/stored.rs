//! What each operator has stored in format 1 stays readable.
//!
//! A case and its entry in the fixture never change. An operator that stores something new gets a
//! new case.

use std::collections::BTreeMap;
use std::time::Duration;

use super::restarts::{Numbers, Run, Tape, digest, mix, stamped};
use crate::config::Config;
use crate::durable::{Commit, MemoryStore, Store, Write};
use crate::graph::FlowGraph;
use crate::pattern::JoinPattern;
use crate::sync::lock;
use crate::time::readable;
use crate::{
    Error, Keyed, Pattern, Presence, Stream, Timestamp, Window, Within, agg, millis, secs,
};

/// The writes of each case's one commit, in postcard.
const FIXTURE: &str = "src/ops/tests/operators-1.state";
/// The nodes of each case. Saved state fits a node only if its parameters read as they did.
const PARAMETERS: &str = "src/ops/tests/parameters-1.txt";
/// In the middle of the stream.
const COMMITTED_AT: Duration = millis(20_500);
const OVER_BY: Duration = secs(1000);

fn every(period: Duration) -> Numbers {
    Stream::interval(period).take(40).map(|n| n * 7 % 11)
}

fn cases() -> BTreeMap<&'static str, Numbers> {
    let (s, other, span) = (every(secs(1)), every(millis(1301)), millis(3701));
    let (by_key, pair) = (s.key_by(|n| n % 3), |(a, b): (u64, u64)| mix(a, b));
    let failing = s.concat(Stream::error(Error::new("on purpose")));
    let sums = |keyed: Keyed<u64, u64>, window| {
        keyed.window(window).aggregate(agg::sum(|n: &u64| *n)).map(|it| mix(it.key, it.value))
    };
    let (common, own) = (|| stamped(&s, false), || stamped(&s, true));
    let presence = |change| match change {
        Presence::Silent(key) => key,
        Presence::Back(key) => key + 10,
    };
    BTreeMap::from([
        ("aggregates", aggregates(&s)),
        ("any", s.any(|n| *n == 99).map(u64::from)),
        ("around", s.around(other.skip(14), span, span).map(|clip| digest(clip.items))),
        ("buffer", Stream::range(0..60).buffer(9).zip(&s).map(pair)),
        ("cache", s.cache()),
        ("chunks", s.chunks(7).map(digest)),
        ("chunks_every", s.chunks_every(span).map(digest)),
        ("combine_latest", s.combine_latest(&other).map(pair)),
        ("concat", s.take(3).concat(&other)),
        ("count windows", sums(common(), Window::sliding_count(5, 2))),
        ("debounce", s.debounce(span)),
        ("delay", s.delay(span)),
        ("distinct", s.enumerate().map(|(at, n)| n + at / 25).distinct()),
        ("distinct_until_changed", s.map(|n| n / 6).distinct_until_changed()),
        ("feedback", s.feedback_n(50, |s| s.filter(|n| *n > 8).map(|n| n - 5))),
        ("flat_map", Stream::just(60).flat_map(|n| 0..n).zip(&s).map(pair)),
        ("fold", s.fold(0, mix)),
        ("from_iter", Stream::from_iter(0..60).zip(&s).map(pair)),
        (
            "join",
            common()
                .left_join(stamped(&other, false), Within::around(span, span))
                .values()
                .map(|(a, b)| mix(a, b.unwrap_or(99)))
                .fold(0, |sum, n| sum + n),
        ),
        ("join pattern", joined(&s, &other)),
        ("keyed debounce", by_key.debounce(span).values()),
        ("keyed delay", by_key.delay(span).values()),
        ("keyed scan", by_key.time_to_live(span).scan(0, mix).values()),
        ("keyed throttle", by_key.throttle(span).values()),
        ("map_async", s.map_async(3, |n| std::future::ready(n + 1))),
        ("merge_sorted", s.scan(0, |sum, n| sum + n).merge_sorted(Stream::range(0..200))),
        ("pairwise", s.pairwise().map(pair)),
        ("pattern", matched(common())),
        ("pattern by key's time", matched(own())),
        ("presence", by_key.presence(millis(2101), [0, 7]).map(presence)),
        ("race", s.race(&other)),
        ("repeat", s.repeat(2)),
        ("repeat in a replay", s.take(7).repeat(9).zip(&s).map(pair)),
        ("retry", failing.retry_with_backoff(1, span, span).on_error_return(0)),
        ("sample", s.sample(span)),
        ("scan", s.scan(0, mix)),
        ("sessions", sums(own(), Window::session(secs(4)))),
        ("skip", s.skip(30)),
        ("skip_last", s.skip_last(5)),
        ("skip_until", s.skip_until(&other)),
        ("skip_while", s.skip_while(|n| *n < 8)),
        ("sliding windows", sums(own(), Window::sliding(secs(9), secs(2)))),
        ("sorted", s.sorted()),
        ("start_with", s.start_with(7)),
        ("synchronize", s.synchronize(&other, millis(200)).map(pair)),
        ("take_for", s.take_for(span * 9)),
        ("take_last", s.take_last(30)),
        ("throttle", s.throttle(span)),
        ("timeout", s.timeout(span)),
        ("tumbling windows", sums(common(), Window::tumbling(secs(6)))),
        ("with_latest_from", s.with_latest_from(&other).map(pair)),
    ])
}

fn aggregates(s: &Numbers) -> Numbers {
    let (whole, real) = (|n: &u64| *n, |n: &u64| *n as f64);
    let moments = (agg::count(), agg::sum(real), agg::mean(real), agg::variance(real));
    let picks = (agg::min(whole), agg::max(whole), agg::first(whole), agg::last(whole));
    let all = (moments, picks, agg::quantiles([0.5], real), agg::top_k(3, whole));
    let windows = stamped(s, false).window(Window::tumbling(secs(30))).aggregate(all);
    windows.map(|it| digest(format!("{:?}", it.value).bytes().map(u64::from).collect()))
}

fn matched(keyed: Keyed<u64, u64>) -> Numbers {
    let above = |least: u64| move |n: &u64| (*n >= least).then_some(*n);
    let pattern = Pattern::first(above(0)).then(above(5)).within(secs(12));
    let pattern = pattern.trailing(above(0), agg::count(), secs(9)).last::<u64>();
    let digest = move |a, b, count: Option<u64>, last| digest(vec![a, b, count.unwrap_or(0), last]);
    let found = keyed.pattern(pattern);
    found.emit(move |(a, b, count, last)| digest(*a, *b, count, last.map_or(0, |it| *it))).values()
}

fn joined(left: &Numbers, right: &Numbers) -> Numbers {
    let mut join = JoinPattern::new();
    let inputs = (join.input(left.clone()), join.input(right.clone()));
    join.rule(inputs).then(|(a, b), out| out.emit(mix(a, b)));
    join.into_stream()
}

fn start(stream: &Numbers, store: &MemoryStore, at: Duration) -> (Run, Tape) {
    let (tape, mut config) = (Tape { rewinds: true, ..Tape::default() }, Config::default());
    config.limits.batch_items = 5;
    (Run::resume(&stream.sink(tape.clone()), &config, store, Timestamp::EPOCH + at), tape)
}

fn fixture() -> BTreeMap<String, Vec<Write>> {
    postcard::from_bytes(&std::fs::read(FIXTURE).unwrap()).unwrap()
}

#[test]
fn every_operator_goes_on_from_format_1_as_an_undisturbed_run_would() {
    let mut stored = fixture();
    for (name, stream) in cases() {
        let store = MemoryStore::default();
        let (mut undisturbed, expected) = start(&stream, &store, Duration::ZERO);
        undisturbed.run_until(COMMITTED_AT);
        lock(&expected.items).clear();
        undisturbed.run_until(OVER_BY);

        store.commit(Commit::new(stored.remove(name).expect(name), drop));
        while store.step() {}
        let (mut resumed, tape) = start(&stream, &store, COMMITTED_AT);
        resumed.run_until(OVER_BY);
        assert!(!lock(&expected.items).is_empty(), "{name}");
        assert_eq!(*lock(&tape.items), *lock(&expected.items), "{name}");
    }
    assert!(stored.is_empty(), "no case reads {:?}", stored.keys());
}

fn parameters() -> String {
    let lines = cases().into_iter().map(|(name, stream)| {
        let graph = FlowGraph::new([stream.port()]).unwrap();
        let nodes = Vec::from_iter(graph.ids().map(|id| graph[id].to_string()));
        format!("{name}: {}\n", nodes.join("; "))
    });
    lines.collect()
}

#[test]
fn parameters_read_as_they_did_in_format_1() {
    assert_eq!(parameters(), std::fs::read_to_string(PARAMETERS).unwrap());
    assert_eq!(readable(Duration::new(90_061, 1_001_001)), "25h 1m 1s 1ms 1µs 1ns");
    assert_eq!(readable(Duration::ZERO), "0s");
}

#[test]
#[ignore = "adds the new cases to the fixture"]
fn write_the_fixture() {
    let mut stored = if std::fs::exists(FIXTURE).unwrap() { fixture() } else { BTreeMap::new() };
    for (name, stream) in cases() {
        let store = MemoryStore::default();
        let (mut run, _) = start(&stream, &store, Duration::ZERO);
        run.run_until(COMMITTED_AT);
        stored.entry(name.into()).or_insert(run.commit(&store));
    }
    let (former, texts) = (std::fs::read_to_string(PARAMETERS).unwrap(), parameters());
    former.lines().for_each(|line| assert!(texts.lines().any(|it| it == line), "changed: {line}"));
    std::fs::write(PARAMETERS, texts).unwrap();
    std::fs::write(FIXTURE, postcard::to_stdvec(&stored).unwrap()).unwrap();
}
