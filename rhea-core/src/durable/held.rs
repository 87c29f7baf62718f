//! Letters that a unit cannot act on yet.

use std::collections::BTreeMap;

use super::letter::Letter;

/// The newest letter of each machine on each channel, so it is bounded by their numbers.
#[derive(Default)]
pub(super) struct Held(BTreeMap<(String, String), Letter>);

impl Held {
    pub fn hold(&mut self, from: String, letter: Letter) {
        if let Letter::ToFeed(channel, _) | Letter::ToJournal(channel, _) = &letter {
            self.0.insert((from, channel.clone()), letter);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Drops what a former run of `machine` has said.
    pub fn forget(&mut self, machine: &str) {
        self.0.retain(|(from, _), _| from != machine);
    }

    /// Each letter, with the machine that it came from.
    pub fn take(&mut self) -> impl Iterator<Item = (String, Letter)> + use<> {
        std::mem::take(&mut self.0).into_iter().map(|((from, _), letter)| (from, letter))
    }
}
