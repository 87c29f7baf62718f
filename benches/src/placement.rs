//! The placement heuristic beside the exact search, and the time to plan a large flow.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rhea::config::{Config, Machine, Rtt};
use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea_optimizers::solver::Problem;

use crate::measure::Spread;
use crate::table::Table;

const PROBLEMS: u64 = 300;
const MACHINES: usize = 100;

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

/// 1,000 nodes: a source on each machine with seven nodes behind it, merged in pairs, and sinks.
fn large_flow() -> Flow {
    let mut random = Rng::with_seed(1);
    let mut config = Config::default();
    let names: Vec<_> = (0..MACHINES).map(|n| format!("m{n:02}")).collect();
    let mut machine = Machine::default();
    machine.cpu = Some(1.0);
    config.machines = names.iter().map(|name| (name.clone(), machine.clone())).collect();
    config.coordinator.clone_from(&names[0]);
    for (a, b) in (0..MACHINES).flat_map(|a| (0..a).map(move |b| (a, b))) {
        config.rtt.push(Rtt::new(&names[a], &names[b], millis(random.u64(1..200))));
    }
    let mut branch = |name: &String| {
        (0..8).fold(Stream::naturals().on(name), |stream, _| {
            let next =
                if random.bool() { stream.map(|n| n + 1) } else { stream.filter(|n| n % 7 > 0) };
            next.hint_size(random.usize(8..1000)).hint_cost(Duration::from_micros(random.u64(..50)))
        })
    };
    let sinks =
        names.chunks(2).map(|pair| branch(&pair[0]).merge(branch(&pair[1])).sink(Recorder::new()));
    Flow::new("large", sinks).config(config)
}

fn seconds(job: impl Fn()) -> Spread {
    Spread::of((0..5).map(|_| {
        let start = Instant::now();
        job();
        start.elapsed().as_secs_f64()
    }))
}

pub fn run(table: &mut Table) {
    gap(table, 10, 4);
    gap(table, 18, 6);
    let (problem, flow) = (Problem::random(0, 1000, MACHINES), large_flow());
    let placing = seconds(|| drop(problem.solve()));
    table.row("Placing 1,000 nodes on 100 machines", format!("{placing} s"), "", "", "under 1 s");
    let planning = seconds(|| drop(flow.planned().expect("the flow can be placed")));
    table.row(
        "Planning a flow of that size, with every pass",
        format!("{planning} s"),
        "",
        "",
        "under 1 s",
    );
}
