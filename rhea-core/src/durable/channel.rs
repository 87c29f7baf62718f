//! A durable edge between two units, as either end sees it.

use serde::{Deserialize, Serialize};

use super::letter::{Format, Owners};
use crate::Error;
use crate::batch::ItemType;
use crate::codec::Codec;
use crate::config::WhenFull;

#[derive(Clone)]
pub(crate) struct Channel {
    pub name: String,
    /// This machine, and the one that has the other end now.
    pub here: String,
    pub peer: String,
    /// The unit at the other end, if it may move, and the epoch at which it last did.
    pub movable_peer: Option<(String, u64)>,
    /// The epoch of this end's lease, or 0 if it cannot move.
    pub epoch: u64,
    /// Whether all the sources upstream are live.
    pub is_live: bool,
    pub item_type: ItemType,
    pub codec: Codec,
    pub format: Format,
    pub max_message: usize,
    pub max_backlog: u64,
    pub when_full: WhenFull,
    /// The bytes that have entered this end since that was last asked.
    pub traffic: u64,
}

/// The counters of a channel's sender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Count {
    pub items: u64,
    pub bytes: u64,
    pub backlog: u64,
    pub dropped: u64,
    pub is_closed: bool,
}

impl Channel {
    /// Turns to the present owner of the other end. Says whether that is a new one.
    pub fn follow(&mut self, owners: &Owners) -> bool {
        let Some((unit, epoch)) = &mut self.movable_peer else { return false };
        let Some(owner) = owners.units.get(unit).filter(|owner| owner.epoch > *epoch) else {
            return false;
        };
        *epoch = owner.epoch;
        self.peer.clone_from(&owner.machine);
        true
    }

    /// The error for when `loser` has less of the stream on disk than `keeper` remembers.
    pub fn lost_state(&self, loser: &str, keeper: &str) -> Error {
        let holder = match self.movable_peer {
            Some(_) if loser != self.here => "the coordinator".to_owned(),
            _ => format!("`{loser}`"),
        };
        Error::new(format!(
            "machine `{loser}` has lost its saved place in the durable link `{}` with `{keeper}`, \
             so items would be missed or repeated",
            self.name
        ))
        .help(format!(
            "restore the `state_dir` of {holder}, or start every machine afresh with \
             `--discard-state all`"
        ))
    }
}

/// Whether an end at `epoch` takes over from one that was seen at `seen`. One that was pinned in an
/// upgrade has no lease, and so no successor.
pub(super) fn is_current(epoch: u64, seen: u64) -> bool {
    epoch >= seen || epoch == 0
}
