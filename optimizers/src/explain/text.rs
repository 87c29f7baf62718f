//! An explanation for reading.

use std::collections::{BTreeMap, BTreeSet};

use rhea_core::graph::NodeId;
use rhea_core::strategy::Basis;

use super::reasons::round;
use super::{Explanation, Placed, Vertex, Written, bytes_per_second};

pub(super) fn render(explanation: &Explanation) -> String {
    let nodes: BTreeMap<NodeId, &Placed> =
        explanation.nodes.iter().map(|n| (n.node.id, n)).collect();
    let mut lines = vec!["Graph as written".to_owned()];
    lines.extend(written(&explanation.before));

    lines.extend([String::new(), "Rewrites".into()]);
    lines.extend(explanation.rewrites.iter().map(|rewrite| format!("  {}", rewrite.label())));
    lines.extend(explanation.rewrites.is_empty().then(|| "  none".into()));

    let label = |placed: &Placed| {
        let edges = explanation.edges.iter().map(|carried| &carried.edge);
        let inputs =
            edges.filter(|edge| edge.to == placed.node.id).map(|edge| &nodes[&edge.from].node);
        with_inputs(&placed.node, inputs)
    };
    let labels: BTreeMap<NodeId, String> =
        nodes.iter().map(|(&id, node)| (id, label(node))).collect();
    let width = labels.values().map(|label| label.chars().count()).filter(|&len| len <= 56).max();
    for (machine, own) in explanation.machines() {
        for fragment in own.iter().map(|node| node.fragment).collect::<BTreeSet<_>>() {
            let own: Vec<_> = own.iter().filter(|node| node.fragment == fragment).collect();
            let steps = own.iter().map(|node| node.step).collect::<BTreeSet<_>>().len();
            let plural = if steps == 1 { "" } else { "s" };
            let pool = explanation.pools.iter().find(|pool| pool.nodes.contains(&own[0].node.id));
            let pool = pool.map(|pool| format!(", {}", pool.describe())).unwrap_or_default();
            lines.extend([
                String::new(),
                format!("Machine {machine}, fragment {fragment}: {steps} step{plural}{pool}"),
            ]);
            for placed in own {
                let fused = if placed.step == placed.node.id { ' ' } else { '+' };
                let (label, width) = (&labels[&placed.node.id], width.unwrap_or(0));
                lines.push(format!(" {fused}{label:width$}  {}", placed.reason));
            }
        }
    }

    lines.extend([String::new(), "Links".into()]);
    for link in explanation.edges.iter().filter(|edge| edge.link) {
        let (from, to) = (nodes[&link.edge.from], nodes[&link.edge.to]);
        let rtt = explanation
            .rtt
            .iter()
            .find(|rtt| rtt.between.contains(&from.machine) && rtt.between.contains(&to.machine));
        let rtt = rtt.map_or("round trip unknown".into(), |rtt| {
            let basis = match rtt.basis {
                Basis::Measured => "measured",
                Basis::Configured => "configured",
                _ => "estimated",
            };
            format!("round trip {:.1} ms ({basis})", rtt.ms)
        });
        let (rate, ends) =
            (bytes_per_second(link.bytes_per_second), [from, to].map(|end| &end.node.name));
        lines.push(format!(
            "  {} -> {}: {} to {}, about {rate}, {rtt}",
            ends[0], ends[1], from.machine, to.machine
        ));
    }
    lines.extend(explanation.edges.iter().all(|edge| !edge.link).then(|| "  none".into()));

    lines.extend([String::new(), summary(explanation)]);
    let mut lines: Vec<String> = lines.iter().map(|line| printable(line)).collect();
    for warning in &explanation.warnings {
        lines.push(String::new());
        lines.extend(format!("warning: {warning}").lines().map(printable));
    }
    lines.join("\n") + "\n"
}

pub(super) fn summary(explanation: &Explanation) -> String {
    format!(
        "Cost {} (bytes a second x ms). Links carry an estimated {}; without passes, {}.",
        round(explanation.cost),
        bytes_per_second(explanation.link_bytes_per_second),
        bytes_per_second(explanation.unplanned_link_bytes_per_second),
    )
}

fn written(graph: &Written) -> impl Iterator<Item = String> {
    let nodes: BTreeMap<NodeId, &Vertex> = graph.nodes.iter().map(|node| (node.id, node)).collect();
    graph.nodes.iter().map(move |node| {
        let inputs =
            graph.edges.iter().filter(|edge| edge.to == node.id).map(|edge| nodes[&edge.from]);
        format!("  {}  ({})", with_inputs(node, inputs), node.site)
    })
}

fn with_inputs<'a>(node: &Vertex, inputs: impl Iterator<Item = &'a Vertex>) -> String {
    match inputs.map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ") {
        inputs if inputs.is_empty() => node.label(),
        inputs => format!("{} <- {inputs}", node.label()),
    }
}

/// A name must not steer the terminal, or pass for a line of ours.
fn printable(line: &str) -> String {
    line.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect()
}
