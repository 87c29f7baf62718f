//! The laws of every CRDT on random histories, and what each does with concurrent changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use fastrand::Rng;

use super::*;

const REPLICAS: usize = 3;

fn writer(replica: u64, secs: i64) -> Writer {
    Writer::new(replica, Timestamp::from_secs(secs))
}

fn join<C: Crdt>(a: &C, b: &C) -> C {
    let mut joined = a.clone();
    joined.merge(b);
    joined
}

fn join_all<'a, C: Crdt>(empty: &C, all: impl IntoIterator<Item = &'a C>) -> C {
    all.into_iter().fold(empty.clone(), |joined, other| join(&joined, other))
}

/// Replicas change their states under clocks that jump, and hear stray deltas and whole states.
fn check_laws<C: Crdt + PartialEq + Debug>(empty: C, change: impl Fn(&C, &mut Rng, Writer) -> C) {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut replicas = vec![empty.clone(); REPLICAS];
        let (mut deltas, mut values) = (Vec::new(), vec![empty.clone()]);
        for _ in 0..40 {
            let at = rng.usize(..REPLICAS);
            let heard = match rng.u8(..4) {
                0 => replicas[rng.usize(..REPLICAS)].clone(),
                1 => rng.choice(&deltas).unwrap_or(&empty).clone(),
                _ => {
                    let writer = writer(at as u64, rng.i64(0..4));
                    deltas.push(change(&replicas[at], rng, writer));
                    deltas[deltas.len() - 1].clone()
                }
            };
            let before = replicas[at].clone();
            assert_eq!(replicas[at].merge(&heard), replicas[at] != before, "seed {seed}");
            values.extend([heard, replicas[at].clone()]);
        }
        for _ in 0..30 {
            let [a, b, c] = [(); 3].map(|()| rng.choice(&values).unwrap());
            assert_eq!(join(a, b), join(b, a), "commutative, seed {seed}");
            assert_eq!(join(&join(a, b), c), join(a, &join(b, c)), "associative, seed {seed}");
            assert_eq!(&join(a, a), a, "idempotent, seed {seed}");
            assert_eq!(&join_all(&empty, &a.parts()), a, "parts, seed {seed}");
            let prints = |it: &C| BTreeSet::from_iter(it.parts().iter().map(C::fingerprint));
            assert_eq!(prints(a) == prints(b), a == b, "fingerprints, seed {seed}");
            let encoded = rmp_serde::to_vec_named(a).unwrap();
            assert_eq!(&rmp_serde::from_slice::<C>(&encoded).unwrap(), a, "encoding, seed {seed}");
        }
        deltas.extend(deltas.clone());
        rng.shuffle(&mut deltas);
        assert_eq!(join_all(&empty, &deltas), join_all(&empty, &replicas), "deltas, seed {seed}");
    }
}

fn insert_or_remove(set: &OrSet<u8>, rng: &mut Rng, writer: Writer) -> OrSet<u8> {
    let element = rng.u8(..4);
    if rng.bool() { set.insert(element, writer) } else { set.remove(&element) }
}

#[test]
fn counters_keep_the_laws() {
    check_laws(GCounter::new(), |it, rng, writer| it.add(rng.u64(..4), writer));
    check_laws(PnCounter::new(), |it, rng, writer| it.add(rng.i64(-3..4), writer));
}

#[test]
fn sets_keep_the_laws() {
    check_laws(GSet::new(), |it, rng, _| it.insert(rng.u8(..20)));
    check_laws(OrSet::new(), insert_or_remove);
    for bound in [0, 1, 4] {
        check_laws(BoundedLwwSet::new(bound), |it, rng, writer| match rng.bool() {
            true => it.insert(rng.u8(..), writer),
            false => it.insert_at(rng.u8(..), Timestamp::from_secs(rng.i64(0..4)), writer),
        });
    }
}

#[test]
fn registers_keep_the_laws() {
    check_laws(LwwRegister::new(0), |it, rng, writer| it.set(rng.u8(..), writer));
    check_laws(MvRegister::new(), |it, rng, writer| it.set(rng.u8(..), writer));
    check_laws(Flag::new(), |it, rng, writer| it.set(rng.bool(), writer));
}

#[test]
fn maps_keep_the_laws() {
    check_laws(OrMap::<u8, PnCounter>::new(), |it, rng, writer| match rng.u8(..3) {
        0 => it.remove(&rng.u8(..3)),
        _ => it.write((rng.u8(..3), rng.i64(-3..4)), writer),
    });
    check_laws(OrMap::<u8, OrSet<u8>>::new(), |it, rng, writer| match rng.u8(..4) {
        0 => it.remove(&rng.u8(..2)),
        _ => it.update(rng.u8(..2), writer, |set, writer| insert_or_remove(set, rng, writer)),
    });
    check_laws(Partials::<u8, u32>::new(2), |it, rng, writer| {
        let start = Timestamp::from_secs(rng.i64(0..4));
        let span = (start, start + crate::secs(1));
        match it.admits(&span) {
            true => it.update(span, rng.u8(..2), writer, |old| old.unwrap_or(&0) + rng.u32(..9)),
            false => Partials::new(2),
        }
    });
}

/// The model tags each insertion, and remembers every tag that was removed.
#[test]
fn an_or_set_equals_one_with_tombstones() {
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let mut sets = vec![OrSet::new(); REPLICAS];
        let mut models = vec![(BTreeMap::new(), BTreeSet::new()); REPLICAS];
        for tag in 0..100 {
            let (at, other, element) = (rng.usize(..REPLICAS), rng.usize(..REPLICAS), rng.u8(..90));
            let (heard, (added, removed)) = (models[other].clone(), &mut models[at]);
            let delta = match rng.u8(..3) {
                0 => {
                    added.insert(tag, element % 6);
                    sets[at].insert(element % 6, writer(at as u64, 0))
                }
                1 => {
                    removed.extend(added.iter().filter(|it| *it.1 == element % 6).map(|it| *it.0));
                    sets[at].remove(&(element % 6))
                }
                _ => {
                    added.extend(heard.0);
                    removed.extend(heard.1);
                    sets[other].clone()
                }
            };
            sets[at].merge(&delta);
            let live = added.iter().filter(|(tag, _)| !removed.contains(*tag)).map(|it| *it.1);
            assert_eq!(sets[at].value(), live.collect(), "seed {seed}");
        }
    }
}

#[test]
fn a_write_wins_over_what_it_has_seen_though_its_clock_went_back() {
    let register = LwwRegister::new('d');
    let past = register.set('a', writer(1, 100));
    assert_eq!(join(&register, &register.set('z', writer(1, -5))).value(), 'z');
    assert_eq!(join(&past, &register.set('b', writer(2, 5))).value(), 'a');
    assert_eq!(join(&past, &past.set('b', writer(0, 5))).value(), 'b');
}

#[test]
fn concurrent_writes_are_both_kept_and_a_raising_wins() {
    let register = MvRegister::new();
    let both = join(&register.set('a', writer(1, 0)), &register.set('b', writer(2, 0)));
    assert_eq!(both.value(), ['a', 'b']);
    assert_eq!(join(&both, &both.set('c', writer(1, 0))).value(), ['c']);

    let raised = Flag::new().set(true, writer(1, 0));
    let lowered = join(&raised, &raised.set(false, writer(2, 9)));
    assert!(!lowered.value());
    assert!(join(&lowered, &raised.set(true, writer(1, 0))).value());
}

#[test]
fn a_removed_key_starts_afresh_and_a_concurrent_update_keeps_only_its_own_part() {
    let mut map = OrMap::<char, GCounter>::new();
    map.merge(&map.write(('k', 10), writer(1, 0)));
    map.merge(&map.write(('k', 5), writer(2, 0)));
    let concurrent = map.write(('k', 1), writer(2, 0));
    map.merge(&map.remove(&'k'));
    assert_eq!(map.get(&'k'), None);
    map.merge(&map.write(('k', 3), writer(1, 0)));
    assert_eq!(map.value()[&'k'], 3);
    assert_eq!(join(&map, &concurrent).value()[&'k'], 9);
}

#[test]
fn a_bounded_set_keeps_the_greatest_of_the_union() {
    let fill = |replica, times: &[i64]| {
        times.iter().fold(BoundedLwwSet::new(3), |set, &time| {
            join(&set, &set.insert_at(time, Timestamp::from_secs(time), writer(replica, 0)))
        })
    };
    assert_eq!(join(&fill(1, &[9, 1, 4, 2]), &fill(2, &[3, 7, 7])).value(), [7, 7, 9]);
}

#[test]
fn a_state_does_not_grow_with_updates() {
    fn size_after<C: Crdt>(
        updates: u32,
        empty: &C,
        change: impl Fn(&C, u32, Writer) -> C,
    ) -> usize {
        let mut state = empty.clone();
        for n in 0..updates {
            state.merge(&change(&state, n, writer((n % 3).into(), 0)));
        }
        rmp_serde::to_vec(&state).unwrap().len()
    }
    fn check<C: Crdt>(empty: C, change: impl Fn(&C, u32, Writer) -> C + Copy) {
        let [early, late] = [3000, 9000].map(|updates| size_after(updates, &empty, change));
        // Some numbers take a byte more.
        assert!(late < early * 5 / 4, "{}: {early} bytes, then {late}", empty.kind());
    }
    check(PnCounter::new(), |it, n, writer| it.add(i64::from(n % 5) - 2, writer));
    check(MvRegister::new(), |it, n, writer| it.set(n, writer));
    check(BoundedLwwSet::new(9), |it, n, writer| it.insert(n, writer));
    check(OrMap::<u32, GCounter>::new(), |it, n, writer| it.write((n % 4, 1), writer));
    check(OrSet::new(), |it, n, writer| match n % 2 {
        0 => it.insert(n, writer),
        _ => it.remove(&(n - 1)),
    });
}

#[test]
fn a_kind_has_its_settings_and_no_types_of_items() {
    assert_eq!(LwwRegister::new(1.5).kind(), "LwwRegister");
    assert_eq!(OrMap::<String, Flag>::new().kind(), "OrMap<Flag>");
    assert_eq!(BoundedLwwSet::<(u8, [f64; 2])>::new(5).kind(), "BoundedLwwSet of 5");
}
