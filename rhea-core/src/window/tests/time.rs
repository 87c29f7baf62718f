//! How time advances: by arrival, by idleness, and per key.

use super::*;
use crate::{Window, agg, hours, secs};

#[test]
fn windows_on_arrival_times_close_by_the_clock() {
    let beats = live([(100, ()), (900, ()), (3500, ())]);
    let run = |window| {
        let mut harness = Harness::new(&beats.window(window).aggregate(agg::count()));
        // Setting the wall clock fires and starves nothing.
        harness.run_to(millis(500)).clock().set_wall(Timestamp::EPOCH + hours(5));
        fired(harness.run_to(secs(9)))
    };
    assert_eq!(run(Window::tumbling(secs(2))), [(2000, 0, 2), (4000, 2, 1)]);
    assert_eq!(run(Window::session(secs(1))), [(1900, 0, 2), (4500, 3, 1)]);
    assert_eq!(run(Window::count(2)), [(900, 0, 2)]);
}

#[test]
fn a_source_that_is_not_live_is_never_idle() {
    let rows = Script::new([(secs(0), (1, 0.0)), (secs(60), (2, 0.0))]).complete(secs(61)).cold();
    let timed = rows.event_time(time_of, secs(0)).idle_after(secs(1));
    let mut harness =
        Harness::new(&timed.window(Window::tumbling(secs(10))).aggregate(agg::count()));
    assert_eq!(fired(harness.run_to_end()), [(61_000, 0, 2)]);
}

#[test]
fn an_input_back_from_idleness_may_still_add_to_an_open_window() {
    let rows =
        live([(0, (1, 0.0)), (5000, (2, 0.0))]).event_time(time_of, secs(0)).idle_after(secs(1));
    let mut harness =
        Harness::new(&rows.window(Window::tumbling(secs(10))).aggregate(agg::count()));
    assert_eq!(fired(harness.run_to(secs(30))), [(13_000, 0, 2)]);
}

#[test]
fn a_dead_sensor_has_its_last_window_closed_beside_a_busy_one() {
    let busy = (0..20).map(|second| (second * 1000, (1000 + second as i64, 1.0)));
    let keyed = live(busy.chain([(0, (5, 0.0))])).key_by(|row| row.1 as u8);
    let timed = keyed.event_time(time_of, secs(0)).idle_after(secs(2));
    let mut harness =
        Harness::new(&timed.window(Window::tumbling(secs(10))).aggregate(agg::count()));
    assert_eq!(fired(harness.run_to(secs(19))), [(6000, 0, 1), (10_000, 1000, 10)]);
    assert_eq!(harness.node("event_time").items_out, 21);
}

#[test]
fn a_quiet_key_is_closed_and_forgotten_after_its_time_to_live() {
    let mut config = crate::config::Config::default();
    config.limits.max_keys = 1;
    let keyed = live([(0, (5, 0.0)), (9000, (5, 1.0))]).key_by(|row| row.1 as u8);
    let timed = keyed.time_to_live(secs(4)).event_time(time_of, secs(1)).idle_after(secs(2));
    for window in [Window::tumbling(hours(1)), Window::session(hours(1)), Window::count(9)] {
        let counts = timed.window(window).aggregate(agg::count()).map(|w| w.key);
        let recording =
            Harness::with_config(&counts, &config).unwrap().run_to(secs(60)).recording();
        assert_eq!((recording.items, recording.end), (vec![(secs(4), 0), (secs(13), 1)], None));
    }
}

#[test]
fn a_panic_in_reading_a_time_follows_the_windows_before_it() {
    let rows = Stream::from_iter([(1, 1.0), (12, 1.0), (25, 0.0)]);
    let checked = |row: &Row| if row.1 == 0.0 { panic!("no time") } else { time_of(row) };
    let per_key = rows.key_by(|_| ()).event_time(checked, secs(0)).into();
    for keyed in [rows.event_time(checked, secs(0)).key_by(|_| ()), per_key] {
        let mut harness =
            Harness::new(&keyed.window(Window::tumbling(secs(10))).aggregate(agg::count()));
        assert_eq!(error_of(&mut harness).node(), Some("event_time"));
        assert_eq!(fired(&harness), [(0, 0, 1)]);
    }
}

#[test]
fn time_does_not_stick_in_a_cycle() {
    let rows = Script::new([(secs(1), (1, 3.0)), (secs(2), (12, 1.0))]).complete(secs(9)).live();
    let counted_down = rows
        .event_time(time_of, secs(0))
        .feedback_merged(|rows| rows.filter(|row| row.1 > 1.0).map(|row| (row.0, row.1 - 1.0)));
    let mut harness =
        Harness::new(&counted_down.window(Window::tumbling(secs(10))).aggregate(agg::count()));
    assert_eq!(fired(harness.run_to_end()), [(2000, 0, 3), (9000, 10, 1)]);
    assert_eq!(harness.node("window").late, 0);
}
