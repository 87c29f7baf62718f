//! Variables through a save and a restore.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::swarm_of;
use crate::crdt::*;
use crate::replica::holding::Held;
use crate::replica::{Swarm, View, declare, declare_aggregate, declare_dynamic, declare_windows};
use crate::{Data, Result, Timestamp, Window, Windowed, agg, secs};

/// What `every_type` saves. It must stay readable for good.
const FORMAT_1: &str = "src/replica/tests/variables-1.rhea";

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

    let samples = declare_dynamic("samples", GSet::new());
    let sum = samples.fold_dynamic("fold", agg::sum(|it: &i32| *it), None);
    if writes {
        swarm.write(0, &samples, 4);
    }
    assert_eq!(swarm.read(0, &sum).unwrap().value, 4);

    let total = declare_aggregate::<u8, u8, _>("total", agg::count());
    let recent = declare_windows::<u8, u8, _>("recent", Window::tumbling(secs(9)), 2, agg::count());
    let (start, end) = (Timestamp::EPOCH, Timestamp::from_secs(9));
    let windowed = (&recent.uses[0], (start, end));
    for (declaration, span) in [(&total.uses[0], (Timestamp::MIN, Timestamp::MAX)), windowed] {
        let count = |held: &mut Held<Partials<u8, u64>>, writer| {
            held.apply(held.state.update(span, 7, writer, |_| 5))
        };
        if writes {
            swarm.replicas(0).write(declaration, count).unwrap();
        }
    }
    assert_eq!(swarm.read(0, &total), BTreeMap::from([(7, 5)]));
    assert_eq!(swarm.read(0, &recent), [Windowed::new(7, start, end, 5)]);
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
    for saved in [&std::fs::read(FORMAT_1).unwrap(), &now] {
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
    let stored = std::fs::read(FORMAT_1).unwrap();
    for at in 16..stored.len() {
        let mut flipped = stored.clone();
        flipped[at] ^= 4;
        assert!(
            refusal(&flipped).contains("damaged") && refusal(&stored[..at]).contains("damaged")
        );
    }
    assert!(refusal(b"").contains("not a file of Rhea's variables"));
    assert!(refusal(b"rhea variables\n\x02....").contains("a newer Rhea wrote it in format 2"));

    let swarm = swarm_of(1, 1, &declare("Flag", GCounter::new()));
    let error = swarm.replicas(0).restore(&stored, true).unwrap_err().to_string();
    assert!(error.contains("was saved as a `Flag`, and is declared as a `GCounter`"), "{error}");
}

/// What a program that declares `new` reads from the save of `old`.
fn carried<V: Data>(old: &Swarm, new: &View<V>) -> Result<V> {
    let later = lone_machine(2);
    later.replicas(0).restore(&old.replicas(0).save(true)?, true)?;
    later.replicas(0).read(new)
}

#[test]
fn the_type_of_a_value_is_known_by_its_shape_and_not_by_its_name() {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct Before {
        speed: u8,
    }
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct After {
        speed: u16,
        #[serde(default)]
        is_armed: bool,
    }
    let swarm = lone_machine(1);
    swarm.write(0, &declare("limit", LwwRegister::new(Before::default())), Before { speed: 3 });
    let saved = swarm.replicas(0).save(false).unwrap();
    assert!(!String::from_utf8_lossy(&saved).contains("Before"));
    let renamed = declare("limit", LwwRegister::new(After::default()));
    assert_eq!(carried(&swarm, &renamed).unwrap().speed, 3);

    let error = carried(&swarm, &declare("limit", LwwRegister::new(1.5))).unwrap_err().to_string();
    assert!(error.contains("variable `limit` was saved with a type that the `LwwRegister<f64>`"));
    assert!(error.contains("was a struct, and is now `f64`"), "{error}");
}

#[test]
fn a_variable_that_merges_otherwise_is_refused_though_its_shape_fits() {
    fn refusal<A: Data, B: Data>(old: &View<A>, new: &View<B>) -> String {
        let swarm = lone_machine(1);
        swarm.read(0, old);
        carried(&swarm, new).map(drop).unwrap_err().to_string()
    }
    let error = refusal(&declare("v", Flag::new()), &declare("v", OrSet::<()>::new()));
    assert!(error.contains("`v` was saved as a `Flag`, and is declared as a `OrSet`"), "{error}");

    let own = |it: &u8| *it;
    let least = declare_aggregate::<(), u8, _>("v", agg::min(own));
    let error = refusal(&least, &declare_aggregate::<(), u8, _>("v", agg::max(own)));
    assert!(error.contains("saved as a `min`, and is declared as a `max`"), "{error}");
    let error = refusal(&least, &declare_aggregate::<String, u8, _>("v", agg::min(own)));
    assert!(error.contains("was `()`, and is now text"), "{error}");
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    let swarm = lone_machine(1);
    every_type(&swarm, true);
    let saved = swarm.replicas(0).save(true).unwrap();
    std::fs::write(FORMAT_1, saved).unwrap();
}
