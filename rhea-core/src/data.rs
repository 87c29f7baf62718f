//! What a stream can carry.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// An item: it can be cloned for a split, and serialised for a link or for saved state.
#[diagnostic::on_unimplemented(
    note = "derive `Clone`, `serde::Serialize` and `serde::Deserialize` for `{Self}`, \
            or wrap it in `Local` inside `.together(..)`"
)]
pub trait Data: Clone + Send + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Send + Serialize + DeserializeOwned + 'static> Data for T {}

/// A key. Its order decides the order of results, so that none depends on hashing.
pub trait Key: Data + Hash + Ord {}

impl<K: Data + Hash + Ord> Key for K {}
