//! Streams that between them hold every operator's state when they are committed.
//!
//! A case and its entry in the fixture never change. An operator that stores something new gets a
//! new case.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;

use super::restarts::{Numbers, digest, mix, stamped};
use crate::operator::{Operator, Output};
use crate::ops::SourceStream;
use crate::pattern::JoinPattern;
use crate::state::State;
use crate::sync::lock;
use crate::testing::Script;
use crate::{
    Error, Keyed, Moment, Pattern, Presence, Result, Stream, Timestamp, Window, Within, agg,
    millis, secs,
};

/// In the middle of the streams.
pub(super) const COMMITTED_AT: Duration = millis(20_500);

/// Its name, `operator: field, field` for the state that it is there for, and the stream.
pub(super) type Case = (&'static str, &'static str, Numbers);

pub(super) fn cases() -> Vec<Case> {
    [flowing(), held_up()].concat()
}

fn every(period: Duration) -> Numbers {
    Stream::interval(period).take(40).map(|n| n * 7 % 11)
}

fn flowing() -> Vec<Case> {
    let (s, other, span) = (every(secs(1)), every(millis(1301)), millis(3701));
    let (by_key, failing) = (s.key_by(|n| n % 3), fail_after(&s));
    let (common, own) = (|| stamped(&s, false), || stamped(&s, true));
    let presence = |change| match change {
        Presence::Silent(key) => key,
        Presence::Back(key) => key + 10,
    };
    let clips = s.around(other.skip(14), span, span).map(|clip| digest(clip.items));
    let last_clip = s.around(other.skip(14).take(1), span, span).map(|clip| digest(clip.items));
    let (timed, other_timed) = (common().values(), stamped(&other, false).values());
    let ended = stamped(&Stream::range(0..30), false).values();
    let falling = s.event_time(|n| Timestamp::from_secs(-(*n as i64)), secs(11)).key_by(|n| n % 3);
    let join = common().left_join(stamped(&other, false), Within::around(span, span)).values();
    let join = join.map(|(a, b)| mix(a, b.unwrap_or(99))).fold(0, |sum, n| sum + n);
    let rising = s.scan(0, |sum, n| sum + n);
    let retried = failing.retry_with_backoff(1, span, span).on_error_return(0);
    let pausing = fail_after(&s.take(19)).retry_with_backoff(1, span, span * 2).on_error_return(0);
    let (counts, sliding) = (Window::sliding_count(5, 2), Window::sliding(secs(9), secs(2)));
    vec![
        ("aggregates", "window: front", aggregates(&s)),
        ("any", "any: time", common().values().any(|n| *n == 99).map(u64::from)),
        ("around", "around: recent, triggers", clips),
        ("around its last trigger", "around: ended", last_clip),
        ("cache", "cache: items, next", s.cache()),
        ("chunks", "chunks: items", s.chunks(8).map(digest)),
        ("chunks_every", "chunks_every: items", s.chunks_every(span).map(digest)),
        ("combine_latest", "combine_latest: left, right", s.combine_latest(&other).map(pair)),
        ("concat", "concat: current", s.take(3).concat(&other)),
        ("convert", "script: has_converted, place", converted()),
        ("count windows", "window: by_stream, tallies, kept", sums(common(), counts)),
        ("count windows by key's time", "window: by_key, waiting", sums(own(), counts)),
        ("debounce", "debounce: newest, due", s.debounce(span)),
        ("delay", "delay: items", s.delay(span)),
        ("delay at its end", "delay: input_completed", s.take(19).delay(span)),
        ("distinct", "distinct: seen", s.enumerate().map(|(at, n)| n + at / 25).distinct()),
        ("distinct_for", "distinct_for: expiries", s.distinct_for(span * 4)),
        (
            "distinct_until_changed",
            "distinct_until_changed: last",
            s.map(|n| n / 6).distinct_until_changed(),
        ),
        ("feedback", "take: left", s.feedback_n(50, |s| s.filter(|n| *n > 8).map(|n| n - 5))),
        ("fold", "fold: state", s.fold(0, mix)),
        ("join", "left_join: recent, lefts, rights", join),
        ("join pattern", "join_pattern: channel 0", joined(&s, &other)),
        ("join pattern past an end", "join_pattern: channel 1, completed", joined(&timed, &ended)),
        ("keyed debounce", "debounce: copies, each/newest", by_key.debounce(span).values()),
        ("keyed delay", "delay: copies, each/items", by_key.delay(span).values()),
        (
            "keyed delay at its end",
            "delay: input_ended",
            s.take(19).key_by(|n| n % 3).delay(span).values(),
        ),
        ("keyed sample", "sample: copies, each/newest", by_key.sample(span).values()),
        ("keyed scan", "scan: values", by_key.time_to_live(span).scan(0, mix).values()),
        ("keyed throttle", "throttle: copies, each/opens", by_key.throttle(span).values()),
        ("map_async", "map_async: items, end", called(&s.take(20))),
        (
            "merge_sorted to the left",
            "merge_sorted: left, left_end",
            Stream::range(90..130).merge_sorted(&rising),
        ),
        ("merge_sorted", "merge_sorted: right", rising.merge_sorted(Stream::range(90..130))),
        ("pairwise", "pairwise: previous", s.pairwise().map(pair)),
        ("pattern", "pattern: tracks, in_order", matched(common())),
        ("pattern by key's time", "pattern: waiting_keys, waiting", matched(own())),
        ("pattern out of order", "pattern: stragglers", matched(falling)),
        ("presence", "presence: keys", by_key.presence(millis(2101), [0, 7]).map(presence)),
        ("race", "race: winner", s.race(&other)),
        ("repeat", "repeat: items", s.repeat(2)),
        ("retry", "retry: began", retried),
        ("retry in a pause", "retry: due, retried, pause", pausing),
        ("sample", "sample: newest", s.sample(span)),
        ("scan", "scan: state", s.scan(0, mix)),
        ("sessions", "window: sessions", sums(own(), Window::session(secs(4)))),
        ("sink", "sink: outbox, input_completed", timed.take(5)),
        ("skip", "skip: left", s.skip(30)),
        ("skip_last", "skip_last: items", s.skip_last(5)),
        ("skip_until", "skip_until: open", s.skip_until(&other)),
        ("skip_while", "skip_while: skipping", s.skip_while(|n| *n < 8)),
        ("sliding windows", "window: tracks", sums(own(), sliding)),
        ("sorted", "sorted: items", s.sorted()),
        ("start_with", "start_with: started", s.start_with(7)),
        (
            "synchronize",
            "synchronize: newest, waiting",
            timed.synchronize(&other_timed, secs(9)).map(pair),
        ),
        ("take_for", "take_for: end", s.take_for(span * 9)),
        ("take_last", "take_last: items", s.take_last(30)),
        ("throttle", "throttle: opens", s.throttle(span)),
        // It stores nothing, and waits anew after a restart.
        ("timeout", "timeout: ", s.timeout(span)),
        ("tumbling windows", "window: front", sums(common(), Window::tumbling(secs(6)))),
        ("with_latest_from", "with_latest_from: latest", s.with_latest_from(&other).map(pair)),
        ("zip", "zip: left, left_end", Stream::range(0..30).zip(&s).map(pair)),
        ("zip to the right", "zip: right, right_end", s.zip(Stream::range(0..30)).map(pair)),
    ]
}

/// What an operator holds only while its consumer is busy.
fn held_up() -> Vec<Case> {
    let (many, few) = (Stream::range(0..60), Stream::range(0..30));
    let keys = |s: &Numbers| {
        s.event_time(|n| Timestamp::from_secs(*n as i64 / 40), secs(0)).key_by(|n| *n)
    };
    let long = |s: &Numbers| {
        s.key_by(|_| 0u64).event_time(|n| Timestamp::from_secs(*n as i64 * 50), secs(0))
    };
    let (tumbling, sliding) = (Window::tumbling(secs(1)), Window::sliding(secs(40), secs(1)));
    let unsettled =
        many.key_by(|n| n % 3).event_time(|n| Timestamp::from_millis(*n as i64), secs(9));
    let failing = many.event_time(|n| Timestamp::from_secs(*n as i64 / 40), secs(0));
    let failing = failing
        .try_map(|n| if n < 41 { Ok(n) } else { Err(Error::new("on purpose")) })
        .key_by(|n| *n);
    let cases = [
        ("buffer", "buffer: items", many.buffer(9)),
        (
            "buffer at an error",
            "buffer: items, end",
            fail_after(&few).buffer(40).on_error_return(0),
        ),
        ("flat_map", "flat_map: place", Stream::just(60).flat_map(|n| 0..n)),
        ("from_iter", "from_iter: emitted", Stream::from_iter(0..60)),
        ("latest_when_busy", "latest_when_busy: items, end", every(millis(100)).latest_when_busy()),
        (
            "feedback past its input",
            "feedback: phase",
            Stream::just(60).feedback(|s| s.filter(|n| *n > 0).map(|n| n - 1)),
        ),
        ("keyed apply", "apply: pending", few.key_by(|_| 0).apply(Stall(None, false)).values()),
        ("pattern at its end", "pattern: closing", matched(unsettled.into())),
        ("windows at an error", "window: failure", sums(failing, tumbling).on_error_return(0)),
        ("repeat in a replay", "repeat: items, rounds, next", Stream::range(0..3).repeat(20)),
        ("a pane that fires", "window: aside, aside_span", sums(keys(&many), tumbling)),
        ("a key that fires", "window: firing", sums(long(&Stream::range(0..2)).into(), sliding)),
        ("windows at their end", "window: flushing, ended", sums(keys(&few), tumbling)),
    ];
    Vec::from(cases.map(|(name, fields, stream)| (name, fields, stream.apply(Stall(None, false)))))
}

/// After its first item it takes no other until the commit is over.
#[derive(Clone)]
struct Stall(Option<Moment>, bool);

impl Operator<u64> for Stall {
    type Out = u64;

    fn on_item(&mut self, item: u64, out: &mut Output<'_, u64>) -> Result<()> {
        if !std::mem::replace(&mut self.1, true) {
            self.0 = Some(out.now() + COMMITTED_AT + secs(1));
        }
        out.push(item);
        Ok(())
    }

    fn is_ready(&self) -> bool {
        self.0.is_none()
    }

    fn deadline(&self) -> Option<Moment> {
        self.0
    }

    fn on_deadline(&mut self, _: &mut Output<'_, u64>) -> Result<()> {
        self.0 = None;
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("until", &mut self.0)?;
        state.value("has_stalled", &mut self.1)
    }
}

fn pair((a, b): (u64, u64)) -> u64 {
    mix(a, b)
}

fn fail_after(s: &Numbers) -> Numbers {
    s.concat(Stream::error(Error::new("on purpose")))
}

fn sums(keyed: Keyed<u64, u64>, window: Window) -> Numbers {
    keyed.window(window).aggregate(agg::sum(|n: &u64| *n)).map(|it| mix(it.key, it.value))
}

/// Each call is answered at the next tick of a slower clock.
fn called(s: &Numbers) -> Numbers {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let answered = calls.clone();
    let ticks = every(millis(3701)).inspect(move |_| lock(&answered).clear());
    ticks.merge(s.map_async(9, move |n| {
        let (call, answer) = oneshot::channel::<()>();
        lock(&calls).push(call);
        answer.map(move |_| n + 100)
    }))
}

/// Nothing converts after the commit, so it fails unless it knows that something did before.
fn converted() -> Numbers {
    let source = Script::new((1..30).map(|n| (secs(n), n))).complete(secs(30)).cold();
    let early = |n: u64| if n < 9 { Ok(n) } else { Err((n.to_string(), "it is late".into())) };
    SourceStream(source).convert(move || early).fold(0, mix)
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
