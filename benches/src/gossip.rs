//! How fast replicated variables converge in a simulated fleet, and what that costs each machine.
//!
//! Everything is counted in virtual time, so the figures are the same on any computer.

use std::time::Duration;

use rhea::crdt::{BoundedLwwSet, GCounter, LwwRegister};
use rhea::replica::{Variable, View, declare, declare_dynamic};
use rhea::{agg, millis, secs};
use rhea_core::replica::Swarm;

use crate::table::Table;

const SIZES: [usize; 3] = [10, 100, 1000];
const WRITES: usize = 9;

pub fn run(table: &mut Table) {
    for size in SIZES {
        one_write(table, size);
        average(table, size);
    }
    sample_rates(table);
    state_size(table);
}

fn swarm_of<V>(size: usize, view: &View<V>) -> Swarm {
    let mut swarm = Swarm::new(size, 1);
    swarm.declare(view);
    swarm.start_all();
    swarm.run_for(secs(2));
    swarm
}

/// The rounds until every machine holds the same state of `id`.
fn converge(swarm: &mut Swarm, id: &str) -> f64 {
    let halves = (1..400).find(|_| {
        swarm.run_for(swarm.round() / 2);
        swarm.agrees_on(id)
    });
    f64::from(halves.expect("the replicas converge")) / 2.0
}

/// The bytes that each machine sends in a second, over `span`.
fn traffic(swarm: &mut Swarm, size: usize, span: Duration) -> f64 {
    swarm.bytes_sent = 0;
    swarm.run_for(span);
    swarm.bytes_sent as f64 / size as f64 / span.as_secs_f64()
}

fn add_sample(swarm: &Swarm, machine: usize, samples: &Variable<BoundedLwwSet<f64>>, value: f64) {
    let added = swarm.replicas(machine).update(samples, |set, writer| set.insert(value, writer));
    added.expect("the variable is valid");
}

fn rounds_row(table: &mut Table, work: &str, size: usize, rounds: f64, bytes: f64) {
    let log = (size as f64).log2();
    table.row(
        format!("{work}, {size} machines"),
        format!("{rounds:.1} rounds, {bytes:.0} B a machine"),
        format!("log2 of the fleet: {log:.1}"),
        format!("{:.2}", rounds / log),
        "does not grow",
    );
}

fn one_write(table: &mut Table, size: usize) {
    let limit = declare("limit", LwwRegister::new(0));
    let mut swarm = swarm_of(size, &limit);
    let (mut rounds, mut bytes) = (Vec::new(), 0);
    for n in 1..=WRITES {
        let set = swarm.replicas(n).update(&limit, |register, writer| register.set(n, writer));
        set.expect("the variable is valid");
        swarm.bytes_sent = 0;
        rounds.push(converge(&mut swarm, "limit"));
        bytes += swarm.bytes_sent;
        swarm.run_for(millis(2030));
    }
    rounds.sort_by(f64::total_cmp);
    let bytes = bytes as f64 / (size * WRITES) as f64;
    rounds_row(table, "One write to a register", size, rounds[WRITES / 2], bytes);
}

/// Every machine gets its first sample at once, and then none.
fn average(table: &mut Table, size: usize) {
    let samples = declare_dynamic("samples", BoundedLwwSet::new(100));
    let [lasting, expiring] = [None, Some(secs(30))].map(|time_to_live| {
        let mean = samples.fold_dynamic("mean", agg::mean(|it: &f64| *it), time_to_live);
        let mut swarm = swarm_of(size, &mean);
        (0..size).for_each(|machine| add_sample(&swarm, machine, &samples, machine as f64));
        swarm.bytes_sent = 0;
        let rounds = converge(&mut swarm, "mean");
        if time_to_live.is_none() {
            let bytes = swarm.bytes_sent as f64 / size as f64;
            rounds_row(table, "A new sample on every machine", size, rounds, bytes);
        }
        swarm.run_for(secs(2));
        // One period of the heartbeats.
        let quiet = traffic(&mut swarm, size, millis(7500));
        let folded = swarm.replicas(0).read(&mean).ok().flatten().expect("there is a mean");
        assert_eq!((folded.value, folded.members.len()), ((size - 1) as f64 / 2.0, size));
        quiet
    });
    table.row(
        format!("A quiet fleet, {size} machines"),
        format!("{lasting:.0} B/s a machine"),
        format!("with heartbeats for a time to live of 30 s: {expiring:.0} B/s"),
        "",
        "digests only",
    );
}

fn sample_rates(table: &mut Table) {
    const SIZE: usize = 100;
    let samples = declare_dynamic("samples", BoundedLwwSet::new(100));
    let mean = samples.fold_dynamic("mean", agg::mean(|it: &f64| *it), secs(30));
    let [slow, fast] = [1, 100].map(|samples_a_step| {
        let (mut swarm, mut bytes, mut value) = (swarm_of(SIZE, &mean), 0.0, 0.0);
        for _ in 0..50 {
            for machine in (0..SIZE).cycle().take(SIZE * samples_a_step) {
                value += 1.0;
                add_sample(&swarm, machine, &samples, value);
            }
            bytes += traffic(&mut swarm, SIZE, millis(100)) / 50.0;
        }
        bytes
    });
    table.row(
        format!("1,000 samples a second on each of {SIZE} machines"),
        format!("{fast:.0} B/s a machine"),
        format!("10 a second: {slow:.0} B/s"),
        format!("{:.2}", fast / slow),
        "1",
    );
}

fn state_size(table: &mut Table) {
    const SIZE: usize = 10;
    let counter = declare("counter", GCounter::new());
    let mut swarm = swarm_of(SIZE, &counter);
    let entries_after = |swarm: &mut Swarm, updates: usize| {
        for machine in (0..SIZE).cycle().take(updates) {
            let added = swarm.replicas(machine).update(&counter, |it, writer| it.add(1, writer));
            added.expect("the variable is valid");
        }
        converge(swarm, "counter");
        swarm.parts(0, "counter")
    };
    let (few, many) = (entries_after(&mut swarm, SIZE), entries_after(&mut swarm, 1_000_000));
    swarm.start(1);
    let restarted = entries_after(&mut swarm, SIZE);
    table.row(
        format!("A counter on {SIZE} machines after a million updates"),
        format!("{many} entries; {restarted} after a restart with an empty disk"),
        format!("after one update each: {few}"),
        format!("{:.2}", many as f64 / few as f64),
        "1",
    );
}
