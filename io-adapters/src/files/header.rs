//! Finds a table's separator and its header line.

use std::cmp::Reverse;

use super::MAX_LINE;
use super::fault::{Fault, quoted};
use super::lines::{Lines, Peek};
use super::names;
use super::split::{self, SPACES};

/// How far down the header may be.
const SEARCHED_LINES: usize = 200;
/// Commas come late, because names and numbers hold them too.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', SPACES];

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) separator: u8,
    pub(super) names: Vec<String>,
    /// The header's own line, from 1.
    pub(super) line: u64,
}

impl Header {
    /// Takes the lines up to the header: the first that holds all of `wanted`, or else the one
    /// that holds most of them and looks most like the top of a table.
    pub(super) fn find(lines: &mut Lines, wanted: &[&str]) -> Result<Self, Fault> {
        let (mut ends, mut offset) = (Vec::new(), 0);
        let mut candidates: Vec<Self> = Vec::new();
        let mut found = None;
        let is_pipe = lines.is_pipe();
        while found.is_none() && ends.len() < SEARCHED_LINES {
            // A pipe may be slow, so two lines that could be a table must do.
            if is_pipe && ends.len() >= 2 && !lines.has_line_at(offset) {
                break;
            }
            let end = match lines.peek(offset)? {
                Peek::Line(end) => end,
                Peek::TooFar if ends.is_empty() => {
                    let cause = format!("its first line is longer than {} MiB", MAX_LINE >> 20);
                    return Err(Fault::fatal(cause, "check that the file is a table"));
                }
                Peek::TooFar | Peek::End => break,
            };
            ends.push(end);
            for separator in SEPARATORS {
                let names = split::owned(&lines.unread()[offset..end], separator);
                let header = Self { separator, names, line: ends.len() as u64 };
                // A title can name the columns too, but with spaces between them.
                let is_sure = separator != SPACES && header.names.len() > 1 && !wanted.is_empty();
                if is_sure && found.is_none() && header.holds(wanted) == wanted.len() {
                    found = Some(header);
                } else if header.names.iter().any(|name| !name.is_empty()) {
                    candidates.push(header);
                }
            }
            offset = end + 1;
        }
        let header =
            found.or_else(|| likeliest(&candidates, wanted)).ok_or_else(
                || match candidates[..] {
                    [] => Fault::fatal(
                        "it is empty",
                        "check the export or the program that writes it",
                    ),
                    _ => {
                        Fault::fatal("it has no header", "add a first line that names the columns")
                    }
                },
            )?;
        lines.take(ends[header.line as usize - 1], header.line);
        Ok(header)
    }

    fn has_words(&self) -> bool {
        self.names.iter().any(|name| name.contains(char::is_alphabetic))
    }

    fn holds(&self, wanted: &[&str]) -> usize {
        wanted.iter().filter(|it| self.names.iter().any(|name| names::alike(name, it))).count()
    }

    /// The position of the column `name`, if there is one.
    pub(super) fn position(&self, name: &str) -> Result<Option<usize>, Fault> {
        match names::positions(name, &self.names)[..] {
            [first, second, ..] => Err(Fault::fatal(
                format!("columns {} and {} are both named {}", first + 1, second + 1, quoted(name)),
                format!("rename one of them in line {}", self.line),
            )),
            ref positions => Ok(positions.first().copied()),
        }
    }

    /// The fault of a row of these `cells`, if they are a header too, as in files that were joined.
    pub(super) fn met_again<'a>(
        &self,
        cells: impl Iterator<Item = &'a str> + Clone,
        wanted: &[String],
    ) -> Option<Fault> {
        let is_there = |name: &String| cells.clone().any(|cell| names::alike(cell, name));
        if wanted.len() < 2 || !wanted.iter().all(is_there) {
            return None;
        }
        let again: Vec<_> = cells.map(String::from).collect();
        let stays =
            |name: &String| names::positions(name, &again) == names::positions(name, &self.names);
        Some(if wanted.iter().all(stays) {
            Fault::Row("it repeats the header".into())
        } else {
            Fault::fatal(
                format!(
                    "it is a header too, with the columns elsewhere than in line {}",
                    self.line
                ),
                "split the file at this line, or remove the lines above it if they are a title",
            )
        })
    }

    /// Says that the column `name` is not there.
    pub(super) fn lacks(&self, name: &str) -> Fault {
        let columns = names::list(&self.names);
        let cause = format!("it has no column {}; line {} has {columns}", quoted(name), self.line);
        let help = match names::nearest(name, &self.names) {
            Some(near) => format!("did you mean {}?", quoted(near)),
            None => "name one of those columns, or add a header line if there is none".into(),
        };
        Fault::fatal(cause, help)
    }
}

fn likeliest(candidates: &[Header], wanted: &[&str]) -> Option<Header> {
    let score = |header: &Header| {
        let width = header.names.len();
        let as_wide = |other: &&Header| {
            other.separator == header.separator
                && other.line >= header.line
                && other.names.len() == width
        };
        let named = header.names.iter().filter(|name| !name.is_empty()).count();
        let is_table = width > 1 && named > 1 && named * 2 > width;
        let rows = candidates.iter().filter(as_wide).count();
        let is_marked = is_table && header.separator != SPACES;
        // Only a table's own separator splits its header and its rows alike.
        (header.holds(wanted), is_marked && rows > 1, rows, is_table, Reverse(header.line))
    };
    candidates
        .iter()
        .filter(|header| header.has_words())
        .rev()
        .max_by_key(|header| score(header))
        .cloned()
}
