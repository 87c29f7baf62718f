//! Which nodes of a graph are copied, and the rules that copies must keep.

use super::Junction;
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::{Error, Result};

/// The facet of a source that every machine has, such as its own name. If it feeds a copy, it is
/// copied too.
#[derive(Clone, Copy, Debug)]
pub struct Ambient;

impl FlowGraph {
    /// Gives every node that follows an `on_each` or a `broadcast` that one's skill.
    pub(crate) fn spread_copies(&mut self) {
        let is_copied = |graph: &Self, id: NodeId| graph[id].constraints.each.is_some();
        let mut pending: Vec<_> = self.ids().filter(|&id| is_copied(self, id)).collect();
        while let Some(id) = pending.pop() {
            let consumers = self.outputs(id).into_iter().map(|edge| edge.to);
            let producers = self.inputs(id).into_iter().map(|edge| edge.from);
            let ambient = producers.filter(|&from| !is_copied(self, from) && self.is_ambient(from));
            for next in Vec::from_iter(consumers.chain(ambient)) {
                if !is_copied(self, next) && self[next].facet::<Junction>().is_none() {
                    self[next].constraints.each = self[id].constraints.each.clone();
                    pending.push(next);
                }
            }
        }
        // The user cannot name the edge that becomes a broadcast's links, only those beside it.
        for id in Vec::from_iter(self.ids().filter(|&id| self.is_broadcast(id))) {
            let after = self.outputs(id).into_iter().map(|edge| edge.to);
            let mut beside = after.chain(self.inputs(id).into_iter().map(|edge| edge.from));
            self[id].constraints.delivery = beside.find_map(|id| self[id].constraints.delivery);
        }
    }

    /// Fails, naming a node, if copies meet other nodes where they may not.
    pub(crate) fn check_copies(&self) -> Result<()> {
        let is_of_fleet = |id: NodeId| {
            self[id].constraints.each.is_some() || self[id].facet::<Junction>().is_some()
        };
        let at = |id: NodeId, error: Error| error.at(&self[id].name, self[id].site);
        if !self.ids().any(is_of_fleet) {
            return Ok(());
        }
        for id in self.order() {
            let demands = &self[id].constraints;
            if let (Some(skill), Some(machine)) = (&demands.each, &demands.machine) {
                let cause = format!("it runs on each `{skill}`, and is pinned to `{machine}` too");
                let help = "put `.gather()` in front of it, or remove `.on(..)`";
                return Err(at(id, Error::new(cause).help(help)));
            }
            for edge in self.inputs(id) {
                self.check_meeting(edge).map_err(|error| at(id, error))?;
            }
        }
        for set in self.inseparable().into_iter().filter(|set| set.len() > 1) {
            let each = |id: NodeId| &self[id].constraints.each;
            if let Some(&other) = set.iter().find(|&&id| each(id) != each(set[0])) {
                let cause = format!(
                    "a cycle, a `together` or a `retry` keeps it on one machine with `{}`, but a \
                     `gather` or `broadcast` lies between them",
                    self[set[0]].name
                );
                let help = "keep it on one side of the `gather` or `broadcast`";
                return Err(at(other, Error::new(cause).help(help)));
            }
        }
        Ok(())
    }

    fn check_meeting(&self, edge: Edge) -> Result<()> {
        let input = &self[edge.from].name;
        let is_gather = matches!(self[edge.to].facet(), Some(Junction::Gather(_)));
        let (cause, help) = match [edge.from, edge.to].map(|id| &self[id].constraints.each) {
            [None, _] if is_gather => (
                format!("its input `{input}` runs only once, so there is nothing to gather"),
                "put `.on_each(\"SKILL\")` after the source".into(),
            ),
            [None, Some(skill)] if !self.is_broadcast(edge.from) => (
                format!("it runs on each `{skill}`, but its input `{input}` runs only once"),
                format!(
                    "give `{input}` `.on_each({skill:?})` to run it on every machine, or \
                     `.broadcast({skill:?})` to send its items to them"
                ),
            ),
            [Some(skill), None] if !is_gather => (
                format!("it runs once, but its input `{input}` runs on each `{skill}`"),
                "put `.gather()` between them".into(),
            ),
            [Some(theirs), Some(own)] if theirs != own => (
                format!("it runs on each `{own}`, but its input `{input}` on each `{theirs}`"),
                "give both the same skill, or `.gather()` each before they meet".into(),
            ),
            _ => return Ok(()),
        };
        Err(Error::new(cause).help(help))
    }

    fn is_broadcast(&self, id: NodeId) -> bool {
        matches!(self[id].facet(), Some(Junction::Broadcast))
    }

    /// Whether `id` is fed by [`Ambient`] sources alone, and no node on the way has a place.
    fn is_ambient(&self, id: NodeId) -> bool {
        self.upstream(id).into_iter().chain([id]).all(|id| {
            let node = &self[id];
            let is_free = node.constraints.machine.is_none() && node.constraints.skills.is_empty();
            let is_plain = !self.inputs(id).is_empty() && node.facet::<Junction>().is_none();
            is_free && (is_plain || node.facet::<Ambient>().is_some())
        })
    }
}
