//! The nodes at which copies meet the rest of a flow.

use std::any::type_name;
use std::marker::PhantomData;

use super::{Gathered, MachineName};
use crate::batch::{Batch, ItemType};
use crate::graph::{Edge, FlowGraph, Node};
use crate::operator::{Context, RawOperator};
use crate::ops::Forward;
use crate::{Data, Result};

/// Takes the items out of a batch, and returns them tagged with their machine.
type Tag = fn(&mut Batch, &MachineName) -> Batch;

/// The facet of a node that runs once, and has a link with every member of a fleet.
#[derive(Clone, Copy, Debug)]
pub enum Junction {
    /// A `gather`. Items get their tag where they arrive, unless the members send partials.
    Gather(Option<Tag>),
    /// The sending side of a `broadcast`.
    Broadcast,
}

impl Junction {
    pub(super) fn gathering<T: Data>() -> Self {
        Self::Gather(Some(tag::<T>))
    }

    /// Makes `gather` pass on items of type `item` as they are, and returns a node that does its
    /// tagging on each member.
    pub fn move_tagging(gather: &mut Node, item: ItemType) -> Node {
        let mut tagger = Node::from_factory("tag", gather.factory.clone());
        (tagger.name, tagger.site) = (format!("{}/tag", gather.name), gather.site);
        tagger.outputs = std::mem::replace(&mut gather.outputs, vec![item]);
        gather.factory = Node::new("gather", || Forward).factory;
        gather.set_facet(Self::Gather(None));
        tagger
    }
}

impl FlowGraph {
    /// The edges that enter a `gather` or leave a `broadcast`, in an order that no rewrite changes.
    pub(crate) fn fleet_edges(&self) -> Vec<Edge> {
        let edges = |id| match self[id].facet() {
            Some(Junction::Gather(_)) => self.inputs(id),
            Some(Junction::Broadcast) => self.outputs(id),
            None => Vec::new(),
        };
        self.ids().flat_map(edges).collect()
    }
}

fn tag<T: Data>(batch: &mut Batch, machine: &MachineName) -> Batch {
    let (items, times) = batch.parts::<T>();
    let items = items.drain(..).map(|item| Gathered { machine: machine.clone(), item });
    let mut tagged = Batch::of(items.collect());
    tagged.times_mut().append(times);
    tagged
}

/// Passes on what came over the members' links, which is tagged already. Where no link stands in
/// front of it, the items are this machine's own.
pub(super) struct Gather<T>(PhantomData<fn(T)>);

impl<T> Gather<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Data> RawOperator for Gather<T> {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if batch.item_type().name() == type_name::<T>() {
            let mut tagged = tag::<T>(batch, &cx.environment().machine);
            cx.output(0).append(&mut tagged);
        } else {
            cx.output(0).append(batch);
        }
        Ok(())
    }
}
