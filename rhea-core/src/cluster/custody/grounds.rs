//! What a user has told the planner, apart from the graph itself.

use std::fmt::{Display, Write};

use crate::config::Config;
use crate::graph::FlowGraph;

/// A digest of the settings and hints that a plan follows from. It is stored, so it must never
/// change: that is why one that is not set adds nothing.
pub(super) fn digest(graph: &FlowGraph, config: &Config) -> u64 {
    let mut text = Text::default();
    text.add("coordinator", [&config.coordinator]);
    text.add("profiler", [&config.strategies.profiler]);
    text.add("optimizer", &config.strategies.optimizers);
    // Those that have joined come and go, and run only copies.
    for (name, machine) in config.machines.iter().filter(|(_, it)| it.like.is_none()) {
        text.add("machine", [name]);
        text.add("listens", machine.address.as_ref().map(|_| true));
        text.add("stores", machine.state_dir.as_ref().map(|_| true));
        text.add("skill", &machine.skills);
        text.add("threads", machine.threads);
        text.add("cpu", machine.cpu);
        text.add("metered", machine.metered);
    }
    for rtt in &config.rtt {
        text.add("between", &rtt.between);
        text.add("rtt", [rtt.time.as_nanos()]);
    }
    for node in graph.ids().map(|id| &graph[id]) {
        text.add("node", [&node.name]);
        text.add("rate", node.hints.rate);
        text.add("selectivity", node.hints.selectivity);
        text.add("bytes", node.hints.item_bytes);
        text.add("cost", node.hints.cost.map(|cost| cost.as_nanos()));
        text.add("adapter", node.hints.skill);
    }
    xxhash_rust::xxh3::xxh3_64(text.0.as_bytes())
}

#[derive(Default)]
struct Text(String);

impl Text {
    fn add(&mut self, key: &str, values: impl IntoIterator<Item: Display>) {
        values.into_iter().for_each(|value| _ = writeln!(self.0, "{key} {value}"));
    }
}
