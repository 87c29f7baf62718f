//! Flows of 1,000 nodes beside flows of 100, from building them to their end.

use rhea::prelude::*;

use crate::measure::{ROUNDS, cost, in_turns};
use crate::table::{Table, Target};

const NODES: u64 = 100;

/// Half of its nodes are fused, and half take turns of their own.
fn row_of(nodes: u64, input: Stream<u64>) -> Stream<u64> {
    (0..nodes / 2).fold(input, |row, step| row.map(move |n| n ^ step).scan(0, u64::wrapping_add))
}

fn run_to_end(numbers: &Stream<u64>) {
    numbers.fold(0, u64::wrapping_add).to_vec().expect("the flow cannot fail");
}

/// Every event passes every node, so the figure is for an event in a node.
fn busy(nodes: u64) -> f64 {
    const EVENTS: u64 = 300_000;
    cost(EVENTS * nodes, || run_to_end(&row_of(nodes, Stream::range(0..EVENTS)))).0
}

/// The events pass none of the nodes, which wait for a source that is silent.
fn idle(nodes: u64) -> f64 {
    const EVENTS: u64 = 100_000_000;
    let numbers = || Stream::range(0..EVENTS).merge(row_of(nodes, Stream::never()));
    cost(EVENTS, || run_to_end(&numbers().take(EVENTS as usize))).0
}

pub fn run(table: &mut Table) {
    let mut grow = |work, flow: fn(u64) -> f64| {
        let [large, small] = in_turns(ROUNDS, [&|| flow(10 * NODES), &|| flow(NODES)]);
        table.costs(work, &large, ("100 nodes", &small), Target::Flat);
    };
    grow("Each of 1,000 nodes in a row", busy);
    grow("A busy branch beside 1,000 idle nodes", idle);
}
