//! What tables and JSON Lines have in common.

use std::ops::ControlFlow;

use super::fault::Fault;
use super::split::trim;

/// A cursor over rows of text cells.
pub(super) trait Rows: Sized + Send + 'static {
    /// Moves to the next row that is not empty. Returns false at the end.
    fn advance(&mut self) -> Result<bool, Fault>;

    /// A cell of the current row; empty where the row is too short.
    fn cell(&self, column: usize) -> &str;

    /// The same without padding, even if that is inside its quotes.
    #[inline]
    fn trimmed(&self, column: usize) -> &str {
        trim(self.cell(column))
    }

    /// How many cells the current row has.
    fn width(&self) -> usize;

    /// The line on which the current row starts, from 1.
    fn line(&self) -> u64;

    /// The current row as it stands in the file.
    fn raw(&self) -> &str {
        ""
    }

    /// The current row's length in bytes.
    fn size(&self) -> usize {
        self.raw().len()
    }

    /// What stands between cells.
    fn separator(&self) -> u8;

    /// What is wrong with the current row, which gave no item for this `cause`.
    fn diagnose(&self, cause: String) -> Fault {
        Fault::Row(cause)
    }

    /// Whether the next row has arrived, so that `advance` will not wait for a pipe.
    fn is_ready(&self) -> bool;

    /// A second cursor, before the first row that can be read again.
    fn replay(&self) -> Result<Self, Fault>;

    /// Shows `visit` row after row until it has seen enough. This cursor does not move.
    fn survey(&self, mut visit: impl FnMut(&Self) -> ControlFlow<()>) -> Result<(), Fault> {
        let mut rows = self.replay()?;
        loop {
            match rows.advance() {
                Ok(true) if visit(&rows).is_continue() => {}
                Err(Fault::Row(_)) => {}
                // Damage further on is reported when reading gets there.
                _ => return Ok(()),
            }
        }
    }
}

/// Whether `text` has a whole line with more in it than padding and `separator`.
pub(super) fn has_row(text: &str, separator: u8) -> bool {
    let content = text.bytes().position(|b| b > b' ' && b != separator && b != b'"');
    content.is_some_and(|at| memchr::memchr(b'\n', &text.as_bytes()[at..]).is_some())
}
