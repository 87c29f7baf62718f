//! Streams that run once on every machine with a skill.
//!
//! [`Stream::on_each`] and [`Stream::broadcast`] begin such copies, and [`Stream::gather`] ends
//! them. The machines that run a copy are the *members* of that skill's fleet.

mod copies;
mod junction;
mod name;
mod roles;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

#[doc(hidden)]
pub use copies::Ambient;
use junction::Gather;
#[doc(hidden)]
pub use junction::Junction;
pub use name::MachineName;
#[doc(hidden)]
pub use name::check_name;
#[doc(hidden)]
pub use roles::{Roles, place, skill_at};
use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::ops::Forward;
use crate::{Data, Error, Result, Stream};

/// An item of one machine's copy of a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gathered<T> {
    /// Where it came from.
    pub machine: MachineName,
    /// The item.
    pub item: T,
}

impl<T> Gathered<T> {
    /// `item`, as from `machine`.
    pub fn new(machine: impl Into<MachineName>, item: T) -> Self {
        Self { machine: machine.into(), item }
    }
}

impl<T: Data> Stream<T> {
    /// Runs this stream's sources, and all that follows them up to a [`gather`](Self::gather), once
    /// on every machine that offers `skill`, those that join later too.
    ///
    /// The items of a copy stay on its machine, sinks included. Where two such streams meet, each
    /// machine pairs its own.
    /// - **Completion:** each copy completes by itself.
    /// - **Errors:** an error that a copy does not handle ends only that machine's run.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let doubled = Stream::from_iter([1, 2]).on_each("robot").map(|n| n * 2);
    /// assert_eq!(items(&doubled.gather().map(|from| from.item)), [2, 4]);
    /// ```
    pub fn on_each(&self, skill: impl Into<String>) -> Self {
        let (skill, mut seen, mut pending) = (skill.into(), BTreeSet::new(), vec![self.port()]);
        while let Some(port) = pending.pop() {
            if !seen.insert(port.identity()) {
                continue;
            }
            let mut node = port.node();
            match node.constraints.each.clone() {
                Some(own) if own == skill => {}
                Some(own) => {
                    let cause = format!("it cannot run on each `{own}` and on each `{skill}`");
                    node.fault = Some(Error::new(cause).help("build the stream once for each"));
                }
                None if node.facet::<Junction>().is_some() => {
                    let cause = format!("its items are on one machine, not on each `{skill}`");
                    let help = format!("write `.broadcast({skill:?})` in place of `.on_each(..)`");
                    node.fault = Some(Error::new(cause).help(help));
                }
                None => {
                    node.constraints.each = Some(skill.clone());
                    pending.extend(port.inputs());
                }
            }
        }
        self.clone()
    }

    /// Merges the copies of this stream into one, and tags each item with its machine.
    /// ```text
    /// on a: --1-------3----|
    /// on b: -----2------------|
    /// out:  --a1-b2---a3------|
    /// ```
    /// Its time is the least of the members'. One that is cut off holds time back, so that its
    /// backlog is not late, unless `give_up_after` is set. One that was stopped does not.
    /// - **Completion:** completes when every member has completed or failed, and at least one has
    ///   completed. If a template offers the skill, more may join, and it never completes.
    /// - **Errors:** a copy's error stays with its machine, and the others go on.
    /// - **Backpressure:** slows each member through its own link.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let levels = Stream::just(80).on_each("robot").gather();
    /// assert_eq!(items(&levels.map(|from| format!("{}: {}", from.machine, from.item))), ["local: 80"]);
    /// ```
    #[track_caller]
    pub fn gather(&self) -> Stream<Gathered<T>> {
        let node = Node::new("gather", Gather::<T>::new).with(|traits| traits.effect = true);
        self.then(node.with_facet(Junction::gathering::<T>()))
    }

    /// Sends every item to each machine that offers `skill`, where it begins a copy as
    /// [`on_each`](Self::on_each) does. A machine that joins gets the items from then on.
    /// - **Completion:** every copy completes with it.
    /// - **Errors:** an error goes to every copy.
    /// - **Backpressure:** the slowest member slows it. The items for a member that was stopped, or
    ///   is past `give_up_after`, are dropped and counted once its link is full.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let limits = Stream::just(30).broadcast("robot");
    /// let speeds = Stream::just(35).on_each("robot");
    /// assert_eq!(items(&speeds.zip(limits).gather().map(|from| from.item)), [(35, 30)]);
    /// ```
    #[track_caller]
    pub fn broadcast(&self, skill: impl Into<String>) -> Self {
        let sender = Node::new("broadcast", || Forward).with(|traits| traits.effect = true);
        let mut receiver = Node::new("receive", || Forward);
        receiver.constraints.each = Some(skill.into());
        self.then::<T>(sender.with_facet(Junction::Broadcast)).then(receiver)
    }
}

impl Stream<MachineName> {
    /// Emits the name of the machine that it runs on, so that a copy can choose its own file or topic.
    /// - **Completion:** completes after that one item.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::machine_name().on_each("robot")), ["local"]);
    /// ```
    #[track_caller]
    pub fn machine_name() -> Self {
        let node = Node::new("machine_name", || OwnName).with(|traits| traits.effect = true);
        Self::from_node(node.with_facet(Ambient), Vec::new())
    }
}

struct OwnName;

impl RawOperator for OwnName {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let name = cx.environment().machine.clone();
        cx.typed().push(name);
        cx.complete();
        Ok(())
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }
}
