//! A copy of a filter that runs further upstream, to keep items off a link.
//!
//! The user's filter stays where it is and has the last word. The copy passes any item on which a
//! closure panics, so the error still arises at the user's node, in its place in the stream.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rhea_core::Result;
use rhea_core::batch::{Batch, ItemType};
use rhea_core::graph::{Edge, FlowGraph, Node, NodeId, Traits};
use rhea_core::operator::{Context, RawOperator};
use rhea_core::ops::{Mapping, Predicate};

use crate::estimate::selectivity;
use crate::measured::early_name;
use crate::rewiring::{bypass, pure_map, splice};

/// The facet of a copy: the maps that lie between it and the filter, and the filter's test.
#[derive(Clone)]
struct Early {
    maps: Vec<(Mapping, ItemType)>,
    predicate: Predicate,
}

/// The facet of a node whose work has been copied upstream.
pub(super) struct Copied;

/// Whether `node` is a filter that has not been copied yet, or a copy, which can move on.
pub(super) fn can_go_early(node: &Node) -> bool {
    test_of(node).is_some()
}

fn test_of(node: &Node) -> Option<Early> {
    let own = node.facet::<Predicate>().filter(|_| node.facet::<Copied>().is_none());
    let own = own.map(|predicate| Early { maps: Vec::new(), predicate: predicate.clone() });
    own.or_else(|| node.facet::<Early>().cloned()).filter(|_| node.traits == Traits::default())
}

/// Has the test of `filter` done on each input of `passed`, which feeds it.
pub(super) fn go_early(graph: &mut FlowGraph, filter: NodeId, passed: NodeId) {
    let mut early = test_of(&graph[filter]).expect("the rule found a filter");
    let mut hints = graph[filter].hints;
    (hints.rate, hints.selectivity) = (None, Some(selectivity(graph, filter)));
    if let Some(mapping) = pure_map(&graph[passed]) {
        early.maps.insert(0, (mapping.clone(), graph[passed].outputs[0]));
        hints.cost = hints
            .cost
            .into_iter()
            .chain(graph[passed].hints.cost)
            .reduce(std::time::Duration::saturating_add);
    }
    let facet = early.clone();
    let mut copy =
        Node::new("filter", move || Filter { early: early.clone(), chunk: 1 }).with_facet(facet);
    (copy.name, copy.site, copy.hints) =
        (early_name(&graph[filter].name), graph[filter].site, hints);

    if graph[filter].facet::<Early>().is_some() {
        bypass(graph, filter);
        graph.remove(filter);
    } else {
        mark_copied(graph, filter);
    }
    copy_onto(graph, &copy, graph.inputs(passed));
}

pub(super) fn mark_copied(graph: &mut FlowGraph, id: NodeId) {
    graph[id].set_facet(Copied);
    (graph[id].hints.rate, graph[id].hints.selectivity) = (None, Some(1.0));
}

pub(super) fn copy_onto(graph: &mut FlowGraph, node: &Node, edges: Vec<Edge>) {
    for edge in edges {
        let id = graph.add(node.clone());
        splice(graph, id, edge);
    }
}

struct Filter {
    early: Early,
    /// How many items to map at once, so that what they become fits a batch's bytes.
    chunk: usize,
}

impl Filter {
    /// The outcomes for the items of `batch`, which end early at a panic.
    fn test(&mut self, mut batch: Batch, batch_bytes: usize) -> Vec<bool> {
        let mut largest = 1;
        for (mapping, item_type) in &self.early.maps {
            let mut mapped = Batch::new(*item_type);
            let _ = catch_unwind(AssertUnwindSafe(|| {
                mapping.apply(&mut batch, usize::MAX, &mut mapped)
            }));
            largest = largest.max(mapped.bytes() / mapped.len().max(1));
            batch = mapped;
        }
        self.chunk = (batch_bytes / largest).max(1);
        let mut mask = Vec::new();
        let _ = self.early.predicate.test(&batch, &mut mask);
        mask
    }
}

impl RawOperator for Filter {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let rest = batch.split_off(self.chunk.min(batch.len()));
        let mut mask = Vec::new();
        if self.early.maps.is_empty() {
            self.chunk = usize::MAX;
            let _ = self.early.predicate.test(batch, &mut mask);
        } else {
            mask = self.test(batch.clone(), cx.limits().batch_bytes);
        }
        mask.resize(batch.len(), true);
        batch.retain(&mask);
        cx.output(0).append(batch);
        *batch = rest;
        Ok(())
    }
}
