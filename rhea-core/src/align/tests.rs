//! Joins and `synchronize`, against naive models.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::testing::{Harness, Script, items};
use crate::{Data, Stream, Timestamp, Within, millis, secs};

/// A time in seconds, a key, and a number of its own.
type Event = (i64, u8, usize);

const LATENESS: i64 = 4;

fn timed(events: Stream<Event>) -> Stream<Event> {
    events.event_time(|event| Timestamp::from_secs(event.0), secs(LATENESS as u64)).into()
}

fn random_events(random: &mut fastrand::Rng) -> Vec<Event> {
    let mut time = -20;
    let events = (0..random.usize(0..40)).map(|number| {
        time += random.i64(0..4);
        (time - random.i64(0..=LATENESS), random.u8(..3), number)
    });
    events.collect()
}

fn harness<T: Data>(stream: &Stream<T>, batch: usize) -> Harness<T> {
    let mut config = Config::default();
    config.limits.batch_items = batch;
    Harness::with_config(stream, &config).unwrap()
}

/// The results of `build`, which must be the same at every batch size and across a restart.
fn run<T: Data + PartialEq + std::fmt::Debug>(
    seed: u64,
    inputs: [&[Event]; 2],
    build: impl Fn([Stream<Event>; 2]) -> Stream<T>,
) -> Vec<T> {
    let whole = build(inputs.map(|events| timed(Stream::from_iter(events.to_vec()))));
    let expected = items(&whole);
    for batch in [1, 3] {
        assert_eq!(
            harness(&whole, batch).run_to_end().recording().into_completed(),
            expected,
            "seed {seed}"
        );
    }
    let halves = inputs.map(|events| events.split_at(events.len() / 2));
    let script = |events: &[Event]| Script::new(events.iter().map(|event| (secs(0), *event)));
    let mut first = harness(&build(halves.map(|half| timed(script(half.0).live()))), 2);
    let mut second =
        harness(&build(halves.map(|half| timed(script(half.1).complete(secs(0)).live()))), 2);
    let mut saved = BTreeMap::new();
    first.run_to_end().save(&mut saved).unwrap();
    second.restore(&saved).unwrap();
    let both = [first.recording().into_items(), second.run_to_end().recording().into_completed()];
    assert_eq!(both.concat(), expected, "seed {seed}");
    expected
}

#[test]
fn joins_equal_a_nested_loop_with_their_bounds_included() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (lefts, rights) = (random_events(&mut random), random_events(&mut random));
        let (near, far) = (random.u64(0..4), random.u64(3..8));
        let (within, bounds) = match seed % 3 {
            0 => (Within::around(secs(near), secs(far)), -(near as i64)..=far as i64),
            1 => (Within::after(secs(near)..=secs(far)), near as i64..=far as i64),
            _ => (Within::before(secs(near)..=secs(far)), -(far as i64)..=-(near as i64)),
        };
        let mut expected = Vec::new();
        for left in &lefts {
            let partners =
                rights.iter().filter(|r| r.1 == left.1 && bounds.contains(&(r.0 - left.0)));
            expected.extend(partners.clone().map(|right| (*left, Some(*right))));
            expected.extend((partners.count() == 0).then_some((*left, None)));
        }
        expected.sort();

        let keyed = |inputs: [Stream<Event>; 2]| inputs.map(|input| input.key_by(|event| event.1));
        let mut outer = run(seed, [&lefts, &rights], |inputs| {
            let [left, right] = keyed(inputs);
            left.left_join(right, within).values()
        });
        let inner = run(seed, [&lefts, &rights], |inputs| {
            let [left, right] = keyed(inputs);
            left.join(right, within).values()
        });
        let paired = outer.iter().filter_map(|(left, right)| Some((*left, (*right)?)));
        assert_eq!(inner, paired.collect::<Vec<_>>(), "seed {seed}");
        assert!(inner.is_sorted_by_key(|(left, right)| left.0.max(right.0)), "seed {seed}");
        outer.sort();
        assert_eq!(outer, expected, "seed {seed}");
    }
}

#[test]
fn a_sparse_file_is_not_read_whole_beside_a_dense_one() {
    let events =
        |step: usize, count| Stream::from_iter((0..).step_by(step).take(count).map(|t| (t, 0, 0)));
    let [dense, sparse] =
        [events(1, 200_000), events(10, 20_000)].map(|s| timed(s).key_by(|e| e.1));
    let mut config = Config::default();
    config.limits.max_held = 9000;
    let pairs = dense.join(sparse, Within::around(secs(0), secs(0))).values();
    let recording = Harness::with_config(&pairs, &config).unwrap().run_to_end().recording();
    assert_eq!(recording.into_completed().len(), 20_000);
}

#[test]
fn a_left_item_comes_alone_once_a_silent_right_is_idle_and_a_straggler_is_counted() {
    let live = |events: &[(u64, i64)]| {
        let times = Script::new(events.iter().map(|&(at, time)| (secs(at), time))).live();
        times
            .event_time(|time| Timestamp::from_secs(*time), secs(0))
            .idle_after(secs(2))
            .key_by(|_| ())
    };
    let pairs = live(&[(0, 100)]).left_join(live(&[(9, 101)]), Within::around(secs(5), secs(5)));
    let mut harness = Harness::new(&pairs.values());
    assert_eq!(harness.run_to(secs(20)).recording().items, [(millis(5200), (100, None))]);
    assert_eq!(harness.node("left_join").late, 1);
}

#[test]
fn a_join_is_refused_on_time_per_key_or_an_empty_interval() {
    let keyed = Stream::from_iter([Timestamp::EPOCH]).key_by(|_| 0);
    let per_key =
        keyed.join(keyed.event_time(|time| *time, secs(0)), Within::around(secs(1), secs(1)));
    let empty = keyed.join(&keyed, Within::after(secs(2)..=secs(1)));
    for (pairs, hint) in [(per_key, "before `key_by`"), (empty, "interval is empty")] {
        let error = Harness::with_config(&pairs.values(), &Config::default()).err().unwrap();
        assert!(error.to_string().contains(hint), "{error}");
    }
}

#[test]
fn synchronize_uses_each_item_once_within_the_tolerance_and_counts_the_rest() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (lefts, rights) = (random_events(&mut random), random_events(&mut random));
        let tolerance = random.u64(0..3);
        let build = |[left, right]: [Stream<Event>; 2]| left.synchronize(right, secs(tolerance));

        let mut all: Vec<_> =
            lefts.iter().map(|e| (0, *e)).chain(rights.iter().map(|e| (1, *e))).collect();
        all.sort_by_key(|(input, event)| (event.0, *input));
        let (mut newest, mut expected) = ([None; 2], Vec::new());
        for (input, event) in all {
            newest[input] = Some(event);
            if let [Some(left), Some(right)] = newest
                && left.0.abs_diff(right.0) <= tolerance
            {
                expected.push((left, right));
                newest = [None; 2];
            }
        }
        assert_eq!(run(seed, [&lefts, &rights], build), expected, "seed {seed}");
        let left_over = lefts.len() + rights.len() - 2 * expected.len();
        let mut harness =
            Harness::new(&build([lefts, rights].map(|e| timed(Stream::from_iter(e)))));
        assert_eq!(
            harness.run_to_end().node("synchronize").dropped,
            left_over as u64,
            "seed {seed}"
        );
    }
}

#[test]
fn three_sensors_on_arrival_times_must_all_lie_within_the_tolerance() {
    let sensor = |times: [u64; 2]| Script::new(times.map(|at| (millis(at), at))).live();
    let [a, b, c] = [[100, 200], [104, 203], [108, 205]].map(sensor);
    let triples = Harness::new(&a.synchronize3(&b, &c, millis(5))).run_to(secs(1)).recording();
    assert_eq!(triples.items, [(millis(210), (200, 203, 205))]);
    let mut lists = Harness::new(&Stream::synchronize_all([c, b, a], millis(8)));
    assert_eq!(lists.run_to(secs(1)).recording().into_items(), [[108, 104, 100], [205, 203, 200]]);
}
