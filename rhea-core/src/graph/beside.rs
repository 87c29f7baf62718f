//! Sinks that only watch, and must never slow what feeds them.

use super::{Edge, FlowGraph, NodeId};
use crate::ops::drop_when_busy_node;

/// The facet of a node that stays in its producer's fragment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Beside;

impl FlowGraph {
    /// Keeps the sink `id`, which takes items at once, from ever holding its producer up across a
    /// link. It runs beside its producer, or, if it is constrained, behind a node there that sheds.
    #[doc(hidden)]
    pub fn make_onlooker(&mut self, id: NodeId) {
        let [edge] = self.inputs(id)[..] else { return };
        let sink = &mut self[id];
        if sink.constraints.machine.is_none() && sink.constraints.skills.is_empty() {
            sink.traits.effect = false;
            return sink.set_facet(Beside);
        }
        let mut shed = drop_when_busy_node().with_facet(Beside);
        (shed.name, shed.site) = (format!("{}/drop_when_busy", sink.name), sink.site);
        shed.constraints.each = self[edge.from].constraints.each.clone();
        shed.outputs.push(self.item_type(edge));
        let shed = self.add(shed);
        self.connect(Edge { to: shed, input: 0, ..edge });
        self.connect(Edge { from: shed, output: 0, ..edge });
    }
}
