//! Sorts a file's rows into items and rejects, a batch at a time.

use rhea_core::Result;

use super::fault::Fault;
use super::input::Input;
use super::rows::Rows;
use crate::bookmark::Bookmark;

/// The text that one batch is made from, at most, unless a single row is longer.
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Rejected {
    pub(super) line: u64,
    pub(super) cause: String,
}

pub(super) struct Batch<T> {
    pub(super) items: Vec<T>,
    pub(super) rejects: Vec<Rejected>,
    /// Where there is one, it passes each row that is read.
    pub(super) bookmark: Option<Bookmark>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { items: Vec::new(), rejects: Vec::new(), bookmark: None }
    }
}

pub(super) trait Parser<T>: Send {
    /// Adds up to `rows` rows to `batch`, waiting for a pipe only until the first. Returns false
    /// at the end. After an error, `batch` holds the rows ahead of it.
    fn read(&mut self, rows: usize, batch: &mut Batch<T>) -> Result<bool>;
}

/// A parser whose `parse` pushes an item for each of `rows`. To return the item would cost a copy.
pub(super) fn parser<R: Rows, T>(
    input: &Input,
    rows: R,
    parse: impl FnMut(&R, &mut Vec<T>) -> Result<(), Fault> + Send + 'static,
) -> Box<dyn Parser<T>> {
    let (input, is_pipe) = (input.clone(), input.is_pipe());
    Box::new(Parsing {
        input,
        is_pipe,
        rows,
        parse,
        has_item: false,
        rejected: 0,
        examples: Vec::new(),
    })
}

struct Parsing<R, F> {
    input: Input,
    is_pipe: bool,
    rows: R,
    parse: F,
    has_item: bool,
    rejected: u64,
    /// The first and the latest reject, while there is no item.
    examples: Vec<String>,
}

impl<R: Rows, T, F: FnMut(&R, &mut Vec<T>) -> Result<(), Fault> + Send> Parser<T>
    for Parsing<R, F>
{
    fn read(&mut self, rows: usize, batch: &mut Batch<T>) -> Result<bool> {
        let mut bytes = 0;
        for _ in 0..rows {
            match self.rows.advance() {
                Ok(true) => match (self.parse)(&self.rows, &mut batch.items) {
                    Ok(()) => self.has_item = true,
                    Err(Fault::Row(cause)) => self.refuse(self.rows.diagnose(cause), batch)?,
                    Err(fatal) => self.refuse(fatal, batch)?,
                },
                Ok(false) if self.has_item => return Ok(false),
                Ok(false) => return Err(self.input.error(None, self.no_readable_row())),
                Err(fault) => self.refuse(fault, batch)?,
            }
            if let Some(bookmark) = &mut batch.bookmark {
                bookmark.pass(self.rows.raw().as_bytes());
            }
            bytes += self.rows.size();
            if bytes >= BATCH_BYTES || (self.is_pipe && !self.rows.is_ready()) {
                break;
            }
        }
        Ok(true)
    }
}

impl<R: Rows, F> Parsing<R, F> {
    /// Rejects the current row, or fails if the fault is the whole file's.
    #[cold]
    fn refuse<T>(&mut self, fault: Fault, batch: &mut Batch<T>) -> Result<()> {
        let line = self.rows.line();
        let Fault::Row(cause) = fault else { return Err(self.input.error(Some(line), fault)) };
        self.rejected += 1;
        if !self.has_item {
            self.examples.truncate(1);
            self.examples.push(format!("\n  line {line}: {cause}"));
        }
        batch.rejects.push(Rejected { line, cause });
        Ok(())
    }

    fn no_readable_row(&self) -> Fault {
        match self.rejected {
            0 => Fault::fatal("it has no rows", "check the export or the program that writes it"),
            count => Fault::fatal(
                format!("no row is readable ({count} rejected){}", self.examples.concat()),
                "check that the columns and formats that you named are the file's",
            ),
        }
    }
}
