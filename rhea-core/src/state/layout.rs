//! Which fields an operator saves, and in which shapes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Direction, State};
use crate::Result;
use crate::graph::Node;
use crate::schema::Schema;

/// The form of each field, by name.
pub(crate) type Layout = BTreeMap<String, Form>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Value(Schema),
    Queue(Schema),
    Keyed(Schema, Schema),
}

impl Form {
    pub(super) fn value<T: DeserializeOwned>() -> Self {
        Self::Value(Schema::of::<T>())
    }

    pub(super) fn queue<T: DeserializeOwned>() -> Self {
        Self::Queue(Schema::of::<T>())
    }

    pub(super) fn keyed<K: DeserializeOwned, V: DeserializeOwned>() -> Self {
        Self::Keyed(Schema::of::<K>(), Schema::of::<V>())
    }

    /// Whether it can be restored from what was saved as `old`, and if not, why.
    pub fn reads(&self, old: &Self) -> Result<(), String> {
        match (self, old) {
            (Self::Value(new), Self::Value(old)) | (Self::Queue(new), Self::Queue(old)) => {
                new.reads(old, true)
            }
            // An entry is found by its encoded key, which even an added field changes.
            (Self::Keyed(key, value), Self::Keyed(old_key, old_value)) => {
                key.reads(old_key, false).map_err(|_| "the type of its keys has changed")?;
                value.reads(old_value, true)
            }
            _ => Err("it is kept in another kind of container".into()),
        }
    }
}

/// The fields that `list` lists.
pub(crate) fn describe(list: impl FnOnce(&mut State<'_>) -> Result<()>) -> Result<Layout> {
    let mut layout = Layout::new();
    list(&mut State(Direction::Describe(&mut layout), None)).map(|()| layout)
}

/// Asks a fresh operator of `node` what it would save.
pub(crate) fn layout_of(node: &Node) -> Result<Layout> {
    describe(|state| (node.factory)().state(state)).map_err(|error| error.at(&node.name, node.site))
}

/// Refuses, by name, a node whose state cannot be saved.
#[doc(hidden)]
pub fn check_savable(node: &Node) -> Result<()> {
    layout_of(node).map(drop)
}
