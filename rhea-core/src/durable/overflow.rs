//! Which `[links.from.NODE]` table a link follows.

use crate::config::{Links, Overflow};
use crate::graph::{Edge, FlowGraph};

impl FlowGraph {
    /// The limits of a link on `edge`: those of the nearest node upstream that has any, as far as
    /// the stream is one. So they hold wherever behind that node placement makes the cut.
    pub(crate) fn overflow(&self, edge: Edge, links: &Links) -> Overflow {
        let producer = |&id: &_| match self.inputs(id)[..] {
            [only] => Some(only.from),
            _ => None,
        };
        let mut upstream = std::iter::successors(Some(edge.from), producer).take(self.len());
        upstream.find_map(|id| links.from.get(&self[id].name)).copied().unwrap_or_default()
    }
}
