//! Expected traffic and load: a node's hints where it has them, else its operator's defaults.

use std::collections::BTreeMap;

use rhea_core::batch::ItemType;
use rhea_core::graph::{Edge, FlowGraph, Node, NodeId};
use rhea_core::ops::Mapping;
use rhea_core::strategy::{Estimate, Survey};

pub(crate) type Estimates = BTreeMap<NodeId, Estimate>;

/// Items a second from a source that sets its own pace, and from one that is read when asked.
const LIVE_RATE: f64 = 100.0;
const REPLAY_RATE: f64 = 10_000.0;
/// Rejects and late items, for each item on the main output.
const SIDE_SHARE: f64 = 0.001;
/// What an item that owns memory is assumed to point to.
const HEAP_BYTES: f64 = 32.0;
/// CPU seconds an item, for a node that touches the world and for any other.
const EFFECT_COST: f64 = 200e-9;
const PURE_COST: f64 = 10e-9;
/// Keeps products of hints finite.
const LARGEST: f64 = 1e15;

/// Items out for each item in, where nothing better is known.
fn default_selectivity(graph: &FlowGraph, id: NodeId) -> f64 {
    match graph[id].op {
        "filter" | "filter_map" | "distinct" | "distinct_until_changed" | "take_while" => 0.5,
        "skip" | "skip_while" | "skip_until" | "take_until" => 0.9,
        "take" | "sample" | "throttle" | "debounce" | "chunks" | "chunks_every" => 0.1,
        "take_last" | "around" => 0.02,
        "fold" | "reduce" | "count" | "collect" | "any" | "all" | "contains" | "sequence_equal"
        | "first" | "last" | "nth" | "on_silence" | "presence" | "ignore_items" => 0.001,
        "flat_map" | "merge_map" | "concat_map" | "switch_map" | "repeat" => 2.0,
        "zip" | "synchronize" | "with_latest_from" | "race" => 1.0 / graph.inputs(id).len() as f64,
        _ => 1.0,
    }
}

fn default_rate(node: &Node) -> f64 {
    match node.op {
        "never" | "empty" | "error" => 0.0,
        "just" | "timer" => 1.0,
        "interval" => LIVE_RATE,
        _ if node.traits.live => LIVE_RATE,
        _ => REPLAY_RATE,
    }
}

fn default_size(item: ItemType) -> f64 {
    item.size().max(1) as f64 + if item.owns_heap() { HEAP_BYTES } else { 0.0 }
}

/// The estimate of each node. What comes back round a cycle is left out.
pub(crate) fn estimate(graph: &FlowGraph) -> Estimates {
    let mut estimates = Estimates::new();
    for id in graph.order() {
        let (node, mut inputs) = (&graph[id], graph.inputs(id));
        inputs.retain(|&edge| !graph.is_back_edge(edge));
        let rate_in: f64 = inputs.iter().map(|&edge| rate(&estimates, edge)).sum();
        let mut estimate = Estimate::default();
        estimate.rate = node.hints.rate.unwrap_or_else(|| match inputs.len() {
            0 => default_rate(node),
            _ => rate_in * selectivity(graph, id),
        });
        estimate.rate = estimate.rate.min(LARGEST);
        estimate.item_bytes =
            node.hints.item_bytes.unwrap_or_else(|| size_from(graph, &estimates, id, &inputs));
        let default_cost = if node.traits.effect { EFFECT_COST } else { PURE_COST };
        let cost = node.hints.cost.map_or(default_cost, |cost| cost.as_secs_f64());
        estimate.cores = cost * if inputs.is_empty() { estimate.rate } else { rate_in };
        estimates.insert(id, estimate);
    }
    estimates
}

/// Items out for each item in, by hint or by default.
pub(crate) fn selectivity(graph: &FlowGraph, id: NodeId) -> f64 {
    graph[id].hints.selectivity.unwrap_or_else(|| default_selectivity(graph, id))
}

/// The size of a node's items, judged from their type and from the items that it takes.
fn size_from(graph: &FlowGraph, estimates: &Estimates, id: NodeId, inputs: &[Edge]) -> f64 {
    let Some(&item) = graph[id].outputs.first() else { return 0.0 };
    let same: Vec<_> = inputs.iter().filter(|&&edge| keeps_type(graph, edge)).collect();
    let size = |edge| item_bytes(graph, estimates, edge);
    let weight = |edge| rate(estimates, edge).max(f64::MIN_POSITIVE.sqrt());
    if !same.is_empty() {
        let total: f64 = same.iter().map(|&&edge| weight(edge)).sum();
        return same.iter().map(|&&edge| size(edge) * weight(edge) / total).sum();
    }
    // An item that holds its input's type, such as a pair or a chunk, is at least as large.
    let held = inputs.iter().filter(|&&edge| item.name().contains(graph.item_type(edge).name()));
    let per_item = match graph[id].op {
        "chunks" | "chunks_every" | "collect" | "around" => 1.0 / default_selectivity(graph, id),
        _ => 1.0,
    };
    let held: f64 = held.map(|&edge| size(edge) * per_item).sum();
    let wrapping = if graph[id].facet::<Mapping>().is_some() && held > 0.0 { 1.0 } else { 0.0 };
    default_size(item).max(held + wrapping).min(LARGEST)
}

/// Whether the consumer of `edge` emits items of the type that it takes there.
fn keeps_type(graph: &FlowGraph, edge: Edge) -> bool {
    graph[edge.to].outputs.first().is_some_and(|item| item.name() == graph.item_type(edge).name())
}

/// Restates the hints in the form that stays true when a rewrite moves a node: a rate becomes a
/// selectivity, and a size goes back to where the items are made.
pub(crate) fn anchor_hints(graph: &mut FlowGraph) {
    let estimates = estimate(graph);
    for id in graph.order().into_iter().rev() {
        let inputs = graph.inputs(id);
        let forward = inputs.iter().filter(|&&edge| !graph.is_back_edge(edge));
        let rate_in: f64 = forward.map(|&edge| rate(&estimates, edge)).sum();
        if let Some(rate) = graph[id].hints.rate.filter(|_| rate_in > 0.0) {
            (graph[id].hints.rate, graph[id].hints.selectivity) = (None, Some(rate / rate_in));
        }
        let remakes = graph[id].facet::<Mapping>().is_some();
        if let (Some(size), &[edge]) = (graph[id].hints.item_bytes, &inputs[..])
            && edge.output == 0
            && keeps_type(graph, edge)
            && (!remakes && selectivity(graph, id) <= 1.0)
        {
            graph[edge.from].hints.item_bytes.get_or_insert(size);
        }
    }
}

pub(crate) fn rate(estimates: &Estimates, edge: Edge) -> f64 {
    estimates[&edge.from].rate * if edge.output == 0 { 1.0 } else { SIDE_SHARE }
}

fn item_bytes(graph: &FlowGraph, estimates: &Estimates, edge: Edge) -> f64 {
    match edge.output {
        0 => estimates[&edge.from].item_bytes,
        _ => default_size(graph.item_type(edge)),
    }
}

/// The bytes a second on `edge`. No link is free, so it is at least one.
pub(crate) fn traffic(survey: Survey<'_>, edge: Edge) -> f64 {
    (rate(survey.estimates, edge) * item_bytes(survey.graph, survey.estimates, edge)).max(1.0)
}
