//! A bounded window of lines over an input.

use std::io::Cursor;

use super::MAX_LINE;
use super::decode::Decoded;
use super::fault::Fault;
use super::input::Input;

/// What lies at some offset into the unread text.
pub(super) enum Peek {
    /// A line, whose `\n` is at this offset.
    Line(usize),
    /// A line that ends more than [`MAX_LINE`] bytes into the unread text.
    TooFar,
    End,
}

pub(super) struct Lines {
    input: Input,
    decoded: Decoded,
    text: String,
    /// Where the unread text starts.
    at: usize,
    /// Where the text last taken starts. It stays readable until the next peek.
    taken_at: usize,
    ended: bool,
    lines_taken: u64,
    warn_of_encoding: bool,
}

impl Lines {
    pub(super) fn open(input: &Input) -> Result<Self, Fault> {
        Ok(Self { warn_of_encoding: true, ..Self::over(input, input.open(true)?) })
    }

    fn over(input: &Input, decoded: Decoded) -> Self {
        Self {
            input: input.clone(),
            decoded,
            text: String::new(),
            at: 0,
            taken_at: 0,
            ended: false,
            lines_taken: 0,
            warn_of_encoding: false,
        }
    }

    /// A second reader, for looking ahead: over all of a file, or what has arrived of a pipe.
    pub(super) fn replay(&self) -> Result<Self, Fault> {
        if !self.input.is_pipe() {
            return Ok(Self::over(&self.input, self.input.open(false)?));
        }
        let whole_lines = self.text.rfind('\n').map_or("", |end| &self.text[..=end]);
        let arrived = Cursor::new(whole_lines.to_owned());
        Ok(Self::over(&self.input, Decoded::new(Box::new(arrived), None)))
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.input.is_pipe()
    }

    /// The number of the next line, from 1.
    pub(super) fn next_line(&self) -> u64 {
        self.lines_taken + 1
    }

    #[inline]
    pub(super) fn unread(&self) -> &str {
        &self.text[self.at..]
    }

    /// All the text that is held, and where the unread part of it starts.
    #[inline]
    pub(super) fn text(&self) -> (&str, usize) {
        (&self.text, self.at)
    }

    /// The text last taken, with its line end.
    #[inline]
    pub(super) fn taken(&self) -> &str {
        &self.text[self.taken_at..self.at]
    }

    #[inline]
    pub(super) fn taken_len(&self) -> usize {
        self.at - self.taken_at
    }

    /// Takes `lines` lines, the last of which ends at offset `end`.
    #[inline]
    pub(super) fn take(&mut self, end: usize, lines: u64) {
        self.taken_at = self.at;
        self.at += end + 1;
        self.lines_taken += lines;
    }

    /// Whether a peek at `offset` would return without a read.
    pub(super) fn has_line_at(&self, offset: usize) -> bool {
        self.ended || memchr::memchr(b'\n', &self.unread().as_bytes()[offset..]).is_some()
    }

    /// Finds the line that starts at `offset` into the unread text, reading as needed.
    pub(super) fn peek(&mut self, offset: usize) -> Result<Peek, Fault> {
        let mut searched = offset;
        loop {
            let unread = self.unread().as_bytes();
            match memchr::memchr(b'\n', &unread[searched..]) {
                Some(found) if searched + found > MAX_LINE => return Ok(Peek::TooFar),
                Some(found) => return Ok(Peek::Line(searched + found)),
                None if unread.len() > MAX_LINE => return Ok(Peek::TooFar),
                None if self.ended => return Ok(Peek::End),
                None => searched = unread.len(),
            }
            self.fill()?;
        }
    }

    /// Passes over a line that is too long without holding it, and says so.
    pub(super) fn skip_long_line(&mut self) -> Fault {
        loop {
            if let Some(end) = memchr::memchr(b'\n', self.unread().as_bytes()) {
                self.take(end, 1);
                self.taken_at = self.at;
                return Fault::Row(format!("the line is longer than {} MiB", MAX_LINE >> 20));
            }
            // One character stays, so that the end of the input still ends this line.
            self.text.clear();
            self.text.push(' ');
            self.at = 0;
            if let Err(fault) = self.fill() {
                return fault;
            }
        }
    }

    fn fill(&mut self) -> Result<(), Fault> {
        self.text.drain(..self.at);
        (self.at, self.taken_at) = (0, 0);
        self.ended = !self.decoded.append_to(&mut self.text)?;
        if self.ended && !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        if self.warn_of_encoding && self.decoded.met_windows_1252() {
            self.warn_of_encoding = false;
            tracing::warn!(
                "{} is not UTF-8, so it is read as Windows-1252\n\
                 help: if its text comes out wrong, name its encoding with --encoding",
                self.input
            );
        }
        Ok(())
    }
}
