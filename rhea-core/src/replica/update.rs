//! Sinks that write to a variable.

use std::sync::Arc;

use super::holding::{Change, Held};
use super::placement::{Whose, using};
use super::variable::Declaration;
use super::{Replicas, Variable};
use crate::batch::Batch;
use crate::crdt::{Crdt, Writable, Writer};
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream, Terminal};

impl<T: Data> Stream<T> {
    /// Merges into `variable` the delta that `change` makes of each item. Unless it is pinned, it
    /// writes to the replica of the machine that the items come from.
    ///
    /// - **Completion:** ends with its input. The variable lives on.
    /// - **Errors:** an error of its input, or a panic in `change`, fails the flow.
    /// - **Backpressure:** never waits for another machine.
    /// ```
    /// # use rhea_core::{Stream, crdt::OrSet, replica::declare, testing::run};
    /// let charging = declare("charging", OrSet::<u8>::new());
    /// let events = Stream::from_iter([(7, true), (7, false)]);
    /// run(&events.update(&charging, |set, (robot, is_docked), writer| match is_docked {
    ///     true => set.insert(robot, writer),
    ///     false => set.remove(&robot),
    /// }))?;
    /// # Ok::<(), rhea_core::Error>(())
    /// ```
    #[track_caller]
    pub fn update<C: Crdt>(
        &self,
        variable: &Variable<C>,
        change: impl Fn(&C, T, Writer) -> C + Send + Sync + 'static,
    ) -> Terminal {
        let apply = move |held: &mut Held<C>, writer, batch: &mut Batch, _: &Context<'_>| {
            let items = batch.parts::<T>().0.drain(..);
            items.map(|item| held.apply(change(&held.state, item, writer))).max()
        };
        Terminal::from_node(node("update", &variable.declaration, apply), vec![self.port().clone()])
    }

    /// An [`update`](Self::update) that sets a register or a flag to each item, adds it to a
    /// counter, or inserts it in a set. A map takes pairs of a key and such an item.
    #[track_caller]
    pub fn write_to<C: Writable<T>>(&self, variable: &Variable<C>) -> Terminal {
        self.update(variable, C::write)
    }
}

/// A sink that has `apply` write each batch to the variable.
#[track_caller]
pub(super) fn node<C: Crdt>(
    op: &'static str,
    declaration: &Arc<Declaration>,
    apply: impl Fn(&mut Held<C>, Writer, &mut Batch, &Context<'_>) -> Option<Change>
    + Send
    + Sync
    + 'static,
) -> Node {
    let own = declaration.clone();
    let write: Write = Arc::new(move |batch, cx| {
        Replicas::of(cx.environment())
            .write(&own, |held, writer| apply(held, writer, batch, cx).unwrap_or(Change::Nothing))
    });
    let node = Node::new(op, move || Update(write.clone())).with(|traits| traits.effect = true);
    using(node, std::slice::from_ref(declaration)).with_facet(Whose::Producer)
}

type Write = Arc<dyn Fn(&mut Batch, &Context<'_>) -> Result<()> + Send + Sync>;

struct Update(Write);

impl RawOperator for Update {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        self.0(batch, cx).map(|()| batch.clear())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.unsavable("writes to a variable, which a replay would make twice")
    }
}
