//! Values that several machines change at once, and that become equal when they are merged.
//!
//! A change is a method that leaves the value as it is and returns a *delta*: a small value of the
//! same type, which makes the change wherever it is merged.
//!
//! ```
//! # use rhea_core::{Timestamp, crdt::{Crdt, GCounter, Writer}};
//! let (mut here, mut there) = (GCounter::new(), GCounter::new());
//! let ours = here.add(2, Writer::new(1, Timestamp::EPOCH));
//! let theirs = there.add(3, Writer::new(2, Timestamp::EPOCH));
//! for delta in [&ours, &theirs, &ours] {
//!     here.merge(delta);
//!     there.merge(delta);
//! }
//! assert_eq!((here.value(), there.value()), (5, 5));
//! ```

mod bounded;
mod counter;
mod dots;
mod map;
mod observed;
mod partials;
mod register;
mod set;
#[cfg(test)]
mod tests;

pub use bounded::BoundedLwwSet;
pub use counter::{GCounter, PnCounter};
pub use map::OrMap;
pub(crate) use partials::{Partials, Span};
pub use register::{Flag, LwwRegister, MvRegister};
use serde::Serialize;
pub use set::{GSet, OrSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::schema::serde_name;
use crate::{Data, Error, Result, Timestamp};

/// A conflict-free replicated data type. A state and a delta are both values of it.
///
/// ```
/// # use rhea_core::crdt::Crdt;
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Highest(u32);
///
/// impl Crdt for Highest {
///     type Value = u32;
///     fn merge(&mut self, other: &Self) -> bool {
///         let is_higher = other.0 > self.0;
///         self.0 = self.0.max(other.0);
///         is_higher
///     }
///     fn value(&self) -> u32 {
///         self.0
///     }
/// }
/// ```
pub trait Crdt: Data {
    /// What a reader sees.
    type Value: Data;

    /// Takes in `other`, and says whether that changed anything. It must be commutative,
    /// associative and idempotent.
    fn merge(&mut self, other: &Self) -> bool;

    /// The present value.
    fn value(&self) -> Self::Value;

    /// Pieces that merge into the whole again. A repair sends only those that the other machine
    /// lacks, and a reader may see some without the others. Equal states must give equal pieces.
    fn parts(&self) -> Vec<Self> {
        vec![self.clone()]
    }

    /// A number that is the same on every machine for equal parts, and differs for others. By
    /// default it is a hash of the encoding, which suits no type that holds a `HashMap`.
    fn fingerprint(&self) -> u64 {
        hash_of(self)
    }

    /// Names the way it merges, with any setting such as a bound, and without the types of its
    /// items. It is saved with a variable, and all who declare that must agree on it. By default
    /// it is the name that the type gives to serde, or else `custom`.
    fn kind(&self) -> String {
        serde_name::<Self>().unwrap_or("custom").to_owned()
    }

    /// The delta that makes the value `json`, for `rhea var set`. Only registers have one.
    fn assign(&self, _json: &serde_json::Value, _writer: Writer) -> Result<Self> {
        Err(Error::new("only a register or a flag can be set").help("update it from a stream"))
    }
}

/// A CRDT with one obvious way to take an item, for [`Stream::write_to`](crate::Stream::write_to).
pub trait Writable<T>: Crdt {
    /// The delta that sets a register or a flag to `item`, adds it to a counter, or inserts it.
    fn write(&self, item: T, writer: Writer) -> Self;
}

/// Who makes a change, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer {
    replica: u64,
    clock: Timestamp,
}

impl Writer {
    /// The replica `replica`, whose wall clock reads `clock`. A flow makes its own; this is for tests.
    pub fn new(replica: u64, clock: Timestamp) -> Self {
        Self { replica, clock }
    }

    /// The replica's id. A machine that may have forgotten any of its changes gets a new one.
    pub fn replica(self) -> u64 {
        self.replica
    }

    /// The time of a write that must win over one at `seen`, even if the clock went back.
    pub fn time_after(self, seen: Option<Timestamp>) -> Timestamp {
        let next = |seen: Timestamp| Timestamp::from_nanos(seen.as_nanos().saturating_add(1));
        seen.map_or(self.clock, |seen| self.clock.max(next(seen)))
    }
}

/// The same on every machine. What cannot be encoded is reported when it is sent or saved.
pub(crate) fn hash_of(value: &impl Serialize) -> u64 {
    xxh3_64(&rmp_serde::to_vec(value).unwrap_or_default())
}

/// The name of `T` without module paths, which differ between two programs that share a variable.
/// It is the compiler's, so it is never stored.
pub(crate) fn short_name<T>() -> String {
    let is_in_path = |it: char| it.is_alphanumeric() || it == '_' || it == ':';
    let pieces = std::any::type_name::<T>().split_inclusive(|it| !is_in_path(it));
    pieces.map(|piece| piece.rsplit("::").next().unwrap_or(piece)).collect()
}
