//! Turns what an earlier run measured into hints.

use std::collections::BTreeMap;

use rhea_core::graph::FlowGraph;
use rhea_core::status::{NodeStatus, Status};

/// Between the name of a node and the number of a copy of it that a rewrite put further upstream.
const EARLY: &str = "/early";
/// The same for a partial window.
const PARTIAL: &str = "/partial";

/// The name for a node that discards, further upstream, items that `name` would discard.
pub(crate) fn early_name(name: &str) -> String {
    format!("{}{EARLY}", original_name(name))
}

/// The node that a copy or a partial window was made from, or else `name` itself.
fn original_name(name: &str) -> &str {
    let split = name.rsplit_once(EARLY).or_else(|| name.rsplit_once(PARTIAL));
    split.map_or(name, |(original, _)| original)
}

/// Replaces the hints of each node of the program's `graph` that `report` has figures for.
pub(crate) fn learn(graph: &mut FlowGraph, report: &Status) {
    let by_name: BTreeMap<&str, &NodeStatus> =
        report.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
    // A filter that was copied upstream passed nearly all that it saw. Believing that would undo
    // the rewrite in every second run.
    let mut discarded_early = BTreeMap::<&str, f64>::new();
    for copy in report.nodes.iter().filter(|node| original_name(&node.name) != node.name) {
        *discarded_early.entry(original_name(&copy.name)).or_default() +=
            copy.items_in.saturating_sub(copy.items_out) as f64;
    }
    for id in graph.order() {
        let Some(seen) =
            by_name.get(graph[id].name.as_str()).filter(|seen| seen.op == graph[id].op)
        else {
            continue;
        };
        let out = seen.items_out as f64;
        let offered =
            seen.items_in as f64 + discarded_early.get(seen.name.as_str()).unwrap_or(&0.0);
        let is_source = graph.inputs(id).is_empty();
        let hints = &mut graph[id].hints;
        if is_source && report.seconds > 0.0 && out > 0.0 {
            hints.rate = Some(out / report.seconds);
        } else if !is_source && offered > 0.0 {
            // A window that had not fired yet is rare, not silent.
            (hints.rate, hints.selectivity) = (None, Some(out.max(0.5) / offered));
        }
        // A merge emits what it takes, which may have been partials.
        if seen.items_out > 0 && seen.bytes_out > 0 && seen.op != "merge" {
            hints.item_bytes = Some(seen.bytes_out as f64 / out);
        }
    }
}
