//! State and timers per key.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::config::Config;
use crate::executor::End;
use crate::operator::{Operator, Output};
use crate::state::State;
use crate::testing::{Harness, Script, collect, items};
use crate::{Data, Keyed, Presence, Result, Stream, Timestamp, Window, agg, secs};

/// A live input that sends each key at its second, as the item `(key, second)`.
fn script(beats: &[(u64, char)]) -> Script<(char, u64)> {
    Script::new(beats.iter().map(|&(at, key)| (secs(at), (key, at))))
}

fn keyed(script: Script<(char, u64)>) -> Keyed<char, u64> {
    script.live().key_by(|beat| beat.0).map(|beat| beat.1)
}

/// What comes out in 100 seconds, each with its second.
fn timeline<T: Data>(stream: &Stream<T>) -> Vec<(u64, T)> {
    let recording = Harness::new(stream).run_to(secs(100)).recording();
    recording.items.into_iter().map(|(at, item)| (at.as_secs(), item)).collect()
}

fn end_within<T: Data>(stream: &Stream<T>, set: impl FnOnce(&mut Config)) -> End {
    let mut config = Config::default();
    set(&mut config);
    Harness::with_config(stream, &config).unwrap().run_to(secs(9999)).recording().end.unwrap().1
}

fn at(second: &u64) -> Timestamp {
    Timestamp::from_secs(*second as i64)
}

#[test]
fn the_clock_operators_work_per_key() {
    let beats = keyed(script(&[(1, 'a'), (2, 'b'), (3, 'a'), (9, 'b')]).complete(secs(11)));
    assert_eq!(timeline(&beats.debounce(secs(3)).values()), [(5, 2), (6, 3), (11, 9)]);
    assert_eq!(timeline(&beats.throttle(secs(3)).values()), [(1, 1), (2, 2), (9, 9)]);
    assert_eq!(timeline(&beats.sample(secs(5)).values()), [(5, 3), (5, 2), (10, 9)]);
    assert_eq!(timeline(&beats.delay(secs(4)).values()), [(5, 1), (6, 2), (7, 3), (13, 9)]);
    assert_eq!(items(&beats.delay(secs(4)).values()).len(), 4);
    let end = Harness::new(&beats.timeout(secs(4)).values()).run_to_end().recording().end;
    assert!(matches!(end, Some((at, End::Error(_))) if at == secs(6)), "{end:?}");
}

#[test]
fn an_item_that_a_key_holds_back_is_not_late_for_its_window() {
    let rows =
        script(&[(1, 'a'), (9, 'a'), (11, 'b'), (12, 'a'), (40, 'a')]).complete(secs(50)).live();
    let time_of = |row: &(char, u64)| at(&row.1);
    let per_key = rows.key_by(|row| row.0).event_time(time_of, secs(0)).into();
    for timed in [rows.event_time(time_of, secs(0)).key_by(|row| row.0), per_key] {
        let counts =
            timed.delay(secs(5)).window(Window::tumbling(secs(10))).aggregate(agg::count());
        let of_a = counts.filter(|window| window.key == 'a').map(|window| window.value);
        assert_eq!(items(&of_a), [2, 1, 1]);
    }
}

#[test]
fn a_key_starts_afresh_after_its_time_to_live_at_any_batch_size() {
    let timed = Stream::from_iter([0, 4, 8, 13, 14]).event_time(at, secs(0)).key_by(|_| ());
    let counts = timed.time_to_live(secs(5)).scan(0, |count, _| count + 1).values();
    for batch in [1, 1024] {
        let mut config = Config::default();
        config.limits.batch_items = batch;
        let recording = Harness::with_config(&counts, &config).unwrap().run_to_end().recording();
        assert_eq!(recording.into_completed(), [1, 2, 3, 1, 2]);
    }
}

#[test]
fn state_by_key_fails_at_its_cap_unless_old_keys_expire() {
    let numbers = Script::new((0..100).map(|n| (secs(n), n))).complete(secs(100)).live();
    type Build = fn(Keyed<u64, u64>) -> Stream<()>;
    let operators: [Build; 4] = [
        |keyed| keyed.scan((), |(), _| ()).values(),
        |keyed| keyed.distinct_until_changed().map(drop).values(),
        |keyed| keyed.throttle(secs(1)).map(drop).values(),
        |keyed| keyed.presence(secs(1), []).map(drop),
    ];
    for operator in operators {
        let (keyed, few_keys) = (numbers.key_by(|n| *n), |c: &mut Config| c.limits.max_keys = 10);
        assert_eq!(end_within(&operator(keyed.time_to_live(secs(3))), few_keys), End::Complete);
        let end = end_within(&operator(keyed), few_keys);
        assert!(matches!(&end, End::Error(e) if e.to_string().contains("`max_keys`")), "{end:?}");
    }
}

/// Emits the sum of its items once it has had none for 5 s, or at the end.
#[derive(Clone, Default)]
struct SumWhenQuiet {
    sum: u64,
    due: Option<crate::Moment>,
}

impl Operator<u64> for SumWhenQuiet {
    type Out = u64;

    fn on_start(&mut self, out: &mut Output<'_, u64>) -> Result<()> {
        self.due = (self.sum > 0).then(|| out.now() + secs(5));
        Ok(())
    }

    fn on_item(&mut self, item: u64, out: &mut Output<'_, u64>) -> Result<()> {
        self.sum += item;
        self.on_start(out)
    }

    fn deadline(&self) -> Option<crate::Moment> {
        self.due
    }

    fn on_deadline(&mut self, out: &mut Output<'_, u64>) -> Result<()> {
        out.extend(self.due.take().map(|_| std::mem::take(&mut self.sum)));
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, u64>) -> Result<()> {
        self.on_deadline(out)
    }

    fn held(&self) -> usize {
        usize::from(self.due.is_some())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("sum", &mut self.sum)
    }
}

#[test]
fn a_users_operator_and_scan_are_saved_and_restored_per_key() {
    let flow = |script| keyed(script).apply(SumWhenQuiet::default()).scan(0, |a, b| a + b).pairs();
    let mut first = Harness::new(&flow(script(&[(1, 'a'), (7, 'b'), (8, 'a'), (9, 'b')])));
    let mut saved = BTreeMap::new();
    first.run_to(secs(7)).save(&mut saved).unwrap();
    first.run_to(secs(10)).save(&mut saved).unwrap();
    assert_eq!(first.stop().recording().items, [(secs(6), ('a', 1))]);
    assert_eq!(first.node("apply").dropped, 2);

    let mut second = Harness::new(&flow(script(&[(3, 'b')]).complete(secs(6))));
    second.restore(&saved).unwrap();
    assert_eq!(second.run_to_end().recording().items, [(secs(5), ('a', 9)), (secs(6), ('b', 19))]);
}

/// Emits 1 up to each item, one a call.
#[derive(Clone, Default)]
struct CountUp(std::ops::Range<u32>);

impl Operator<u32> for CountUp {
    type Out = u32;

    fn on_item(&mut self, item: u32, out: &mut Output<'_, u32>) -> Result<()> {
        self.0 = 1..item + 1;
        self.poll(out)
    }

    fn poll(&mut self, out: &mut Output<'_, u32>) -> Result<()> {
        if let Some(next) = self.0.next() {
            out.push(next);
            out.pause();
        }
        Ok(())
    }
}

#[test]
fn a_copy_that_pauses_finishes_before_the_next_item() {
    let counted = collect([3, 2], |s| s.key_by(|n| *n).apply(CountUp::default()).pairs());
    assert_eq!(counted, [(3, 1), (3, 2), (3, 3), (2, 1), (2, 2)]);
}

#[test]
fn silence_is_reported_once_from_the_start_and_again_after_each_item() {
    let beats = script(&[(7, 'a'), (9, 'a'), (30, 'a')]).live();
    assert_eq!(timeline(&beats.on_silence(secs(5))), [(5, ()), (14, ()), (35, ())]);
}

#[test]
fn presence_covers_keys_never_seen_and_keys_not_expected() {
    use Presence::{Back, Silent};
    let beats = keyed(script(&[(1, 'a'), (2, 'c'), (4, 'a'), (20, 'b')]));
    assert_eq!(
        timeline(&beats.presence(secs(5), ['a', 'b'])),
        [(5, Silent('b')), (7, Silent('c')), (9, Silent('a')), (20, Back('b')), (25, Silent('b'))]
    );
}

#[test]
fn clips_overlap_keep_to_their_key_and_end_with_their_items() {
    let frames: Vec<_> = (1..=9).map(|at| (at, if at == 4 { 'b' } else { 'a' })).collect();
    let frames = keyed(script(&frames).complete(secs(9)));
    let triggers = keyed(script(&[(3, 'a'), (5, 'a'), (8, 'a')]));
    let clips = frames.around(triggers, secs(1), secs(2)).map(|clip| clip.items).values();
    assert_eq!(timeline(&clips), [(5, vec![2, 3, 5]), (7, vec![5, 6, 7]), (9, vec![7, 8, 9])]);
}

#[test]
fn the_ring_is_capped_in_bytes() {
    let frame = bytes::Bytes::from(vec![0; 1000]);
    let frames = Script::new((0..50).map(|at| (secs(at), frame.clone()))).complete(secs(50)).live();
    let end_with = |before: Duration| {
        let clips = frames.around(frames.filter(|_| false), before, secs(1));
        end_within(&clips, |config| config.limits.max_queue_bytes = 10_000)
    };
    assert_eq!(end_with(secs(5)), End::Complete);
    assert!(
        matches!(end_with(secs(20)), End::Error(e) if e.to_string().contains("max_queue_bytes"))
    );
}

#[test]
fn a_panic_in_a_filter_behind_key_time_follows_the_items_before_it() {
    let timed = Stream::from_iter(0..9i64).key_by(|n| n % 2);
    let timed = timed.event_time(|n| Timestamp::from_secs(*n), secs(0));
    let kept = timed.filter(|n| 100 / (5 - n) != 25).values();
    assert_eq!(items(&kept.on_error_resume(Stream::just(-1))), [0, 2, 3, 4, -1]);
}
