//! When results come, and what time they carry.

use super::{Event, events, in_event_time, is, on};
use crate::config::Config;
use crate::executor::End;
use crate::pattern::Pattern;
use crate::testing::{Harness, Script, items, live};
use crate::{Error, Keyed, Stream, Timestamp, Window, agg, hours, millis, secs};

/// A robot, what it did, and the second at which it did it.
type Report = (u8, char, i64);

fn by_robot(reports: impl IntoIterator<Item = Report>) -> Stream<Report> {
    Script::new((1..).map(millis).zip(reports)).live()
}

fn time_of(report: &Report) -> Timestamp {
    Timestamp::from_secs(report.2)
}

fn never_docked(reports: &Keyed<u8, Report>) -> Keyed<u8, i64> {
    let pattern = Pattern::first(|report: &Report| (report.1 == 'r').then_some(()))
        .then_absent(|report| report.1 == 'd', secs(10));
    reports.pattern(pattern).emit_match(|found| found.end.as_millis()).into()
}

/// The time that each item of `stream` carries, in milliseconds.
fn stamps<T: crate::Data>(stream: &Keyed<u8, T>) -> Stream<(u8, i64)> {
    stream.pattern(Pattern::first(|_| Some(()))).emit(|(item,)| item.time.as_millis()).pairs()
}

#[test]
fn s19_an_absence_fires_with_no_further_event_of_its_key() {
    let reports = by_robot([(1, 'r', 0), (2, 'r', 1), (2, 'd', 5), (3, 'x', 15)]);
    let alerts = never_docked(&reports.event_time(time_of, secs(0)).key_by(|report| report.0));
    let recording = Harness::new(&stamps(&alerts)).run_to(hours(1)).recording();
    assert_eq!((recording.items, recording.end), (vec![(millis(4), (1, 10_000))], None));
}

#[test]
fn in_arrival_time_a_match_comes_at_once_and_an_absence_at_its_deadline() {
    let letter = |wanted| move |c: &char| (*c == wanted).then_some(());
    let input = Script::new([(millis(7), 'a'), (millis(13), 'b'), (secs(5), 'a')]).live();
    let pair = Pattern::first(letter('a')).then(letter('b')).within(hours(1));
    let pairs = Harness::new(&input.pattern(pair).emit(|_| ())).run_to(secs(9)).recording();
    assert_eq!(pairs.items, [(millis(13), ())]);
    let alone = Pattern::first(letter('a')).then_absent(|c| *c == 'b', secs(2));
    let alone = Harness::new(&input.pattern(alone).emit(|_| ())).run_to(secs(9)).recording();
    assert_eq!(alone.items, [(secs(7), ())]);
}

#[test]
fn merged_live_inputs_match_promptly_even_with_no_deadline() {
    let pair = Pattern::first(|c: &char| c.to_digit(10)).then(|c| c.to_digit(10)).unless(|_| false);
    let both = Script::new([(millis(3), '1')]).live().merge(Script::new([(millis(5), '2')]).live());
    let found = both.pattern(pair).emit(|(a, b)| (*a, *b));
    assert_eq!(Harness::new(&found).run_to(secs(1)).recording().items, [(millis(10), (1, 2))]);
}

#[test]
fn each_key_keeps_its_own_time_and_hands_it_on_to_a_window() {
    let reports = by_robot([(1, 'r', 900), (2, 'r', 0), (2, 'x', 12), (2, 'x', 25), (1, 'x', 905)]);
    let timed = reports.key_by(|report| report.0).event_time(time_of, secs(1));
    let alerts = never_docked(&timed.filter(|report| report.1 != 'x'));
    let counts = alerts.window(Window::tumbling(secs(20))).aggregate(agg::count());
    let counts = counts.map(|window| (window.key, window.start.as_millis(), window.value));
    let recording = Harness::new(&counts).run_to(secs(1)).recording();
    assert_eq!(recording.items, [(millis(4), (2, 0, 1))]);
}

#[test]
fn a_time_to_live_forgets_the_partial_matches_of_a_quiet_key() {
    let pair = Pattern::first(on('a')).then(on('b')).unless(is('x'));
    let keyed = events("a-c-b----ba").key_by(|_| 0).time_to_live(millis(3));
    assert_eq!(items(&keyed.pattern(pair).emit(|(a, b)| (*a, *b)).values()), [(0, 4)]);
}

#[test]
fn an_event_for_a_time_already_passed_is_set_aside_and_counted() {
    let script = Script::new([(secs(0), ('a', 0)), (secs(9), ('b', 1))]).live();
    let timed = script.event_time(|e: &Event| Timestamp::from_millis(e.1), secs(0));
    let pair = Pattern::first(on('a')).then(on('b')).within(hours(1));
    let found = timed.idle_after(secs(1)).pattern(pair).emit(|_| ('!', 0));
    let mut harness = Harness::new(&found.merge(found.late()));
    assert_eq!(harness.run_to(secs(10)).recording().into_items(), [('b', 1)]);
    assert_eq!(harness.node("pattern").late, 1);
}

#[test]
fn the_matches_ahead_of_an_error_come_out_whatever_the_batches() {
    for batch_items in [1, 2, 1024] {
        let input = Stream::from_iter("ab-a-b!".chars().zip(0..));
        let timed = input.event_time(|e: &Event| Timestamp::from_millis(e.1), millis(2));
        let failing = timed.try_map(|e| if e.0 == '!' { Err(Error::new("bad")) } else { Ok(e) });
        let pair = Pattern::first(on('a')).then(on('b')).next().within(secs(1));
        let mut config = Config::default();
        config.limits.batch_items = batch_items;
        let harness = Harness::with_config(&failing.pattern(pair).emit(|(a, _)| *a), &config);
        let recording = harness.unwrap().run_to_end().recording();
        assert!(matches!(recording.end, Some((_, End::Error(_)))));
        assert_eq!(recording.into_items(), [0]);
    }
}

#[test]
fn a_pattern_feeds_itself() {
    // Two of a digit make the next digit, as in carrying.
    let carry = |events: Stream<Event>| {
        let digit = |event: &Event| event.0.to_digit(10);
        let pair = Pattern::first(digit).then(digit).when(|(a, b)| *a == *b).within(secs(1));
        let carried = events.pattern(pair).consume();
        carried.emit(|(a, b)| (char::from(b'1' + *a as u8), b.time.as_millis())).into()
    };
    for batch_items in [1, 3, 1024] {
        let mut config = Config::default();
        config.limits.batch_items = batch_items;
        let carried = events("00000000").feedback_merged(carry).filter(|event| event.0 != '0');
        let mut harness = Harness::with_config(&carried, &config).unwrap();
        let expected = [('1', 1), ('1', 3), ('2', 3), ('1', 5), ('1', 7), ('2', 7), ('3', 7)];
        assert_eq!(harness.run_to_end().recording().into_completed(), expected);
        assert_eq!(harness.node("pattern").late, 0);
    }
}

#[test]
fn absences_go_round_a_cycle_after_its_input_has_completed() {
    let escalate = |events: Stream<Event>| {
        let unanswered = Pattern::first(|e: &Event| e.0.to_digit(10).filter(|level| *level < 3))
            .then_absent(is('k'), millis(5));
        let raised = events.pattern(unanswered);
        raised.emit_match(|m| (char::from(b'1' + *m.bindings.0 as u8), m.end.as_millis())).into()
    };
    let levels = |text| items(&events(text).feedback_merged(escalate));
    assert_eq!(levels("0"), [('0', 0), ('1', 5), ('2', 10), ('3', 15)]);
    assert_eq!(levels("0------k"), [('0', 0), ('k', 7), ('1', 5)]);
}

#[test]
fn a_cycle_with_an_event_time_of_its_own_still_completes() {
    let body = |events: Stream<Event>| {
        let alone = Pattern::first(on('a')).then_absent(is('b'), secs(1));
        in_event_time(&events).pattern(alone).emit(|_| ('z', 0)).into()
    };
    let input = live::<char>("a|").map(|letter| (letter, 0));
    assert_eq!(items(&input.feedback_merged(body)), [('a', 0)]);
}
