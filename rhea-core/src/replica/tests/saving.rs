//! Variables through a save and a restore.

use std::collections::BTreeMap;

use super::swarm_of;
use crate::crdt::*;
use crate::replica::{Swarm, declare, declare_dynamic};
use crate::{agg, secs};

/// What `every_type` saves. It must stay readable for good.
const FORMAT_1: &[u8] = include_bytes!("variables-1.rhea");

/// Declares a variable of each type, and either writes to it or checks that it holds that write.
fn every_type(swarm: &Swarm, writes: bool) {
    fn one<T, C>(swarm: &Swarm, writes: bool, empty: C, item: T, value: C::Value)
    where
        C: Writable<T, Value: PartialEq + std::fmt::Debug>,
    {
        let variable = declare(empty.kind(), empty);
        if writes {
            swarm.write(0, &variable, item);
        }
        assert_eq!(swarm.read(0, &variable), value);
    }
    one(swarm, writes, GCounter::new(), 3, 3);
    one(swarm, writes, PnCounter::new(), -3, -3);
    one(swarm, writes, GSet::new(), 'g', ['g'].into());
    one(swarm, writes, OrSet::new(), 'o', ['o'].into());
    one(swarm, writes, LwwRegister::new(0.0), 1.5, 1.5);
    one(swarm, writes, MvRegister::new(), 'm', vec!['m']);
    one(swarm, writes, Flag::new(), true, true);
    one(swarm, writes, OrMap::<u8, GCounter>::new(), (1, 2), BTreeMap::from([(1, 2)]));
    one(swarm, writes, BoundedLwwSet::new(2), 'b', vec!['b']);
}

fn lone_machine(seed: u64) -> Swarm {
    let mut swarm = Swarm::new(1, seed);
    swarm.start(0);
    swarm
}

#[test]
fn the_first_format_is_read_and_variables_that_are_not_declared_are_kept() {
    let swarm = lone_machine(1);
    every_type(&swarm, true);
    let now = swarm.replicas(0).save(true).unwrap();
    for saved in [FORMAT_1, &now] {
        let (between, last) = (lone_machine(2), lone_machine(3));
        between.replicas(0).restore(saved, true).unwrap();
        last.replicas(0).restore(&between.replicas(0).save(false).unwrap(), true).unwrap();
        every_type(&last, false);
    }
}

#[test]
fn only_the_last_save_of_the_same_machine_hands_its_id_on() {
    let counter = declare("counter", GCounter::new());
    let cases = [(true, true, 0, 1), (false, true, 0, 2), (true, false, 0, 2), (true, true, 1, 2)];
    for (is_last, is_newest, machine, entries) in cases {
        let mut swarm = swarm_of(2, 1, &counter);
        swarm.write(0, &counter, 10);
        let saved = swarm.replicas(0).save(is_last).unwrap();
        let later = swarm.replicas(0).update(&counter, |it, writer| it.add(1, writer));
        assert_eq!(later.is_err(), is_last);
        swarm.start(machine);
        swarm.replicas(machine).restore(&saved, is_newest).unwrap();
        swarm.write(machine, &counter, 3);
        assert_eq!(swarm.read(machine, &counter), 13);
        assert_eq!(swarm.parts(machine, "counter"), entries);
    }
}

#[test]
fn a_restored_machine_has_its_own_samples_and_no_slot_that_may_have_expired() {
    let samples = declare_dynamic("samples", BoundedLwwSet::new(3));
    let sum = |id, life| samples.fold_dynamic(id, agg::sum(|it: &i32| *it), life);
    let sums = sum("brief", Some(secs(5))).zip(&sum("lasting", None));
    let mut swarm = swarm_of(2, 1, &sums);
    swarm.write(0, &samples, 1);
    swarm.write(1, &samples, 10);
    swarm.run_for(secs(2));
    let saved = swarm.replicas(0).save(false).unwrap();
    swarm.start(0);
    swarm.replicas(0).restore(&saved, true).unwrap();
    let (brief, lasting) = swarm.read(0, &sums);
    assert_eq!((brief.unwrap().value, lasting.unwrap().value), (1, 11));
}

#[test]
fn a_damaged_newer_or_unfitting_save_is_refused() {
    let refusal =
        |saved: &[u8]| lone_machine(1).replicas(0).restore(saved, true).unwrap_err().to_string();
    for at in 16..FORMAT_1.len() {
        let mut flipped = FORMAT_1.to_vec();
        flipped[at] ^= 4;
        assert!(
            refusal(&flipped).contains("damaged") && refusal(&FORMAT_1[..at]).contains("damaged")
        );
    }
    assert!(refusal(b"").contains("not a file of Rhea's variables"));
    assert!(refusal(b"rhea variables\n\x02....").contains("a newer Rhea wrote it in format 2"));

    let swarm = swarm_of(1, 1, &declare("Flag", GCounter::new()));
    let error = swarm.replicas(0).restore(FORMAT_1, true).unwrap_err().to_string();
    assert!(error.contains("was saved as a `Flag`, and is declared as a `GCounter`"), "{error}");
}
