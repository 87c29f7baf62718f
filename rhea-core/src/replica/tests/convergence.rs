//! Replicas end up with what one central computation gives, whatever the network does.

use std::collections::{BTreeMap, BTreeSet};

use super::swarm_of;
use crate::crdt::*;
use crate::replica::{Swarm, declare, declare_dynamic};
use crate::{agg, millis, secs};

const MACHINES: usize = 6;

#[test]
fn replicas_reach_the_central_result_through_loss_partitions_and_restarts() {
    let (total, last) = (declare("total", PnCounter::new()), declare("last", LwwRegister::new(0)));
    let (seen, newest) = (declare("seen", GSet::new()), declare("newest", BoundedLwwSet::new(7)));
    let by_key = declare("by key", OrMap::<i64, PnCounter>::new());
    let samples = declare_dynamic("samples", BoundedLwwSet::new(5));
    let sum = samples.fold_dynamic("sum", agg::sum(|it: &i64| *it), secs(10));
    let all = total.zip(&last).zip(&seen.zip(&newest)).zip(&by_key.zip(&sum));
    let ids = ["total", "last", "seen", "newest", "by key"];
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut swarm = Swarm::new(MACHINES, seed);
        (swarm.loss, swarm.duplication, swarm.jitter) = (0.25, 0.2, millis(300));
        swarm.frame_bytes = if seed % 2 == 0 { 256 } else { 48_000 };
        swarm.declare(&all);
        swarm.start_all();
        let (mut written, mut own) = (Vec::new(), vec![Vec::new(); MACHINES]);
        for _ in 0..120 {
            let (at, n) = (rng.usize(..MACHINES), rng.i64(-50..100));
            match rng.u8(..30) {
                0..3 => swarm.sides.fill_with(|| rng.u8(..3)),
                // What no other machine has heard dies with the disk, so the central log waits.
                3 => {
                    swarm.sides.fill(0);
                    ids.iter().for_each(|id| _ = swarm.converge(id));
                    swarm.sides[at] = 1;
                    swarm.start(at);
                    own[at].clear();
                }
                _ => {}
            }
            swarm.write(at, &total, n);
            swarm.write(at, &last, n);
            swarm.write(at, &seen, n);
            swarm.write(at, &newest, n);
            swarm.write(at, &by_key, (n % 3, n));
            swarm.write(at, &samples, n);
            written.push(n);
            own[at].push(n);
            swarm.run_for(millis(rng.u64(10..150)));
        }
        swarm.sides.fill(0);
        ids.iter().chain(&["sum"]).for_each(|id| _ = swarm.converge(id));

        let mut sums = BTreeMap::new();
        written.iter().for_each(|n| *sums.entry(n % 3).or_default() += n);
        let kept = own.iter().flat_map(|samples| samples.iter().rev().take(5));
        for machine in 0..MACHINES {
            let (((total, last), (seen, newest)), (by_key, sum)) = swarm.read(machine, &all);
            assert_eq!(total, written.iter().sum::<i64>(), "seed {seed}");
            assert_eq!(Some(&last), written.last(), "seed {seed}");
            assert_eq!(seen, written.iter().copied().collect(), "seed {seed}");
            assert_eq!(newest, written[written.len() - 7..], "seed {seed}");
            assert_eq!(by_key, sums, "seed {seed}");
            assert_eq!(sum.unwrap().value, kept.clone().sum::<i64>(), "seed {seed}");
        }
    }
}

#[test]
fn derived_variables_equal_their_functions_of_the_converged_inputs() {
    let (a, b) = (declare("a", OrSet::<u8>::new()), declare("b", OrSet::<u8>::new()));
    for seed in 0..15 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut swarm = swarm_of(4, seed, &a.zip(&b));
        (swarm.loss, swarm.jitter) = (0.2, millis(200));
        for _ in 0..60 {
            let (set, element) = (if rng.bool() { &a } else { &b }, rng.u8(..12));
            let change = |set: &OrSet<u8>, writer| match element % 2 == rng.u8(..3) {
                true => set.remove(&element),
                false => set.insert(element, writer),
            };
            swarm.replicas(element as usize * 7 % 4).update(set, change).unwrap();
            swarm.run_for(millis(30));
        }
        ["a", "b"].iter().for_each(|id| _ = swarm.converge(id));
        let [x, y] = [&a, &b].map(|set| Vec::from_iter(swarm.read(0, set)));
        let those = |holds: &dyn Fn(&u8) -> bool| BTreeSet::from_iter((0..12).filter(holds));
        let pairs = x.iter().flat_map(|p| y.iter().map(move |q| (*p, *q)));
        for at in 1..4 {
            let halves = those(&|it| x.contains(&(it * 2)) || x.contains(&(it * 2 + 1)));
            assert_eq!(swarm.read(at, &a.map(|it| it / 2)), halves, "seed {seed}");
            assert_eq!(
                swarm.read(at, &a.filter(|it| *it > 5)),
                those(&|it| *it > 5 && x.contains(it))
            );
            assert_eq!(swarm.read(at, &a.fold(0, |sum, it| sum + it)), x.iter().sum::<u8>());
            assert_eq!(swarm.read(at, &a.union(&b)), those(&|it| x.contains(it) || y.contains(it)));
            let common = those(&|it| x.contains(it) && y.contains(it));
            assert_eq!(swarm.read(at, &a.intersection(&b)), common, "seed {seed}");
            assert_eq!(swarm.read(at, &a.product(&b)), pairs.clone().collect(), "seed {seed}");
        }
    }
}

/// S21.
#[test]
fn updates_of_a_replica_that_restarted_with_an_empty_disk_all_count() {
    let counter = declare("counter", GCounter::new());
    let mut swarm = swarm_of(2, 1, &counter);
    swarm.write(0, &counter, 10);
    swarm.converge("counter");
    swarm.start(0);
    swarm.write(0, &counter, 3);
    assert_eq!([0, 1].map(|at| swarm.read(at, &counter)), [3, 10]);
    swarm.converge("counter");
    assert_eq!([0, 1].map(|at| swarm.read(at, &counter)), [13, 13]);
    assert_eq!(swarm.parts(1, "counter"), 2);
}

#[test]
fn a_large_set_and_a_value_larger_than_a_frame_reach_a_new_machine() {
    let (set, text) = (declare("set", GSet::new()), declare("text", LwwRegister::default()));
    let mut swarm = swarm_of(2, 1, &set.zip(&text));
    (0..12_000u32).for_each(|n| swarm.write(0, &set, n));
    swarm.write(0, &text, "x".repeat(300_000));
    ["set", "text"].iter().for_each(|id| _ = swarm.converge(id));
    swarm.start(1);
    ["set", "text"].iter().for_each(|id| _ = swarm.converge(id));
    assert_eq!((swarm.read(1, &set).len(), swarm.read(1, &text).len()), (12_000, 300_000));

    // With its delta lost, one element costs a small share of the whole.
    swarm.sides[0] = 1;
    swarm.write(0, &set, 12_000);
    swarm.run_for(secs(1));
    (swarm.sides[0], swarm.bytes_sent) = (0, 0);
    swarm.converge("set");
    assert!(swarm.bytes_sent < 6000, "{} bytes", swarm.bytes_sent);
}
