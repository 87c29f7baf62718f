//! The shape of a type as serde sees it, to tell whether one program can read another's data.

mod compare;
mod name;
mod probe;
mod sample;
#[cfg(test)]
mod tests;

use compare::Naming;
pub(crate) use name::serde_name;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The shape of a type's encoded values. Rust's names for types are no part of it.
///
/// What a type reads by looking at the data, as an untagged enum does, is unknown and taken to fit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema(Shape);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    Unknown,
    Unit,
    Bool,
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    Text,
    Bytes,
    Option(Box<Shape>),
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<Field>),
    Enum(Vec<(String, Shape)>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Field {
    name: String,
    aliases: Vec<String>,
    /// Whether a value without it is known to be refused.
    required: bool,
    shape: Shape,
}

/// Reads a value and drops it. It is erased, so that probing is compiled once for all types.
type Read = fn(&mut dyn erased_serde::Deserializer<'_>) -> Result<(), erased_serde::Error>;

impl Schema {
    /// That of `T`.
    pub fn of<T: DeserializeOwned>() -> Self {
        Self(probe::explore(|from| erased_serde::deserialize::<T>(from).map(drop)))
    }

    /// Whether values that were written as `old` can be read as this, and if not, why. `by_name`
    /// says that the format names its fields, as MessagePack and JSON do and postcard does not.
    pub fn reads(&self, old: &Self, by_name: bool) -> Result<(), String> {
        self.fit(old, if by_name { Naming::All } else { Naming::None })
    }

    /// The same by name, for values whose maps are laid out by a hash of each key's encoding.
    pub(crate) fn reads_with_same_keys(&self, old: &Self) -> Result<(), String> {
        self.fit(old, Naming::AllButKeys)
    }

    fn fit(&self, old: &Self, naming: Naming) -> Result<(), String> {
        compare::reads(&self.0, &old.0, naming).map_err(|misfit| misfit.to_string())
    }
}
