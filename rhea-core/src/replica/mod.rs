//! Variables that every machine can read and write, with no coordinator and through a partition.
//!
//! A variable holds a [CRDT](crate::crdt). Streams update it, gossip carries the changes, and a
//! reader sees its own machine's replica.
//!
//! ```
//! # use rhea_core::{Stream, crdt::LwwRegister, replica::declare, testing::items};
//! let limit = declare("limit", LwwRegister::new(30));
//! let too_hot = Stream::from_iter([25, 35]).with_value(&limit).filter(|(it, limit)| it > limit);
//! assert_eq!(items(&too_hot), [(35, 30)]);
//! ```

mod aggregate;
mod cell;
mod derived;
mod fold;
mod fuzz;
mod gossip;
mod holding;
mod kind;
mod peers;
mod placement;
mod read;
mod repair;
mod report;
mod saved;
mod slots;
mod store;
mod swarm;
#[cfg(test)]
mod tests;
mod update;
mod variable;
mod wire;

pub use aggregate::{FleetAggregate, declare_aggregate, declare_windows};
pub use fold::Folded;
#[doc(hidden)]
pub use fuzz::fuzz;
pub(crate) use gossip::Gossip;
pub(crate) use placement::prepare;
pub use report::VariableReport;
pub use store::Replicas;
#[doc(hidden)]
pub use swarm::Swarm;
pub use variable::{Variable, View, declare, declare_dynamic};
pub(crate) use wire::is_gossip;

use crate::sync::lock;
