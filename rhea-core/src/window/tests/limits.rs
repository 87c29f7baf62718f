//! Caps, refusals, and costs that must not grow.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;
use crate::agg::Aggregate;
use crate::config::Config;
use crate::testing::items;
use crate::{Result, Window, agg, hours, secs};

fn refusal<T: Data>(stream: &Stream<T>) -> String {
    Harness::with_config(stream, &Config::default()).expect_err("it is refused").to_string()
}

#[test]
fn a_senseless_window_is_refused_with_its_line_and_a_fix() {
    let rows = Stream::<Row>::from_iter([]);
    for window in [
        Window::tumbling(secs(0)),
        Window::sliding(secs(1), secs(0)),
        Window::sliding(hours(1000), millis(1)),
        Window::tumbling(std::time::Duration::MAX),
        Window::session(secs(0)),
        Window::session(secs(1)).offset(secs(1)),
        Window::count(0),
    ] {
        let message = refusal(&rows.window(window).aggregate(agg::count()));
        assert!(message.contains(file!()) && message.contains("\nhelp: "), "{message}");
    }
    let windows = rows.window(Window::count(2));
    assert!(refusal(&windows.aggregate(agg::quantiles([99.0], value_of))).contains("0.99"));
    assert!(refusal(&windows.aggregate((agg::count(), agg::top_k(0, value_of)))).contains("top_k"));
}

#[test]
fn every_kind_of_window_fails_at_its_caps_by_name() {
    let mut config = Config::default();
    (config.limits.max_keys, config.limits.max_held) = (10, 50);
    let rows = Stream::from_iter((0..200).map(|n| (n * 10, 0.0)));
    for window in
        [Window::tumbling(secs(1)), Window::session(secs(1)), Window::sliding_count(99, 1)]
    {
        for (keys, setting) in [(100, "`max_keys`"), (2, "`max_held`")] {
            let lateness = if window == Window::sliding_count(99, 1) { secs(0) } else { hours(9) };
            let keyed = rows.event_time(time_of, lateness).key_by(move |row| row.0 / 10 % keys);
            let counts = keyed.window(window).aggregate(agg::count());
            let error = error_of(&mut Harness::with_config(&counts, &config).unwrap());
            assert!(
                error.node() == Some("window") && error.to_string().contains(setting),
                "{error}"
            );
        }
    }
}

#[test]
fn a_file_sorted_by_key_keeps_one_or_two_windows_open_for_each() {
    let mut config = Config::default();
    config.limits.max_held = 4;
    let rows =
        Stream::from_iter((0..3).flat_map(|key| (0..5000).map(move |time| (time, f64::from(key)))));
    let keyed = rows.key_by(|row| row.1 as u8).event_time(time_of, secs(0));
    let counts = keyed.window(Window::tumbling(secs(10))).aggregate(agg::count());
    let results = Harness::with_config(&counts, &config).unwrap().run_to_end().recording();
    assert_eq!(results.into_completed().iter().filter(|window| window.value == 10).count(), 1500);
}

struct CountingMerges(Arc<AtomicU64>);

impl Aggregate<Row> for CountingMerges {
    type Partial = u64;
    type Output = u64;

    fn start(&self, _: &Row, _: Timestamp) -> u64 {
        1
    }

    fn merge(&self, count: &mut u64, later: &u64) {
        self.0.fetch_add(1, Relaxed);
        *count += later;
    }

    fn finish(&self, count: u64) -> Result<u64> {
        Ok(count)
    }
}

#[test]
fn a_result_takes_three_merges_at_most_however_far_windows_overlap() {
    for size in [2, 50, 5000] {
        let merges = Arc::new(AtomicU64::new(0));
        let rows =
            Stream::from_iter((0..10_000).map(|time| (time, 0.0))).event_time(time_of, secs(0));
        let windows = rows.window(Window::sliding(secs(size), secs(1)));
        let results = items(&windows.aggregate(CountingMerges(merges.clone())));
        assert_eq!(results.iter().map(|window| window.value).sum::<u64>(), 10_000 * size);
        assert!(merges.load(Relaxed) <= 3 * results.len() as u64, "{size}: {merges:?}");
    }
}

#[test]
fn a_long_run_of_windows_fires_only_as_fast_as_it_is_taken() {
    let (rows, window) =
        (Stream::from_iter([(0, 0.0), (9000, 0.0)]), Window::sliding(hours(2), millis(1)));
    let per_key = rows.key_by(|_| ()).event_time(time_of, secs(0)).window(window);
    for windows in [rows.event_time(time_of, secs(0)).window(window), per_key] {
        let mut harness = Harness::new(&windows.aggregate(agg::count()).take(3));
        assert_eq!(harness.run_to_end().recording().into_completed().len(), 3);
        assert!(harness.node("window").items_out < 5000);
    }
}

#[test]
fn the_ends_of_time_and_the_gap_between_them_are_no_trouble() {
    let times = Stream::from_iter([Timestamp::MIN, Timestamp::EPOCH, Timestamp::MAX]);
    let timed = times.event_time(|time| *time, secs(1));
    for window in [Window::tumbling(millis(1)), Window::session(secs(1)), Window::count(1)] {
        let counts = items(&timed.window(window).aggregate(agg::count()).map(|w| w.value));
        assert_eq!(counts, [1, 1, 1], "{window}");
    }
    let sliding = timed.window(Window::sliding(millis(3), millis(1))).aggregate(agg::count());
    assert_eq!(items(&sliding.map(|w| w.value)), [1; 7]);
}
