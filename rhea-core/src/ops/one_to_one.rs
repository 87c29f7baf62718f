//! `map_one_to_one`.

use super::map::map_node;
use crate::graph::Factory;
use crate::{Data, Key, Stream};

impl<T: Key> Stream<T> {
    /// [`map`](Self::map) with a promise: two results are equal exactly when their items are. A
    /// [`distinct`](Self::distinct) behind it may then run before it, and spare it the repeats.
    /// ```
    /// # use rhea_core::testing::collect;
    /// let text = collect([1, 2, 1], |s| s.map_one_to_one(|n| n.to_string()).distinct());
    /// assert_eq!(text, ["1", "2"]);
    /// ```
    #[track_caller]
    pub fn map_one_to_one<U: Data>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Stream<U> {
        let distinct = self.distinct().port().node().factory.clone();
        self.then(map_node("map_one_to_one", f).with_facet(OneToOne(distinct)))
    }
}

/// The facet of a map that is declared one-to-one.
pub struct OneToOne(Factory);

impl OneToOne {
    /// Makes the operator of `distinct` for the items that the map takes.
    pub fn distinct_inputs(&self) -> Factory {
        self.0.clone()
    }
}
