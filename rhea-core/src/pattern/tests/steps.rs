//! What each kind of step binds.

use std::collections::BTreeMap;

use super::{Event, events, in_event_time, is, on};
use crate::pattern::{At, Pattern};
use crate::testing::{Harness, Script, items};
use crate::{Stream, agg, millis, secs};

#[test]
fn or_takes_either_and_the_earlier_function_binds() {
    let pattern = Pattern::first(on('a')).then(on('b')).or(|e| (e.0 != 'x').then_some(-e.1));
    let found = events("abxc").pattern(pattern.within(secs(1))).emit(|(_, b)| *b);
    assert_eq!(items(&found), [1, -3]);
}

#[test]
fn and_takes_both_in_either_order_and_binds_them_as_written() {
    let pattern = Pattern::first(on('a')).and(on('b')).then(on('c')).within(secs(1));
    let found = events("bacbc").pattern(pattern).emit(|(a, b, c)| [*a, *b, *c]);
    assert_eq!(items(&found), [[1, 0, 2], [1, 0, 4], [1, 3, 4]]);
}

#[test]
fn a_guard_ahead_of_times_sees_one_event_and_one_behind_it_sees_all() {
    let pattern = Pattern::first(on('a'))
        .then(on('b'))
        .when(|(_, b)| *b != 2)
        .times(2..4)
        .when(|(_, all)| all.iter().map(|b| b.value).sum::<i64>() < 8)
        .within(secs(1));
    let found = events("abbbb").pattern(pattern);
    let found = found.emit(|(_, all)| all.iter().map(|b| b.value).collect::<Vec<_>>());
    assert_eq!(items(&found), [vec![1, 3], vec![1, 4], vec![3, 4]]);
}

#[test]
fn guarded_ends_see_the_bindings_and_the_time_of_the_event() {
    let soon = |e: At<&Event>, (a,): (At<i64>,)| e.0 == 'x' && e.time.since(a.time) < millis(2);
    let between = Pattern::first(on('a')).unless_between_when(soon).then(on('b'));
    assert_eq!(items(&events("aaxb").pattern(between).emit(|(a, _)| *a)), [0]);
    let absent = Pattern::first(on('a')).then_absent_when(soon, millis(5));
    assert_eq!(items(&events("aax").pattern(absent).emit(|(a,)| *a)), [0]);
}

/// Each `b` with what the same `a` gave before, until that is more than 2 ms old.
fn chained(events: Stream<Event>) -> Stream<String> {
    let pattern = Pattern::first(on('a'))
        .last::<String>()
        .unless_when(|e, (_, last)| last.is_some_and(|last| e.time.since(last.time) > millis(2)))
        .then(on('b'));
    let found = events.pattern(pattern);
    found.emit(|(a, last, b)| format!("{}{}", last.map_or(a.to_string(), |l| l.value), *b)).into()
}

#[test]
fn last_is_what_the_same_match_emitted() {
    assert_eq!(items(&chained(events("a--bab-b--b"))), ["03", "035", "45", "0357", "457"]);
}

#[test]
fn last_is_shared_by_the_matches_that_agree_on_the_steps_before_it() {
    let pattern = Pattern::first(on('a')).last::<i64>().then(on('b')).then(on('c')).next();
    let found = events("abcbc").pattern(pattern.within(secs(1)));
    assert_eq!(items(&found.emit(|(_, last, _, c)| last.map_or(0, |l| *l * 10) + *c)), [2, 24]);
}

/// At each `a`, how many `b` and how many events of any kind the last 3 ms had.
fn counted(events: Stream<Event>) -> Stream<String> {
    let pattern = Pattern::first(on('a')).trailing(on('b'), agg::count(), millis(3)).trailing(
        |_| Some(()),
        agg::count(),
        millis(3),
    );
    events.pattern(pattern).emit(|(_, b, all)| format!("{b:?} {all:?}")).into()
}

#[test]
fn a_trailing_window_has_the_event_in_hand_and_not_the_one_a_whole_span_ago() {
    let expected = ["Some(2) Some(3)", "Some(1) Some(3)", "None Some(1)"];
    assert_eq!(items(&counted(events("bbbaa--a"))), expected);
}

#[test]
fn a_trailing_window_moves_on_to_the_deadline_of_an_absence() {
    let pattern = Pattern::first(on('a'))
        .trailing(on('b'), agg::count(), millis(3))
        .then_absent(is('x'), millis(5));
    assert_eq!(items(&events("abbb").pattern(pattern).emit(|(_, count)| count)), [Some(1)]);
}

#[test]
fn last_and_trailing_windows_survive_a_restore_anywhere() {
    let text = "a--babbba-b--ba";
    let all: Vec<Event> = text.chars().zip(0..).filter(|event| event.0 != '-').collect();
    for build in [chained, counted] {
        crate::state::check_savable(&build(events("")).port().node()).unwrap();
        for cut in 0..=all.len() {
            let script = Script::new(all[..cut].iter().map(|event| (secs(1), *event)));
            let (mut before, mut saved) =
                (Harness::new(&build(in_event_time(&script.live()))), BTreeMap::new());
            before.run_to(secs(2)).save(&mut saved).unwrap();
            let mut after =
                Harness::new(&build(in_event_time(&Stream::from_iter(all[cut..].to_vec()))));
            after.restore(&saved).unwrap();
            let rest = after.run_to_end().recording().into_completed();
            assert_eq!(
                [before.recording().into_items(), rest].concat(),
                items(&build(events(text)))
            );
        }
    }
}

#[test]
fn the_plan_shows_the_shape_and_the_choices() {
    let pattern = Pattern::first(on('a')).then(on('b')).next().times(2..).when(|_| true);
    let pattern = pattern.then_absent(is('c'), secs(2)).unless(is('x')).within(secs(1));
    let found = events("").pattern(pattern).consume().emit(|_| ());
    assert_eq!(
        found.port().node().to_string(),
        "pattern(first, then next 2 or more times with a guard, then absent for 2s, unless, \
         within 1s, consume)"
    );
}
