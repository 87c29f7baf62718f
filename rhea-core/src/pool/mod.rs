//! Spreads the keys of a stream over a pool of workers.
//!
//! A [`Stretch`] of the graph is placed as one unit, on the machine that is then its pool's
//! [`Head`]. The head parts each edge that enters among the [`Worker`]s, and merges each that
//! leaves, so the rest of the flow sees one fragment. Both are state machines: an evaluation
//! carries their [`Parcel`]s.

mod gather;
mod head;
mod layout;
mod parcel;
mod partitioned;
mod route;
mod scatter;
mod seat;
mod stretch;
mod tally;
#[cfg(test)]
mod tests;
mod worker;
mod workshop;

pub use head::Head;
pub(crate) use layout::is_pooled;
pub use layout::{MAX_THREADS, Member, Pool};
pub use parcel::Parcel;
pub(crate) use route::Router;
pub(crate) use seat::Pooling;
pub use seat::Seat;
pub use stretch::Stretch;
pub use worker::Worker;

use crate::graph::Node;

/// The facet of a node whose results for a key depend only on that key's entries, and on time.
/// It has a router for each input that may come from outside a stretch.
struct PerKey(Vec<Router>);

impl Node {
    /// Declares that its one input is keyed, and that it may run once for each share of the keys.
    #[must_use]
    pub(crate) fn per_key(self) -> Self {
        self.per_key_of([])
    }

    /// The same for a node with several keyed inputs.
    #[must_use]
    pub(crate) fn per_key_of(self, inputs: impl Into<Vec<Router>>) -> Self {
        self.with_facet(PerKey(inputs.into()))
    }
}
