//! Patterns that are refused, that explode, and that must hold nothing once time has passed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Event, events, in_event_time, is, on};
use crate::config::{Config, Limits};
use crate::executor::End;
use crate::pattern::matcher::{Rules, Selection};
use crate::pattern::tracks::Tracks;
use crate::pattern::{At, Bindings, Pattern};
use crate::state::{Changes, State};
use crate::testing::{Harness, Script, failure};
use crate::{Stream, Timestamp, agg, hours, millis, secs};

fn refusal<B: Bindings>(pattern: Pattern<Event, B>) -> String {
    let found = events("").pattern(pattern).emit(|_| ()).name("mine");
    let error = Harness::with_config(&found, &Config::default()).expect_err("a refusal");
    assert_eq!(error.node(), Some("mine"));
    error.to_string()
}

#[test]
fn a_pattern_with_no_bound_is_refused_by_name() {
    let a = || Pattern::first(on('a'));
    for (refusal, step) in [
        (refusal(a().then(on('b'))), 2),
        (refusal(a().and(on('b'))), 2),
        (refusal(a().times(2)), 1),
        (refusal(a().then(on('b')).unless_when(|_, _| true)), 2),
        (refusal(a().then(on('b')).then_absent(is('c'), secs(1))), 2),
        (refusal(a().unless_between(is('x')).then(on('b')).then(on('c'))), 3),
    ] {
        assert!(refusal.contains(&format!("no bound: a match could wait for its step {step} ")));
        assert!(refusal.contains("limits.rs") && refusal.contains("`.within(..)`"), "{refusal}");
    }
}

#[test]
fn every_misuse_of_the_builder_is_refused_with_its_cause() {
    let a = || Pattern::first(on('a')).within(secs(1));
    let absent = || a().then_absent(is('x'), secs(1));
    let long = (0..64).fold(a(), |pattern, _| pattern.then_absent(is('x'), secs(1)));
    for (refusal, cause) in [
        (refusal(a().within(secs(0))), "`within` is zero"),
        (refusal(a().then_absent(is('x'), secs(0))), "no length"),
        (refusal(a().trailing(on('a'), agg::count(), secs(0))), "window is empty"),
        (refusal(a().then(on('b')).times(0)), "allows no event"),
        (refusal(a().then(on('b')).times(2..2)), "allows no event"),
        (refusal(a().times(0..=1)), "optional"),
        (refusal(absent().then(on('b')).times(0..)), "optional"),
        (refusal(a().and(on('b')).times(2)), "`times` follows `and`"),
        (refusal(a().times(2).and(on('b'))), "a step that repeats"),
        (refusal(a().when(|_| true).or(on('b'))), "`or` follows `when`"),
        (refusal(a().unless_between(is('x'))), "no step follows"),
        (refusal(absent().when(|_| true)), "`when` follows an absence"),
        (refusal(absent().strict()), "`strict` follows an absence"),
        (refusal(long), "more than 64 steps"),
    ] {
        assert!(refusal.contains(cause) && refusal.contains("help: "), "{refusal}");
    }
}

#[test]
fn a_pattern_that_explodes_stops_at_its_cap_by_name() {
    let subsets = Pattern::first(on('a')).times(1..).then(on('b')).within(hours(1));
    let mut config = Config::default();
    config.limits.max_partial_matches = 10_000;
    let found = events(&"a".repeat(100)).pattern(subsets).emit(|_| ()).name("subsets");
    let end = Harness::with_config(&found, &config).unwrap().run_to_end().recording().end;
    let Some((_, End::Error(error))) = end else { panic!("it ended with {end:?}") };
    assert_eq!(error.node(), Some("subsets"));
    assert!(error.to_string().contains("cap of 10000\nhelp: raise `max_partial_matches`"));
}

#[test]
fn a_panic_or_a_wrong_cut_is_an_error_of_the_node() {
    let panics = Pattern::first(on('a')).when(|_| panic!("oh"));
    assert_eq!(failure(&events("a").pattern(panics).emit(|_| ())).node(), Some("pattern"));
    let beyond = events("a").pattern(Pattern::first(on('a'))).cut_by(|all| Some(all.len()));
    assert_eq!(failure(&beyond.emit(|_| ())).cause(), "its cut chose place 1 among 1 matches");
}

#[test]
fn a_stop_expires_nothing_and_counts_what_was_held() {
    let input = in_event_time(&Script::new([(secs(1), ('a', 1)), (secs(2), ('a', 2))]).live());
    let alone = Pattern::first(on('a')).then_absent(is('b'), secs(1));
    let mut harness = Harness::new(&input.pattern(alone).emit(|_| ()));
    let recording = harness.run_to(secs(3)).stop().recording();
    assert_eq!((recording.items, recording.end), (vec![], Some((secs(3), End::Stop))));
    assert_eq!(harness.node("pattern").dropped, 2);
}

#[test]
fn s20_keys_that_are_never_seen_again_leave_nothing_behind() {
    const KEYS: i64 = 100_000;
    let starts = (0..KEYS).map(|key| (millis(1), (key, ('a', 0))));
    let input = Script::new(starts.chain([(secs(2), (-1, ('x', 2000)))])).live();
    let timed = input.event_time(|(_, event)| Timestamp::from_millis(event.1), secs(0));
    for input in [timed.into(), input] {
        let pair = Pattern::first(on('a')).then(on('b')).within(secs(1));
        let keyed = Stream::key_by(&input, |row| row.0).map(|row| row.1);
        let mut harness = Harness::new(&keyed.pattern(pair).emit(|_| ()).values());
        assert_eq!(harness.run_to(millis(500)).held(), KEYS as usize);
        assert_eq!(harness.run_to(millis(2001)).held(), 0);
        assert!(harness.recording().items.is_empty());
        let mut saved = BTreeMap::new();
        harness.save(&mut saved).unwrap();
        assert!(rmp_serde::to_vec(&saved["pattern"]).unwrap().len() < 200);
    }
}

fn tracks_of<B: Bindings>(pattern: Pattern<Event, B>) -> Tracks<i64, Event, (), ()> {
    let (program, selection) = (pattern.program, Selection::All);
    let rules =
        Rules { program, selection, consumes: false, emit: Arc::new(|_| Ok(())), time_out: None };
    Tracks::new(rules, true, None)
}

fn feed(tracks: &mut Tracks<i64, Event, (), ()>, key: i64, event: Event) {
    let (time, limits) = (Timestamp::from_millis(event.1), Limits::default());
    while tracks.next_due().is_some_and(|due| due <= time) {
        tracks.expire_next(&limits).unwrap();
    }
    tracks.on_event(&key, At { value: event, time }, &limits).unwrap();
}

#[test]
fn no_key_or_timer_outlives_its_deadlines_and_trailing_windows() {
    let pair = Pattern::first(on('a')).then(on('b')).within(secs(1));
    let mut tracks = tracks_of(pair.trailing(on('a'), agg::count(), secs(2)));
    (0..1000).for_each(|key| feed(&mut tracks, key, ('a', key)));
    assert_eq!(tracks.footprint(), (1000, 1000));
    feed(&mut tracks, -1, ('x', 3000));
    assert_eq!(tracks.footprint(), (1, 1));
}

#[test]
fn matches_that_finish_early_leave_few_timers() {
    let mut tracks = tracks_of(Pattern::first(on('a')).then(on('b')).next().within(hours(1)));
    for key in 0..20_000 {
        feed(&mut tracks, key, ('a', key));
        feed(&mut tracks, key, ('b', key));
    }
    assert!(matches!(tracks.footprint(), (0, ..=1024)));
}

#[test]
fn a_save_costs_the_keys_that_changed_and_not_the_length_of_the_stream() {
    let mut tracks =
        tracks_of(Pattern::first(on('a')).then(on('b')).unless(is('x')).within(secs(9)));
    let save = |tracks: &mut Tracks<_, _, _, _>| {
        let mut changes = Changes::new();
        tracks.state(&mut State::saving(&mut changes)).unwrap();
        changes
    };
    (0..1000).for_each(|key| feed(&mut tracks, key, ('a', 0)));
    assert_eq!(save(&mut tracks).len(), 1001);
    (0..5000).for_each(|time| feed(&mut tracks, 7, ('b', time)));
    let [(_, Some(track)), _next_trail] = &save(&mut tracks)[..] else {
        panic!("more than one key changed")
    };
    assert!(track.len() < 1000);
}
