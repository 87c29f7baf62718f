mod bench;
mod planning;

use std::fmt::Debug;

use bench::Bench;

use crate::config::Config;
use crate::testing::Script;
use crate::{Data, Keyed, Pattern, Stream, Timestamp, Window, Within, agg, millis, secs};

/// A key and a time in milliseconds.
type Row = (u8, i64);

/// Rows of 12 keys, somewhat out of order.
fn rows(seed: u64, count: i64) -> Vec<Row> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|n| (rng.u8(..12), n * 10 + rng.i64(0..200))).collect()
}

fn at(row: &Row) -> Timestamp {
    Timestamp::from_millis(row.1)
}

fn spread(rows: &Stream<Row>) -> Keyed<u8, Row> {
    rows.key_by(|row| row.0).partitioned("compute")
}

fn counts(keyed: &Keyed<u8, Row>, window: Window) -> Stream<(u8, (i64, u64))> {
    let windows = keyed.window(window).aggregate(agg::count());
    windows.map(|it| (it.key, (it.end.as_millis(), it.value)))
}

/// Checks that pools of several sizes give each key the results, and each node the counts, that
/// one fragment does. `finish` ends the run. Returns the run in one fragment.
#[track_caller]
fn assert_alike<V: Data + PartialEq + Debug>(
    stream: &Stream<(u8, V)>,
    finish: impl Fn(&mut Bench<(u8, V)>),
) -> Bench<(u8, V)> {
    let outcome = |workers, batch_items, seed| {
        let mut bench = Bench::new(stream, workers, batch_items, seed);
        finish(&mut bench);
        let losses = bench.handle.nodes().into_iter().map(|it| (it.name, it.late, it.dropped));
        let ending = (bench.handle.is_done(), bench.handle.error());
        ((bench.by_key(), Vec::from_iter(losses), ending), bench)
    };
    let (expected, whole) = outcome(0, 1024, 0);
    assert!(expected.0.len() > 1 && expected.2.0, "{expected:?}");
    for (seed, (workers, batch_items)) in (0..).zip([(1, 3), (2, 1), (3, 1024), (4, 7), (16, 2)]) {
        let (actual, _) = outcome(workers, batch_items, seed);
        assert_eq!(actual, expected, "{workers} workers, batches of {batch_items}");
    }
    whole
}

fn to_end<T: Data>(bench: &mut Bench<T>) {
    bench.run_until(secs(100));
}

#[test]
fn every_kind_of_window_gives_each_key_the_same() {
    let source = Stream::from_iter(rows(1, 500));
    let sliding = Window::sliding(millis(900), millis(300));
    for window in
        [Window::tumbling(secs(1)), sliding, Window::session(millis(150)), Window::count(4)]
    {
        let common = spread(&source.event_time(at, millis(100)));
        assert!(assert_alike(&counts(&common, window), to_end).node("event_time").late > 0);
        let own = spread(&source).event_time(at, millis(20));
        let late = own.late().map(|row| (row.0 + 100, (row.1, 0)));
        let whole = assert_alike(&counts(&own, window).merge(late), to_end);
        assert!(whole.node("event_time").late > 0);
    }
}

#[test]
fn a_join_routes_a_side_that_is_not_partitioned_even_from_the_same_source() {
    let timed = Stream::from_iter(rows(2, 6_000)).event_time(at, millis(200));
    let sparse = timed.filter(|row| row.1 % 7 == 0).key_by(|row| row.0);
    let pairs = spread(&timed).left_join(sparse, Within::after(millis(1)..=millis(300)));
    assert_alike(&pairs.pairs(), to_end);
}

#[test]
fn time_downstream_waits_for_the_slowest_worker_and_a_stream_may_enter_again() {
    let timed = Stream::from_iter(rows(3, 2_000)).event_time(at, millis(200));
    let first = counts(&spread(&timed), Window::tumbling(millis(500)));
    let again = spread(&first.map(|(key, (end, _))| (key % 3, end)));
    let whole = assert_alike(&counts(&again, Window::tumbling(secs(2))), to_end);
    assert_eq!(whole.node("window#2").late, 0);
}

#[test]
fn a_pattern_behind_the_pool_waits_for_the_slowest_worker() {
    let rows: Vec<Row> = (0..1_000).map(|n: i64| ((n % 12) as u8, n)).collect();
    let timed = Stream::from_iter(rows).event_time(at, secs(0));
    let any = |row: &Row| Some(*row);
    let pair = Pattern::first(any).then(any).strict().within(secs(1));
    let found: Stream<Row> =
        spread(&timed).values().pattern(pair).emit(|(a, b)| (a.value.0, b.value.1)).into();
    assert_eq!(assert_alike(&found, to_end).items().len(), 999);
}

#[test]
fn idle_keys_and_idle_streams_close_their_windows_and_a_stop_closes_no_other() {
    let script = rows(4, 200).into_iter().map(|row| (millis(row.1 as u64), row));
    let live = Script::new(script).live();
    let own = spread(&live).event_time(at, millis(0)).idle_after(secs(1));
    let common = spread(&live.event_time(at, millis(0)).idle_after(secs(1)));
    for keyed in [&*own, &common] {
        for (stopped_at, has_open_windows) in [(millis(1_500), true), (secs(10), false)] {
            let whole = assert_alike(&counts(keyed, Window::tumbling(secs(1))), |bench| {
                bench.run_until(stopped_at).handle.stop();
                to_end(bench);
            });
            assert_eq!(whole.node("window").dropped > 0, has_open_windows);
        }
    }
}

#[test]
fn the_clock_works_for_each_key() {
    let script = rows(5, 100).into_iter().map(|row| (millis(row.1 as u64), row));
    let keyed = spread(&Script::new(script).complete(secs(5)).live());
    assert_alike(&keyed.debounce(millis(100)).pairs(), to_end);
    assert_alike(&keyed.on_silence(millis(150)).map(|key| (key, ())), to_end);
    let changes = keyed.presence(millis(150), [1, 99]).map(|change| match change {
        crate::Presence::Silent(key) => (key, false),
        crate::Presence::Back(key) => (key, true),
    });
    assert_eq!(assert_alike(&changes, to_end).by_key()[&99], [false]);
}

#[test]
fn an_error_upstream_follows_every_window_that_had_closed() {
    let timed = Stream::from_iter(rows(6, 500)).event_time(at, millis(200));
    let failing = timed.try_map(|row| if row.1 < 3_210 { Ok(row) } else { Err("as planned") });
    let whole = assert_alike(&counts(&spread(&failing), Window::tumbling(millis(10))), to_end);
    assert_eq!(whole.handle.error().unwrap().cause(), "as planned");
}

#[test]
fn an_error_in_one_worker_follows_all_that_came_before_it_and_ends_an_endless_source() {
    let keyed = Stream::naturals().key_by(|n| n % 12).partitioned("compute");
    let checked = keyed.pairs().try_map(|it| if it.1 == 600 { Err("as planned") } else { Ok(it) });
    for seed in 0..20 {
        let mut bench = Bench::new(&checked, 4, [1, 16, 1024][seed as usize % 3], seed);
        assert!(bench.run_until(secs(1)).handle.is_done());
        assert_eq!(bench.handle.error().unwrap().node(), Some("try_map"));
        assert_eq!(bench.by_key().len(), 12);
        for (key, items) in bench.by_key() {
            assert!(items.iter().copied().eq((key..).step_by(12).take(items.len())), "{seed}");
            assert!(items.len() == 50 || (key != 0 && items.len() > 50), "seed {seed}, key {key}");
        }
    }
}

#[test]
fn a_window_behind_the_pool_never_closes_without_the_items_of_a_worker_that_failed() {
    let timed =
        Stream::from_iter((0..3_000).map(|n: i64| ((n % 12) as u8, n))).event_time(at, secs(0));
    let checked = spread(&timed).map(|row| if row.1 == 665 { panic!("as planned") } else { row });
    let windows = checked.window(Window::tumbling(millis(120))).aggregate(agg::count());
    let behind = windows.on(Config::ONLY_MACHINE).map(|it| (it.end.as_millis(), it.value));
    let mut closed = 0;
    for seed in 0..12 {
        let mut bench = Bench::new(&behind, 4, [1, 16, 1024][seed as usize % 3], seed);
        assert_eq!(bench.run_until(secs(1)).handle.error().unwrap().node(), Some("map"));
        for (end, count) in bench.items() {
            assert!(end <= 600 && count == 10, "seed {seed}: {count} items up to {end}");
            closed += 1;
        }
    }
    assert!(closed > 200, "{closed}");
}

#[test]
fn cancelling_and_starting_reach_through_a_pool() {
    let sums = Stream::naturals().key_by(|n| n % 12).partitioned("compute").scan(0, |a, n| a + n);
    let mut taken = Bench::new(&sums.values().take(100), 3, 8, 0);
    assert!(taken.run_until(secs(1)).handle.is_done());
    assert_eq!(taken.items().len(), 100);

    let first = Script::new([(secs(5), 0)]).complete(secs(5)).cold();
    let mut later = Bench::new(&first.concat(sums.values()).take(10), 3, 8, 0);
    assert_eq!(later.run_until(secs(4)).node("naturals").items_out, 0);
    assert!(later.run_until(secs(6)).handle.is_done());
    assert_eq!(later.items().len(), 10);
}

#[test]
fn outputs_that_meet_again_do_not_deadlock() {
    let keyed = Stream::from_iter(0..5_000).key_by(|n| n % 12).partitioned("compute");
    let both = keyed.values().zip(keyed.values().filter(|n| *n >= 4_000));
    let mut bench = Bench::new(&both, 3, 4, 0);
    assert!(bench.run_until(secs(1)).handle.is_done());
    assert_eq!((bench.items().len(), bench.handle.error()), (1_000, None));
}

#[test]
fn a_slow_worker_or_consumer_holds_the_source_back_and_an_abort_counts_what_waits() {
    for keys in [1, 100] {
        let keyed = Stream::naturals().key_by(move |n| n % keys).partitioned("compute");
        let stuck = keyed.values().zip(Stream::<()>::never());
        let mut bench = Bench::new(&stuck, 2, 16, keys);
        let read = bench.run_until(secs(10)).node("naturals").items_out;
        assert!((1..300 * 16).contains(&read), "{read}");
        bench.handle.abort();
        assert!(bench.run_until(secs(20)).handle.is_done());
        assert_eq!(bench.handle.nodes().iter().map(|it| it.dropped).sum::<u64>(), read);

        let mut bench = Bench::new(&keyed.values(), 2, 16, keys);
        bench.frozen = Some(1);
        let read = bench.run_until(secs(10)).node("naturals").items_out;
        assert!((1..20 * 16).contains(&read), "{read}");
    }
}

#[test]
fn the_status_adds_up_the_workers_while_they_run() {
    let live = Script::new(rows(7, 300).into_iter().map(|row| (secs(1), row))).live();
    let windows = counts(&spread(&live.event_time(at, secs(60))), Window::tumbling(secs(1)));
    let window = Bench::new(&windows, 3, 64, 0).run_until(secs(10)).node("window");
    assert_eq!((window.items_in, window.held, window.done), (300, 300, false));
    assert_eq!(window.workers.iter().map(|it| it.items_in).sum::<u64>(), 300);
    assert!(window.workers.len() == 3 && window.workers.iter().all(|it| it.items_in < 300));
    assert_eq!(window.wait.unwrap().on.as_deref(), Some("partitioned"));
}

#[test]
fn a_cut_parcel_or_one_for_no_edge_is_refused() {
    use super::parcel::{Note, Parcel};
    let parcel = Parcel { worker: 0, notes: vec![Note::Credit { outlet: 300, weight: 300 }] };
    let bytes = parcel.encode(&crate::codec::Codec::Postcard).unwrap();
    assert!((0..bytes.len()).all(|cut| Parcel::decode(&bytes[..cut]).is_err()));
    let mut bench = Bench::new(&spread(&Stream::empty()).values(), 1, 1, 0);
    assert!(bench.refuses(Parcel::decode(&bytes).unwrap()));
}
