//! How a pass splits a window into partial aggregates and their combination.

use crate::batch::ItemType;
use crate::graph::{Factory, Node};

/// The facet of a tumbling or sliding window over a commutative aggregate, in stream time.
///
/// `merge(a, b) -> key_by -> window` gives the same results and the same count of late items as
/// `merge(a -> key_by -> partial, b -> key_by -> partial) -> combining`. The combining window has
/// no items to put on its `late()` output, so a window whose output 1 is read must stay whole.
#[derive(Clone)]
pub struct Splittable {
    pub(super) partial: Factory,
    pub(super) combining: Factory,
    pub(super) share: ItemType,
}

impl Splittable {
    /// A node that takes what `window` took, and emits one partial for each key and pane.
    pub fn partial(&self, window: &Node) -> Node {
        let mut node = Node::from_factory("partial_window", self.partial.clone());
        node.name = format!("{}/partial", window.name);
        (node.site, node.hints, node.outputs) = (window.site, window.hints, vec![self.share]);
        node.hints.rate = None;
        (node.params, node.traits) = (window.params.clone(), window.traits.clone());
        node
    }

    /// A node that stands in for `window`, with its name and constraints, and takes partials.
    pub fn combining(&self, window: &Node, partials: usize) -> Node {
        let mut node = Node::from_factory(window.op, self.combining.clone());
        (node.name, node.named, node.site) = (window.name.clone(), window.named, window.site);
        (node.outputs, node.constraints) = (window.outputs.clone(), window.constraints.clone());
        (node.params, node.traits) = (window.params.clone(), window.traits.clone());
        node.hints = window.hints;
        node.hints.selectivity = Some(1.0 / partials.max(1) as f64);
        node
    }
}
