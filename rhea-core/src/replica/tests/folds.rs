//! Who is counted by `fold_dynamic`.

use std::time::Duration;

use super::swarm_of;
use crate::crdt::{BoundedLwwSet, LwwRegister};
use crate::replica::{Folded, Swarm, Variable, View, declare_dynamic};
use crate::{Clock, Timestamp, agg, millis, secs};

type Mean = View<Option<Folded<f64>>>;

/// Batteries at 80, 60 and 10, whose mean expires after 5 s.
fn batteries(seed: u64) -> (Swarm, Variable<LwwRegister<Option<f64>>>, Mean) {
    let battery = declare_dynamic("battery", LwwRegister::new(None));
    let mean = battery.fold_dynamic("mean", agg::mean(|it: &f64| *it), secs(5));
    let mut swarm = swarm_of(3, seed, &mean);
    [80.0, 60.0, 10.0].iter().zip(0..).for_each(|(it, at)| swarm.write(at, &battery, Some(*it)));
    swarm.run_for(secs(2));
    (swarm, battery, mean)
}

fn seen(swarm: &Swarm, machine: usize, mean: &Mean) -> (f64, usize) {
    swarm.read(machine, mean).map(|it| (it.value, it.members.len())).unwrap()
}

/// S22.
#[test]
fn a_dead_machine_leaves_after_its_time_to_live_and_counts_once_when_it_returns() {
    for seed in 0..20 {
        let (mut swarm, battery, mean) = batteries(seed);
        (swarm.loss, swarm.jitter) = (0.1, millis(200));
        for _ in 0..40 {
            swarm.run_for(millis(500));
            assert_eq!([0, 1, 2].map(|at| seen(&swarm, at, &mean)), [(50.0, 3); 3], "seed {seed}");
        }
        swarm.crash(2);
        swarm.run_for(secs(2));
        let folded = swarm.read(0, &mean).unwrap();
        assert_eq!(folded.members, ["m0", "m1", "m2"]);
        assert!((millis(1500)..secs(5)).contains(&folded.oldest), "{folded:?}");
        swarm.run_for(millis(3500));
        assert_eq!([0, 1].map(|at| seen(&swarm, at, &mean)), [(70.0, 2); 2], "seed {seed}");
        swarm.start(2);
        swarm.write(2, &battery, Some(40.0));
        swarm.run_for(secs(3));
        assert_eq!([0, 1, 2].map(|at| seen(&swarm, at, &mean)), [(60.0, 3); 3], "seed {seed}");
    }
}

#[test]
fn old_gossip_does_not_bring_a_dead_machine_back() {
    let (mut swarm, battery, mean) = batteries(1);
    swarm.write(2, &battery, Some(13.0));
    let mut old = Vec::new();
    for _ in 0..300 {
        swarm.run_for(millis(10));
        old.extend(swarm.flights.values().flatten().cloned());
    }
    swarm.crash(2);
    swarm.run_for(secs(8));
    swarm.flights.insert(swarm.clock.now(), old);
    for _ in 0..20 {
        swarm.run_for(millis(50));
        assert_eq!([0, 1].map(|at| seen(&swarm, at, &mean)), [(70.0, 2); 2]);
    }
}

#[test]
fn a_machine_whose_clock_went_back_replaces_its_former_slot_live_or_expired() {
    for away in [Duration::ZERO, secs(8)] {
        let (mut swarm, battery, mean) = batteries(2);
        swarm.crash(2);
        swarm.run_for(away);
        swarm.clock.set_wall(Timestamp::EPOCH);
        swarm.start(2);
        swarm.write(2, &battery, Some(40.0));
        swarm.run_for(secs(1));
        assert_eq!([0, 1, 2].map(|at| seen(&swarm, at, &mean)), [(60.0, 3); 3]);
    }
}

#[test]
fn a_machine_that_returns_with_nothing_withdraws_its_former_slot() {
    let (mut swarm, _, mean) = batteries(3);
    swarm.start(2);
    swarm.run_for(secs(1));
    assert_eq!([0, 1, 2].map(|at| seen(&swarm, at, &mean)), [(70.0, 2); 3]);
}

#[test]
fn each_side_of_a_partition_shows_its_own_until_it_heals() {
    let (mut swarm, _, mean) = batteries(4);
    swarm.sides[2] = 1;
    swarm.run_for(secs(20));
    assert_eq!([0, 2].map(|at| seen(&swarm, at, &mean)), [(70.0, 2), (10.0, 1)]);
    swarm.sides[2] = 0;
    swarm.run_for(secs(2));
    assert_eq!([0, 1, 2].map(|at| seen(&swarm, at, &mean)), [(50.0, 3); 3]);
}

#[test]
fn a_minimum_by_key_rises_again_when_its_sample_is_pushed_out() {
    let samples = declare_dynamic("samples", BoundedLwwSet::<(char, i32)>::new(2));
    let least =
        samples.fold_dynamic_by("least", |it| it.0, agg::min(|it: &(char, i32)| it.1), None);
    let mut swarm = swarm_of(2, 1, &least);
    for (at, sample) in [(0, ('a', 1)), (0, ('b', 7)), (1, ('a', 5))] {
        swarm.write(at, &samples, sample);
    }
    let brief =
        least.derive(|all| Vec::from_iter(all.values().map(|it| (it.value, it.members.len()))));
    swarm.run_for(secs(1));
    assert_eq!(swarm.read(1, &brief), [(1, 2), (7, 1)]);
    swarm.write(0, &samples, ('b', 9));
    swarm.run_for(secs(1));
    swarm.crash(0);
    swarm.run_for(secs(100));
    assert_eq!(swarm.read(1, &brief), [(5, 1), (7, 1)]);
    assert_eq!(swarm.read(1, &samples), [('a', 5)]);
}
