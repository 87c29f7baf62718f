//! The placement heuristic beside the exact search, and the time to plan a large flow.

use std::time::Duration;

use fastrand::Rng;
use rhea::config::{Config, Machine, Rtt};
use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea_optimizers::solver::Problem;

use crate::measure::{Comparison, LONG_ROUNDS, Spread, cost, in_turns};
use crate::table::Table;

const PROBLEMS: u64 = 300;

fn gap(table: &mut Table, units: usize, machines: usize) {
    let (mut ratios, mut overloaded) = (Vec::new(), 0);
    for seed in 0..PROBLEMS {
        let problem = Problem::random(seed, units, machines);
        let (good, best) = (problem.solve_by_heuristic().score, problem.solve_exactly().score);
        overloaded += usize::from(good.overload > best.overload);
        ratios.push(if good.cost > best.cost { good.cost / best.cost } else { 1.0 });
    }
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    table.row(
        format!("Cost of the heuristic, {PROBLEMS} graphs of {units} nodes on {machines} machines"),
        format!("{:.2}% more on average", (mean - 1.0) * 100.0),
        format!("exact search, which overloads less in {overloaded}"),
        Spread::of(ratios),
        "at most 5% more",
    );
}

/// Sources on the machines in turn, with eight nodes behind each, merged in pairs, and sinks.
fn large_flow(nodes: usize, machines: usize) -> Flow {
    let mut random = Rng::with_seed(1);
    let mut config = Config::default();
    let names: Vec<_> = (0..machines).map(|n| format!("m{n:02}")).collect();
    let mut machine = Machine::default();
    machine.cpu = Some(1.0);
    config.machines = names.iter().map(|name| (name.clone(), machine.clone())).collect();
    config.coordinator.clone_from(&names[0]);
    for (a, b) in (0..machines).flat_map(|a| (0..a).map(move |b| (a, b))) {
        config.rtt.push(Rtt::new(&names[a], &names[b], millis(random.u64(1..200))));
    }
    let mut branch = |name: &String| {
        (0..8).fold(Stream::naturals().on(name), |stream, _| {
            let next =
                if random.bool() { stream.map(|n| n + 1) } else { stream.filter(|n| n % 7 > 0) };
            next.hint_size(random.usize(8..1000)).hint_cost(Duration::from_micros(random.u64(..50)))
        })
    };
    let homes = Vec::from_iter(names.iter().cycle().take(nodes / 10));
    let sinks =
        homes.chunks(2).map(|pair| branch(pair[0]).merge(branch(pair[1])).sink(Recorder::new()));
    Flow::new("large", sinks).config(config)
}

/// Times what `prepare` makes of 1,000 nodes on 100 machines, beside ten times the nodes and a tenth
/// of the machines.
fn growth<Job: Fn()>(table: &mut Table, work: &str, prepare: impl Fn(usize, usize) -> Job) {
    let jobs = [(1000, 10), (1000, 100), (10_000, 100)].map(|(n, machines)| prepare(n, machines));
    let timed = jobs.each_ref().map(|job| move || cost(1, job).0 / 1e9);
    let seconds = in_turns(LONG_ROUNDS, timed.each_ref().map(|job| job as _));
    for (at, size, smaller, target) in [
        (1, "1,000 nodes on 100 machines", "10 machines", "under 1 s"),
        (2, "10,000 nodes on 100 machines", "1,000 nodes", "about 10"),
    ] {
        let Comparison { first, second, ratio } = Comparison::of(&seconds[at], &seconds[at - 1]);
        let (larger, smaller) = (format!("{first:.2} s"), format!("{smaller}: {second:.2} s"));
        table.row(format!("{work} {size}"), larger, smaller, ratio, target);
    }
}

pub fn run(table: &mut Table) {
    gap(table, 10, 4);
    gap(table, 18, 6);
    growth(table, "Placing", |nodes, machines| {
        let problem = Problem::random(0, nodes, machines);
        move || drop(problem.solve())
    });
    growth(table, "Planning, with every pass,", |nodes, machines| {
        let flow = large_flow(nodes, machines);
        move || drop(flow.planned().expect("the flow can be placed"))
    });
}
