//! Types that hold one value, which a write replaces.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::observed::Observed;
use super::{Crdt, OrSet, Writable, Writer, hash_of};
use crate::{Data, Error, Result, Timestamp};

/// A register in which the last writer wins, by time and then by replica.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LwwRegister<T>(Option<(Timestamp, u64)>, T);

impl<T: Data> LwwRegister<T> {
    /// A register that reads `default` until it hears of any write.
    pub fn new(default: T) -> Self {
        Self(None, default)
    }

    /// The delta that sets it. It wins over every write that this replica has seen.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn set(&self, value: T, writer: Writer) -> Self {
        Self(Some((writer.time_after(self.0.map(|(time, _)| time)), writer.replica)), value)
    }
}

impl<T: Data + Default> Default for LwwRegister<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Data> Crdt for LwwRegister<T> {
    type Value = T;

    fn merge(&mut self, other: &Self) -> bool {
        let is_later = other.0 > self.0;
        if is_later {
            self.clone_from(other);
        }
        is_later
    }

    fn value(&self) -> T {
        self.1.clone()
    }

    /// The default is neither sent nor saved, so a new version of the program may change it.
    fn parts(&self) -> Vec<Self> {
        self.0.iter().map(|_| self.clone()).collect()
    }

    fn fingerprint(&self) -> u64 {
        hash_of(&self.0)
    }

    fn assign(&self, json: &Json, writer: Writer) -> Result<Self> {
        Ok(self.set(parse(json)?, writer))
    }
}

impl<T: Data> Writable<T> for LwwRegister<T> {
    fn write(&self, value: T, writer: Writer) -> Self {
        self.set(value, writer)
    }
}

/// A multi-value register: it keeps every write that no other has seen and replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound = "T: Data")]
pub struct MvRegister<T>(Observed<(), T>);

impl<T: Data> MvRegister<T> {
    /// A register with no value.
    pub fn new() -> Self {
        Self(Observed::default())
    }

    /// The delta that replaces all the values that this replica has seen.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn set(&self, value: T, writer: Writer) -> Self {
        Self(self.0.put((), writer.replica, |_| true, |_| value))
    }
}

impl<T: Data> Default for MvRegister<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Data> Crdt for MvRegister<T> {
    type Value = Vec<T>;

    fn merge(&mut self, other: &Self) -> bool {
        self.0.merge(&other.0)
    }

    fn value(&self) -> Vec<T> {
        self.0.get(&()).map(|(_, value)| value.clone()).collect()
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }

    fn assign(&self, json: &Json, writer: Writer) -> Result<Self> {
        Ok(self.set(parse(json)?, writer))
    }
}

impl<T: Data> Writable<T> for MvRegister<T> {
    fn write(&self, value: T, writer: Writer) -> Self {
        self.set(value, writer)
    }
}

/// A flag: of a raising and a lowering that did not see it, the raising wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flag(OrSet<()>);

impl Flag {
    /// A lowered flag.
    pub fn new() -> Self {
        Self::default()
    }

    /// The delta that raises or lowers it.
    #[must_use = "a delta changes nothing until it is merged"]
    pub fn set(&self, is_raised: bool, writer: Writer) -> Self {
        Self(if is_raised { self.0.insert((), writer) } else { self.0.remove(&()) })
    }
}

impl Crdt for Flag {
    type Value = bool;

    fn merge(&mut self, other: &Self) -> bool {
        self.0.merge(&other.0)
    }

    fn value(&self) -> bool {
        self.0.contains(&())
    }

    fn assign(&self, json: &Json, writer: Writer) -> Result<Self> {
        Ok(self.set(parse(json)?, writer))
    }
}

impl Writable<bool> for Flag {
    fn write(&self, is_raised: bool, writer: Writer) -> Self {
        self.set(is_raised, writer)
    }
}

fn parse<T: Data>(json: &Json) -> Result<T> {
    T::deserialize(json).map_err(|cause| {
        Error::new(cause).help(format!("give the JSON of a `{}`", super::short_name::<T>()))
    })
}
