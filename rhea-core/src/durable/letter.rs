//! Every message of durable delivery. Letters between two runs arrive once and in order, lane by
//! lane, and a restart of either loses the rest. They are encoded as postcard.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Write;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Letter {
    /// From the sender of the channel of this name.
    ToFeed(String, ToFeed),
    /// From its receiver.
    ToJournal(String, ToJournal),
    /// From the coordinator: who runs what may move.
    Owners(Owners),
    ToVault(Lease, ToVault),
    FromVault(Lease, FromVault),
    /// The coordinator has finished the plan of this digest, and with it all that may move. Whoever
    /// knows that says so, since the coordinator may have left before a machine could hear it.
    Over(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ToFeed {
    /// The sender is here, and waits to be told where to go on.
    Offer(Offer),
    /// A committed message. The numbers from `from` up to its own were dropped by the link's rule.
    Record { from: u64, number: u64, bytes: Bytes },
    /// The sender has stopped, and has no record from `next` on.
    Paused { next: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// Tells this backlog from one that was begun afresh under the same name.
    pub journal: u64,
    pub epoch: u64,
    /// A receiver has committed every record before this one.
    pub acknowledged: u64,
    /// The user has given up the journal that this one replaces.
    pub follows_discard: bool,
    pub format: Format,
}

/// How a channel's items are encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Format {
    pub serializer: String,
    pub schema: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ToJournal {
    /// The receiver is here, and waits for an offer.
    Ask,
    /// The answer to an offer: send from the place that it has read to.
    Want(Place),
    At(Place),
}

/// How far a receiver has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub journal: u64,
    pub epoch: u64,
    /// The first record that it has not taken, which gives credit.
    pub read: u64,
    /// The first record that it would need again after a crash.
    pub committed: u64,
    pub is_open: bool,
    /// It has committed that it wants no more.
    pub is_cancelled: bool,
}

/// The right of one machine to run a movable unit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lease {
    /// The [identity](Owners::id) of the table that grants it.
    pub table: u64,
    pub unit: String,
    pub epoch: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ToVault {
    /// Asks for all that the unit has committed.
    Load,
    /// A piece of a commit.
    Writes(Vec<Write>),
    /// The pieces so far are the commit `number`. `traffic` has the bytes that each of the unit's
    /// channels has carried since the one before.
    Commit { number: u64, traffic: Vec<(String, u64)> },
    /// Its streams have ended, and all that it emitted is acknowledged.
    Finished,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum FromVault {
    /// A piece of what the unit has committed.
    Snapshot {
        entries: Vec<Write>,
        is_first: bool,
        is_last: bool,
    },
    Stored {
        number: u64,
    },
}

/// Who runs each movable unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owners {
    /// The digest of the program and its plan.
    pub plan: u64,
    /// Tells this table, and so the commits under it, from one that was begun afresh.
    pub id: u64,
    /// Raised by each move.
    pub epoch: u64,
    pub units: BTreeMap<String, Owner>,
    /// Those that need no further run.
    pub finished: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub machine: String,
    /// The epoch at which it got the unit.
    pub epoch: u64,
}

impl Owners {
    /// Whether it is `known` or came of it, which a lost store or an older copy of one does not.
    pub fn follows(&self, known: &Self) -> bool {
        self.id == known.id && (self.epoch > known.epoch || self.units == known.units)
    }
}

impl Letter {
    /// About how many bytes it encodes to.
    pub fn size_hint(&self) -> usize {
        match self {
            Self::ToFeed(name, ToFeed::Record { bytes, .. }) => name.len() + bytes.len() + 64,
            _ => 64,
        }
    }

    /// Whether it must not wait behind data.
    pub fn is_urgent(&self) -> bool {
        matches!(
            self,
            Self::ToJournal(..) | Self::Owners(_) | Self::FromVault(_, FromVault::Stored { .. })
        )
    }
}

/// Letters, each with the machine that it is for.
pub(crate) type Post = Vec<(String, Letter)>;
