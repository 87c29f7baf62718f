//! What a variable holds, with its type erased, as gossip and saving see it.

use std::any::Any;

use bytes::Bytes;
use serde::Serialize;

use super::Replicas;
use crate::codec::from_msgpack;
use crate::crdt::{Crdt, Writer};
use crate::{Error, Moment, Result};

/// The largest encoded part.
pub(super) const MAX_PART: usize = 4 << 20;

/// How far something changed a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Nothing,
    /// Only a heartbeat, of which readers need not hear.
    Pulse,
    Value,
}

impl Change {
    pub fn of_value(changed: bool) -> Self {
        if changed { Self::Value } else { Self::Nothing }
    }
}

/// A state as a set of parts, each of which can be merged alone.
pub(super) trait Holding: Any + Send {
    /// Catches up with the time, and with the variables that it is made from.
    fn refresh(&mut self, _replicas: &Replicas) -> Result<Change> {
        Ok(Change::Nothing)
    }

    /// Merges an encoded part. If it is new and `passes_on`, it becomes fresh.
    fn absorb(&mut self, now: Moment, part: &[u8], passes_on: bool) -> Result<Change>;

    /// The parts that changed since the last call.
    fn take_fresh(&mut self, now: Moment) -> Result<Vec<Bytes>>;

    /// The fingerprint of each part.
    fn fingerprints(&self) -> Vec<u64>;

    /// The parts whose fingerprints are wanted.
    fn encode(&self, now: Moment, is_wanted: &dyn Fn(u64) -> bool) -> Result<Vec<Bytes>>;

    /// Writes a value given as JSON.
    fn assign(&mut self, _json: &serde_json::Value, _writer: Writer) -> Result<Change> {
        Err(Error::new("it is computed from each machine's own values"))
    }
}

/// A CRDT, and the join of its deltas since the last round.
pub(super) struct Held<C> {
    pub state: C,
    fresh: Option<C>,
    is_replicated: bool,
}

impl<C: Crdt> Held<C> {
    pub fn new(state: C, is_replicated: bool) -> Self {
        Self { state, fresh: None, is_replicated }
    }

    /// Merges a delta that gossip is to pass on.
    pub fn apply(&mut self, delta: C) -> Change {
        let changed = self.state.merge(&delta);
        match &mut self.fresh {
            _ if !(changed && self.is_replicated) => {}
            Some(fresh) => _ = fresh.merge(&delta),
            None => self.fresh = Some(delta),
        }
        Change::of_value(changed)
    }

    /// Where nothing gossips, nothing takes the deltas.
    pub fn forget_fresh(&mut self) {
        self.fresh = None;
    }
}

impl<C: Crdt> Holding for Held<C> {
    fn absorb(&mut self, _: Moment, part: &[u8], passes_on: bool) -> Result<Change> {
        let part: C = from_msgpack(part)?;
        Ok(if passes_on { self.apply(part) } else { Change::of_value(self.state.merge(&part)) })
    }

    fn take_fresh(&mut self, _: Moment) -> Result<Vec<Bytes>> {
        self.fresh.take().iter().flat_map(C::parts).map(|part| encode(&part)).collect()
    }

    fn fingerprints(&self) -> Vec<u64> {
        self.state.parts().iter().map(C::fingerprint).collect()
    }

    fn encode(&self, _: Moment, is_wanted: &dyn Fn(u64) -> bool) -> Result<Vec<Bytes>> {
        self.state.parts().iter().filter(|part| is_wanted(part.fingerprint())).map(encode).collect()
    }

    fn assign(&mut self, json: &serde_json::Value, writer: Writer) -> Result<Change> {
        let delta = self.state.assign(json, writer)?;
        encode(&delta)?;
        Ok(self.apply(delta))
    }
}

/// With the names of fields, so that a user's type may gain one that has a default.
pub(super) fn encode(part: &impl Serialize) -> Result<Bytes> {
    let bytes = rmp_serde::to_vec_named(part).map_err(Error::new)?;
    if bytes.len() > MAX_PART {
        let cause = format!("a part of it has {} bytes, and the limit is {MAX_PART}", bytes.len());
        return Err(Error::new(cause).help("send large values in a stream"));
    }
    Ok(bytes.into())
}
