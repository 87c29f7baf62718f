//! Passes the letters of a unit's channels to their ends, when it can be trusted to.

use super::super::letter::{Letter, ToFeed, ToJournal};
use super::super::vault::lost_commits;
use super::{Stage, Unit};
use crate::Result;

impl Unit {
    pub(super) fn handle_letter(&mut self, from: String, letter: Letter) -> Result<()> {
        if self.stage == Stage::Loading {
            // The machine that opens a channel may not be the one that this end would turn to.
            if let Letter::ToFeed(_, ToFeed::Offer(_)) | Letter::ToJournal(_, ToJournal::Ask) =
                letter
            {
                self.early.hold(from, letter);
            }
        } else if self.keeping.coordinator().is_some() && self.is_behind(&letter) {
            // Either a successor has got further, or the coordinator has lost commits. It stores a
            // commit only in the second case.
            self.doubted.hold(from, letter);
        } else {
            self.deliver(&from, letter)?;
        }
        Ok(())
    }

    /// The coordinator has stored a commit that began after these letters came.
    pub(super) fn handle_lease_proven(&mut self) -> Result<()> {
        let mut letters = self.proving.take();
        let delivered = letters.try_for_each(|(from, letter)| self.deliver(&from, letter));
        delivered.map_err(|error| self.keeping.coordinator().map_or(error, lost_commits))
    }

    /// Whether `letter` shows a channel further on than this unit's state.
    fn is_behind(&self, letter: &Letter) -> bool {
        match letter {
            Letter::ToFeed(name, ToFeed::Offer(offer)) => {
                let intakes = self.intakes.iter().filter(|intake| intake.name() == name);
                intakes.flat_map(|intake| intake.feeds()).any(|feed| feed.is_behind(offer))
            }
            Letter::ToJournal(name, ToJournal::Want(place) | ToJournal::At(place)) => {
                self.journals().any(|it| it.channel.name == *name && it.is_behind(place))
            }
            _ => false,
        }
    }

    fn deliver(&mut self, from: &str, letter: Letter) -> Result<()> {
        match letter {
            _ if !self.is_ready() => Ok(()),
            Letter::ToFeed(name, letter) => {
                let now = self.clock.now();
                let intake = self.intakes.iter_mut().find(|intake| intake.name() == name);
                intake.map_or(Ok(()), |intake| intake.handle(now, from, letter, &mut self.post))
            }
            Letter::ToJournal(name, letter) => {
                let mut journals = self.outflows.iter_mut().map(|outflow| &mut outflow.journal);
                let journal = journals.find(|journal| journal.channel.name == name);
                let store = self.keeping.store();
                journal.map_or(Ok(()), |it| it.handle(from, letter, store, &mut self.post))
            }
            _ => Ok(()),
        }
    }
}
