//! Random events through every kind of window, against a naive model.

use std::collections::BTreeMap;

use super::*;
use crate::config::Config;
use crate::{Window, agg, secs};

/// A time in seconds, a key, and the place in the order of arrival.
type Event = (i64, u8, i64);
/// The count, sum, least, greatest, first and last of the places.
type Summary = (u64, i64, i64, i64, i64, i64);
type Results = Vec<Windowed<u8, Summary>>;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Time { size: i64, slide: i64, offset: i64 },
    Session { gap: i64 },
    Count { size: usize, slide: usize },
}

#[derive(Debug)]
struct Case {
    events: Vec<Event>,
    lateness: i64,
    per_key: bool,
    filtered: bool,
    shape: Shape,
}

fn span(seconds: i64) -> std::time::Duration {
    secs(seconds.unsigned_abs())
}

impl Case {
    fn random(random: &mut fastrand::Rng) -> Self {
        let (mut time, jitter) = (random.i64(-200..50), random.i64(1..12));
        let events = (0..random.i64(0..80)).map(|place| {
            time += if random.u8(..20) == 0 { random.i64(0..500) } else { random.i64(0..3) };
            (time - random.i64(0..jitter), random.u8(..4), place)
        });
        let events = events.collect();
        let (size, count) = (random.i64(1..15), random.usize(1..6));
        let shape = match random.u8(..6) {
            0 => Shape::Time { size, slide: size, offset: random.i64(0..20) },
            1 | 2 => Shape::Time { size, slide: random.i64(1..10), offset: random.i64(0..20) },
            3 => Shape::Session { gap: random.i64(1..8) },
            4 => Shape::Count { size: count, slide: count },
            _ => Shape::Count { size: count, slide: random.usize(1..6) },
        };
        let lateness = random.i64(-3..10).max(0);
        Self { events, lateness, per_key: random.bool(), filtered: random.bool(), shape }
    }

    fn harness(&self, events: Stream<Event>, batch: usize) -> Harness<Windowed<u8, Summary>> {
        let (time_of, lateness) =
            (|event: &Event| Timestamp::from_secs(event.0), span(self.lateness));
        let keyed = match self.per_key {
            true => events.key_by(|event| event.1).event_time(time_of, lateness).into(),
            false => events.event_time(time_of, lateness).key_by(|event| event.1),
        };
        let window = match self.shape {
            Shape::Time { size, slide, offset } => {
                Window::sliding(span(size), span(slide)).offset(span(offset))
            }
            Shape::Session { gap } => Window::session(span(gap)),
            Shape::Count { size, slide } => Window::sliding_count(size, slide),
        };
        let (filtered, place) = (self.filtered, |event: &Event| event.2);
        let results =
            keyed.filter(move |event| !filtered || event.2 % 3 != 0).window(window).aggregate((
                agg::count(),
                agg::sum(place),
                agg::min(place),
                agg::max(place),
                agg::first(place),
                agg::last(place),
            ));
        let mut config = Config::default();
        config.limits.batch_items = batch;
        Harness::with_config(&results, &config).unwrap()
    }

    /// The events that are on time and pass the filter, by key and in time order, and how many
    /// are late.
    fn kept(&self, events: &[Event]) -> (BTreeMap<u8, Vec<Event>>, u64) {
        let (mut kept, mut late) = (BTreeMap::<u8, Vec<Event>>::new(), 0);
        for (place, event) in events.iter().enumerate() {
            let mut rivals = events[..place].iter().filter(|e| !self.per_key || e.1 == event.1);
            if rivals.any(|rival| event.0 < rival.0 - self.lateness) {
                late += 1;
            } else if !self.filtered || event.2 % 3 != 0 {
                kept.entry(event.1).or_default().push(*event);
            }
        }
        kept.values_mut().for_each(|events| events.sort());
        (kept, late)
    }

    /// The windows of one key's events, in order.
    fn windows(&self, events: &[Event]) -> Results {
        let at = Timestamp::from_secs;
        let (first, last) = (events[0].0, events[events.len() - 1].0);
        match self.shape {
            Shape::Time { size, slide, offset } => (first - size..=last)
                .filter(|start| (start - offset) % slide == 0)
                .filter_map(|start| {
                    let inside = events.iter().filter(|e| (start..start + size).contains(&e.0));
                    summary(&inside.copied().collect::<Vec<_>>(), at(start), at(start + size))
                })
                .collect(),
            Shape::Session { gap } => events
                .chunk_by(|a, b| b.0 - a.0 < gap)
                .filter_map(|run| summary(run, at(run[0].0), at(run[run.len() - 1].0 + gap)))
                .collect(),
            Shape::Count { size, slide } => (1..=events.len())
                .filter(|end| end % slide == 0 || *end == events.len())
                .filter_map(|end| {
                    let start = if size == slide {
                        (end - 1) / size * size
                    } else {
                        end.saturating_sub(size)
                    };
                    let after = at(events[end - 1].0) + crate::time::INSTANT;
                    summary(&events[start..end], at(events[start].0), after)
                })
                .collect(),
        }
    }

    fn expected(&self) -> Results {
        self.kept(&self.events).0.values().flat_map(|events| self.windows(events)).collect()
    }
}

fn summary(events: &[Event], start: Timestamp, end: Timestamp) -> Option<Windowed<u8, Summary>> {
    let (first, last, places) = (events.first()?, events.last()?, || events.iter().map(|e| e.2));
    let value =
        (events.len() as u64, places().sum(), places().min()?, places().max()?, first.2, last.2);
    Some(Windowed { key: first.1, start, end, value })
}

fn by_key(mut results: Results) -> Results {
    results.sort_by_key(|result| result.key);
    results
}

fn cases() -> impl Iterator<Item = (u64, Case)> {
    (0..400).map(|seed| (seed, Case::random(&mut fastrand::Rng::with_seed(seed))))
}

#[test]
fn results_and_their_order_equal_the_model_at_every_batch_size() {
    for (seed, case) in cases() {
        let runs = [1, 2, 7, 1024].map(|batch| {
            let mut harness = case.harness(Stream::from_iter(case.events.clone()), batch);
            let results = harness.run_to_end().recording().into_completed();
            let late = (harness.node("event_time").late, harness.node("window").late);
            assert_eq!(late, (case.kept(&case.events).1, 0), "seed {seed}, batches of {batch}");
            results
        });
        assert_eq!(by_key(runs[0].clone()), case.expected(), "seed {seed}: {case:?}");
        assert!(runs.iter().all(|run| *run == runs[0]), "seed {seed}: {case:?}");
        if !case.per_key && !matches!(case.shape, Shape::Count { .. }) {
            assert!(runs[0].is_sorted_by_key(|result| (result.end, result.key)), "seed {seed}");
        }
    }
}

#[test]
fn a_window_fires_as_soon_as_time_reaches_its_end_and_a_stop_closes_no_other() {
    for (seed, case) in cases().filter(|(_, case)| !matches!(case.shape, Shape::Count { .. })) {
        let reached = |key: u8| {
            let rivals = case.events.iter().filter(|event| !case.per_key || event.1 == key);
            Timestamp::from_secs(rivals.map(|event| event.0).max().unwrap() - case.lateness)
        };
        let (closed, open): (Results, Results) =
            case.expected().into_iter().partition(|window| window.end <= reached(window.key));
        let mut harness = case.harness(live(case.events.iter().map(|event| (0, *event))), 3);
        harness.run_to_end().stop();
        assert_eq!(by_key(harness.recording().into_items()), closed, "seed {seed}: {case:?}");

        let is_in = |windows: &Results, event: &Event| {
            let time = Timestamp::from_secs(event.0);
            windows.iter().any(|w| w.key == event.1 && (w.start..w.end).contains(&time))
        };
        let kept = case.kept(&case.events).0.into_values().flatten();
        let lost = kept.filter(|event| is_in(&open, event) && !is_in(&closed, event)).count();
        assert_eq!(harness.node("window").dropped, lost as u64, "seed {seed}: {case:?}");
    }
}

#[test]
fn windows_that_are_saved_and_restored_in_mid_stream_give_the_same_results() {
    for (seed, case) in cases() {
        let mut whole = case.harness(Stream::from_iter(case.events.clone()), 1024);
        let (mut saved, mut results) = (BTreeMap::new(), Vec::new());
        for stretch in case.events.chunks(17) {
            let mut harness = case.harness(live((0..).zip(stretch.iter().copied())), 4);
            harness.restore(&saved).unwrap();
            for elapsed in [5, 11, 17] {
                harness.run_to(millis(elapsed)).save(&mut saved).unwrap();
            }
            results.extend(harness.recording().into_items());
        }
        let mut last = case.harness(Stream::from_iter([]), 4);
        last.restore(&saved).unwrap();
        results.extend(last.run_to_end().recording().into_completed());
        assert_eq!(
            results,
            whole.run_to_end().recording().into_completed(),
            "seed {seed}: {case:?}"
        );
    }
}
