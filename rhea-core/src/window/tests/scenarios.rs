//! Faults that users have met in other engines.

use super::*;
use crate::testing::collect;
use crate::{Window, agg, hours, minutes, secs};

#[test]
fn a_silent_input_holds_no_window_back_and_its_straggler_is_late() {
    let timed = |rows: Stream<Row>| rows.event_time(time_of, secs(0)).idle_after(secs(2));
    let a = timed(live([(100, (1, 0.0)), (200, (4, 0.0)), (1500, (12, 0.0))]));
    let b = timed(live([(2500, (3, 0.0))]));
    let counts = a.merge(&b).window(Window::tumbling(secs(10))).aggregate(agg::count());
    let mut harness = Harness::new(&counts);
    assert_eq!(fired(harness.run_to(secs(5))), [(2000, 0, 2)]);
    assert_eq!(harness.node("window").late, 1);
    let late = Harness::new(&counts.late()).run_to(secs(5)).recording();
    assert_eq!(late.items, [(millis(2500), (3, 0.0))]);
    // The last event was at 12 s, so its window has 8 s to go.
    assert_eq!(fired(harness.run_to(secs(60))), [(2000, 0, 2), (9600, 10, 1)]);
}

#[test]
fn one_wrong_clock_makes_nothing_else_late() {
    let noon = 12 * 3600;
    let stamps = [noon + 10, noon + 24 * 3600, noon + 20, noon + 30, noon + 65];
    let rows = live((1..).zip(stamps.map(|stamp| (stamp, 0.0))));
    let timed = rows.event_time(time_of, secs(0)).reject_ahead(minutes(5));
    let counts = timed.window(Window::tumbling(minutes(1))).aggregate(agg::count());
    let (mut results, mut rejects) = (Harness::new(&counts), Harness::new(&timed.rejects()));
    results.clock().set_wall(Timestamp::EPOCH + hours(12));
    rejects.clock().set_wall(Timestamp::EPOCH + hours(12));
    assert_eq!(fired(results.run_to_end()), [(5, noon, 3)]);
    assert_eq!((results.node("event_time").rejected, results.node("event_time").late), (1, 0));
    assert_eq!(rejects.run_to_end().recording().into_items(), [(stamps[1], 0.0)]);
}

#[test]
fn the_end_of_a_file_closes_its_last_window() {
    let sums = collect([(1, 5.0), (2, 6.0), (11, 7.0)], |rows| {
        let windows = rows.event_time(time_of, secs(0)).window(Window::tumbling(secs(10)));
        windows.aggregate(agg::sum(value_of)).map(|w| (w.start.as_millis(), w.value))
    });
    assert_eq!(sums, [(0, 11.0), (10_000, 7.0)]);
}

#[test]
fn a_sliding_sum_forgets_a_value_that_has_left() {
    let results = collect((0..).zip([1e17, 1.0, 1.0, 0.0, 0.0]), |rows| {
        let windows = rows.event_time(time_of, secs(0)).window(Window::sliding(secs(2), secs(1)));
        windows.aggregate((agg::sum(value_of), agg::mean(value_of))).map(|w| w.value)
    });
    assert_eq!(results[2..5], [(2.0, 1.0), (1.0, 0.5), (0.0, 0.0)]);
}

#[test]
fn a_filter_starves_no_window() {
    let rows = live([(1, (1, 80.0)), (2, (5, 10.0)), (3, (12, 10.0))]);
    let (high, window) = (|row: &Row| row.1 > 50.0, Window::tumbling(secs(10)));
    let per_stream = rows.event_time(time_of, secs(0)).filter(high).key_by(|_| 0);
    let per_key = rows.key_by(|_| 0).event_time(time_of, secs(0)).filter(high);
    for keyed in [per_stream, per_key] {
        let mut harness = Harness::new(&keyed.window(window).aggregate(agg::count()));
        assert_eq!(fired(harness.run_to_end()), [(3, 0, 1)]);
        assert_eq!(harness.node("filter").items_out, 1);
    }
}

#[test]
fn an_error_follows_the_windows_that_the_items_before_it_closed() {
    let rows = Stream::from_iter([(1, 1.0), (12, 1.0), (25, 0.0)]).event_time(time_of, secs(0));
    let checked = rows.map(|row| if row.1 == 0.0 { panic!("no value") } else { row });
    let counts = checked.window(Window::tumbling(secs(10))).aggregate(agg::count());
    let mut harness = Harness::new(&counts);
    assert_eq!(error_of(&mut harness).node(), Some("map"));
    assert_eq!(fired(&harness), [(0, 0, 1)]);
}
