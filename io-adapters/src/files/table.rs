//! Reads the rows of a table.

use std::ops::Range;

use super::fault::Fault;
use super::header::Header;
use super::input::Input;
use super::lines::{Lines, Peek};
use super::rows::{Rows, has_row};
use super::split::{self, Quotes, SPACES};

/// The most lines that one row's quoted cells may span.
const MAX_ROW_LINES: u64 = 1000;

pub(super) struct Table {
    lines: Lines,
    header: Header,
    wanted: Vec<String>,
    line: u64,
    /// Ranges of `unquoted` if `is_unquoted`, else of the lines' own text.
    cells: Vec<Range<usize>>,
    unquoted: String,
    is_unquoted: bool,
}

impl Table {
    /// Opens a table whose header should hold the names `wanted`.
    pub(super) fn open(input: &Input, wanted: &[&str]) -> Result<Self, Fault> {
        let mut lines = Lines::open(input)?;
        let header = Header::find(&mut lines, wanted)?;
        Ok(Self::over(lines, header, wanted.iter().map(|&name| name.into()).collect()))
    }

    fn over(lines: Lines, header: Header, wanted: Vec<String>) -> Self {
        let (line, unquoted) = (header.line, String::new());
        Self { lines, header, wanted, line, cells: Vec::new(), unquoted, is_unquoted: false }
    }

    pub(super) fn header(&self) -> &Header {
        &self.header
    }

    /// Takes the next row if it has no quote, no surplus cell, and text at its very start.
    #[inline(always)]
    fn take_ordinary_row(&mut self) -> bool {
        let (text, start) = self.lines.text();
        let (text, separator) = (text.as_bytes(), self.header.separator);
        if separator != SPACES
            && text.get(start).is_some_and(|&first| first.is_ascii_graphic() && first != separator)
            && let Some(end) = split::plain(text, start, separator, &mut self.cells)
            && self.cells.len() <= self.header.names.len()
        {
            (self.line, self.is_unquoted) = (self.lines.next_line(), false);
            self.lines.take(end - start, 1);
            return true;
        }
        false
    }

    #[inline(never)]
    fn take_any_row(&mut self) -> Result<bool, Fault> {
        while self.split_row()? {
            // An unquoted separator inside a cell shifts every cell after it.
            if !self.is_empty_from(self.header.names.len()) {
                let (cells, names) = (self.cells.len(), self.header.names.len());
                return Err(self.diagnose(format!(
                    "it has {cells} cells and the header has {names}; \
                     a cell that holds the separator needs quotes"
                )));
            }
            if !self.is_empty_from(0) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn split_row(&mut self) -> Result<bool, Fault> {
        self.line = self.lines.next_line();
        let (text, start) = self.lines.text();
        let separator = self.header.separator;
        if separator != SPACES
            && let Some(end) = split::plain(text.as_bytes(), start, separator, &mut self.cells)
        {
            self.is_unquoted = false;
            self.lines.take(end - start, 1);
            return Ok(true);
        }
        self.split_any_row()
    }

    fn split_any_row(&mut self) -> Result<bool, Fault> {
        self.is_unquoted = true;
        let first_end = match self.lines.peek(0)? {
            Peek::Line(end) => end,
            Peek::TooFar => return Err(self.lines.skip_long_line()),
            Peek::End => return Ok(false),
        };
        let (mut end, mut spanned) = (first_end, 1);
        'row: loop {
            let row = &self.lines.unread()[..end];
            match split::general(row, self.header.separator, &mut self.unquoted, &mut self.cells) {
                Quotes::Closed => {
                    self.lines.take(end, spanned);
                    return Ok(true);
                }
                Quotes::Stray => break,
                // Only a line with a quote in it can close the cell.
                Quotes::Open => loop {
                    let start = end + 1;
                    match self.lines.peek(start)? {
                        Peek::Line(next) if spanned < MAX_ROW_LINES => end = next,
                        _ => break 'row,
                    }
                    spanned += 1;
                    if self.lines.unread()[start..end].contains('"') {
                        break;
                    }
                },
            }
        }
        self.lines.take(first_end, 1);
        Err(Fault::Row("its quotes do not pair up".into()))
    }

    #[inline]
    fn is_empty_from(&self, column: usize) -> bool {
        (column..self.cells.len()).all(|column| self.cell(column).is_empty())
    }
}

impl Rows for Table {
    #[inline(always)]
    fn advance(&mut self) -> Result<bool, Fault> {
        if self.take_ordinary_row() { Ok(true) } else { self.take_any_row() }
    }

    #[inline(always)]
    fn cell(&self, column: usize) -> &str {
        match self.cells.get(column) {
            None => "",
            Some(cell) if self.is_unquoted => &self.unquoted[cell.clone()],
            Some(cell) => split::trim(&self.lines.text().0[cell.clone()]),
        }
    }

    #[inline(always)]
    fn trimmed(&self, column: usize) -> &str {
        let text = if self.is_unquoted { self.unquoted.as_str() } else { self.lines.text().0 };
        self.cells.get(column).map_or("", |cell| split::trim(&text[cell.clone()]))
    }

    fn width(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    fn size(&self) -> usize {
        self.lines.taken_len()
    }

    fn line(&self) -> u64 {
        self.line
    }

    #[inline]
    fn raw(&self) -> &str {
        self.lines.taken()
    }

    fn separator(&self) -> u8 {
        self.header.separator
    }

    #[cold]
    fn diagnose(&self, cause: String) -> Fault {
        let cells = (0..self.width()).map(|column| self.cell(column));
        self.header.met_again(cells, &self.wanted).unwrap_or(Fault::Row(cause))
    }

    fn is_ready(&self) -> bool {
        has_row(self.lines.unread(), self.header.separator)
    }

    fn replay(&self) -> Result<Self, Fault> {
        let mut lines = self.lines.replay()?;
        while !self.lines.is_pipe()
            && lines.next_line() <= self.header.line
            && let Peek::Line(end) = lines.peek(0)?
        {
            lines.take(end, 1);
        }
        Ok(Self::over(lines, self.header.clone(), self.wanted.clone()))
    }
}
