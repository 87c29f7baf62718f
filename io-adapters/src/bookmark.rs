//! Where a durable source stands in a file.
//!
//! To go on, the file is read again up to there with nothing emitted. That restores all that a
//! parser had learnt, works through compression, and shows whether what was read has changed.

use std::fmt::Display;

use rhea_core::durable::manifest::checksum;
use rhea_core::state::State;
use rhea_core::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    rows: u64,
    digest: [u8; 8],
}

#[derive(Default)]
pub(crate) struct Bookmark {
    reached: Mark,
    /// Where the former run left off, until this one gets there.
    goal: Option<Mark>,
}

impl Bookmark {
    /// Notes a row or message that was read.
    pub fn pass(&mut self, row: &[u8]) {
        let Mark { rows, digest } = self.reached;
        self.reached = Mark { rows: rows + 1, digest: checksum(&digest, row) };
    }

    /// How many rows are still to be passed over. Fails if those were not what the former run read.
    pub fn behind(&mut self, file: impl Display) -> Result<u64> {
        self.goal.take_if(|goal| *goal == self.reached);
        match self.goal {
            None => Ok(0),
            Some(goal) if goal.rows > self.reached.rows => Ok(goal.rows - self.reached.rows),
            Some(_) => Err(self.changed(file)),
        }
    }

    /// The error for a file that ends, or differs, ahead of the saved position.
    pub fn changed(&self, file: impl Display) -> Error {
        let rows = self.goal.unwrap_or_default().rows;
        Error::new(format!("{file} has changed since its first {rows} rows were read")).help(
            "put the former file back (it may have grown), or read this one from its start with \
             `--discard-state all`",
        )
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        let mut position = self.goal.unwrap_or(self.reached);
        state.value("position", &mut position)?;
        if state.is_restoring() {
            self.goal = Some(position);
        }
        Ok(())
    }
}
