//! What a stream can carry.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// An item: it can be cloned for a split, and serialised for a link or for saved state.
#[diagnostic::on_unimplemented(
    message = "a stream cannot carry `{Self}`",
    label = "an item may cross to another machine",
    note = "give a type of your own `#[derive(Clone, serde::Serialize, serde::Deserialize)]`",
    note = "an item owns its data and is `Send`, so it holds no reference and no `Rc`",
    note = "what cannot be serialised can go in a `Local`, inside `.together(..)`"
)]
pub trait Data: Clone + Send + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Serialize + DeserializeOwned + 'static> Data for T {}

/// A key. Its order decides the order of results, so that none depends on hashing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "a key is an item that is also `Hash` and `Ord`",
    note = "give a type of your own `#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, \
            serde::Serialize, serde::Deserialize)]`",
    note = "round a float to an integer, and make a reference owned with `.to_owned()`"
)]
pub trait Key: Data + Hash + Ord {}

#[diagnostic::do_not_recommend]
impl<K: Data + Hash + Ord> Key for K {}
