//! What a user has told the planner, apart from the graph itself.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use crate::config::{Config, Strategies};
use crate::graph::FlowGraph;
use crate::pool::is_pooled;

/// A digest of the settings and hints that a plan follows from. It is stored, so it must never
/// change: that is why what the user has not set adds nothing, be it a default or a guess of ours.
/// A user may have written a default out, so a release that changes one must accept both digests.
pub(super) fn digest(graph: &FlowGraph, config: &Config) -> u64 {
    let (mut text, chosen, usual) = (Text::default(), &config.strategies, Strategies::default());
    text.add("coordinator", [&config.coordinator]);
    if chosen.profiler != usual.profiler {
        text.add("profiler", [&chosen.profiler]);
    }
    if chosen.optimizers != usual.optimizers {
        text.add("optimizers", [chosen.optimizers.join(" ")]);
    }
    // Those that have joined come and go, and run only copies.
    let listed = config.machines.iter().filter(|(_, it)| it.like.is_none());
    for (name, machine) in BTreeMap::from_iter(listed.chain(&config.templates)) {
        text.add("machine", [name]);
        text.add("listens", machine.address.as_ref().map(|_| true));
        text.add("stores", machine.state_dir.as_ref().map(|_| true));
        text.add("skill", &machine.skills);
        text.add("evaluation", is_pooled(machine, config).then_some("timely"));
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
        text.add("rate", node.given_hints.rate);
        text.add("selectivity", node.given_hints.selectivity);
        text.add("bytes", node.given_hints.item_bytes);
        text.add("cost", node.given_hints.cost.map(|cost| cost.as_nanos()));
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::config::Machine;
    use crate::{Stream, secs};

    fn graph_of(stream: &Stream<u64>) -> FlowGraph {
        FlowGraph::new([stream.for_each(drop).port()]).unwrap()
    }

    #[test]
    fn only_the_hints_that_the_user_gave_count() {
        let of = |stream| digest(&graph_of(&stream), &Config::default());
        let ticks = |period| Stream::interval(secs(period));
        assert_eq!(of(ticks(1)), of(ticks(2)));
        let all = [
            ticks(1),
            ticks(1).hint_rate(1.0),
            ticks(1).hint_selectivity(1.0),
            ticks(1).hint_size(1),
            ticks(1).hint_cost(secs(1)),
        ];
        assert_eq!(BTreeSet::from(all.map(of)).len(), 5);
    }

    #[test]
    fn each_setting_counts_and_a_template_counts_as_a_machine() {
        let graph = graph_of(&Stream::interval(secs(1)));
        let of = |change: fn(&mut Strategies, &mut Machine)| {
            let (mut config, mut robot) = (Config::default(), Machine::default());
            change(&mut config.strategies, &mut robot);
            config.templates.insert("a".into(), robot);
            let as_template = digest(&graph, &config);
            config.machines.append(&mut config.templates);
            assert_eq!(digest(&graph, &config), as_template);
            as_template
        };
        let digests = [
            of(|_, _| {}),
            of(|it, _| it.profiler = "static".into()),
            of(|it, _| it.optimizers.clear()),
            of(|it, _| it.evaluation = "timely".into()),
            of(|_, it| it.evaluation = Some("timely".into())),
            of(|_, it| it.threads = Some(2)),
            of(|_, it| it.cpu = Some(2.0)),
            of(|_, it| it.metered = Some(2.0)),
        ];
        assert_eq!(BTreeSet::from(digests).len(), digests.len());
        assert_eq!(of(|it, _| it.evaluation = "inline".into()), digests[0]);
        let sum = digests.into_iter().fold(0, u64::wrapping_add);
        assert_eq!(sum, 6_926_229_314_070_413_593, "stored digests have changed");
    }
}
