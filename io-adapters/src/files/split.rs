//! Splits a row of a table into cells.
//!
//! The `csv` crate would let one stray quote swallow the rest of a file. Here it costs one row.

use std::ops::Range;

/// The separator that stands for any run of spaces.
pub(super) const SPACES: u8 = b' ';

/// Strips the padding that exports leave around a cell.
#[inline(always)]
pub(super) fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => cell,
        _ => trim_any(cell),
    }
}

/// Out of line, so that [`trim`] is small enough to be inlined.
#[inline(never)]
fn trim_any(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}')
}

/// Splits the line of `text` at `from`, eight bytes at a time, and returns where it ends. Gives up at
/// a quote and near the end of `text`.
#[inline(always)]
pub(super) fn plain(
    text: &[u8],
    from: usize,
    separator: u8,
    cells: &mut Vec<Range<usize>>,
) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    const LOW: u64 = ONES * 0x7f;
    // The top bit of each byte that differs from `byte`.
    let other_than = |word: u64, byte: u8| {
        let differences = word ^ (ONES * u64::from(byte));
        ((differences & LOW) + LOW) | differences
    };
    cells.clear();
    let mut start = from;
    for (index, bytes) in text[from..].as_chunks::<8>().0.iter().enumerate() {
        let word = u64::from_le_bytes(*bytes);
        let ordinary =
            other_than(word, separator) & other_than(word, b'\n') & other_than(word, b'"');
        let mut marks = !(ordinary | LOW);
        while marks != 0 {
            let within = marks.trailing_zeros() as usize / 8;
            let at = from + index * 8 + within;
            cells.push(start..at);
            match bytes[within & 7] {
                b'\n' => return Some(at),
                b'"' => return None,
                _ => start = at + 1,
            }
            marks &= marks - 1;
        }
    }
    None
}

/// How a row's quotes turned out.
#[derive(Debug, PartialEq)]
pub(super) enum Quotes {
    Closed,
    /// A cell may go on in the next line.
    Open,
    /// Text follows a closing quote.
    Stray,
}

/// Splits any row. The cells, trimmed outside their quotes and unquoted, are ranges of `text`.
pub(super) fn general(
    mut row: &str,
    separator: u8,
    text: &mut String,
    cells: &mut Vec<Range<usize>>,
) -> Quotes {
    let cell_end = |row: &str| row.bytes().position(|b| b == separator).unwrap_or(row.len());
    text.clear();
    cells.clear();
    if separator == SPACES {
        row = row.trim_end();
    }
    loop {
        let start = text.len();
        row = row.trim_start_matches(' ');
        // `="007"` is how exports keep a spreadsheet from reading a number.
        if let Some(quoted) = row.strip_prefix('"').or_else(|| row.strip_prefix("=\"")) {
            let Some(rest) = unquote(quoted, text) else { return Quotes::Open };
            let end = cell_end(rest);
            if !trim(&rest[..end]).is_empty() {
                return Quotes::Stray;
            }
            row = &rest[end..];
        } else {
            let end = cell_end(row);
            text.push_str(trim(&row[..end]));
            row = &row[end..];
        }
        let cell = &text[start..];
        let is_formula = cell.len() >= 3 && cell.starts_with("=\"") && cell.ends_with('"');
        cells.push(if is_formula { start + 2..text.len() - 1 } else { start..text.len() });
        match row.get(1..) {
            Some(rest) => row = rest,
            None => return Quotes::Closed,
        }
    }
}

/// Appends the text up to the closing quote, and returns what follows that.
fn unquote<'a>(mut quoted: &'a str, text: &mut String) -> Option<&'a str> {
    loop {
        let quote = memchr::memchr(b'"', quoted.as_bytes())?;
        text.push_str(&quoted[..quote]);
        match quoted[quote + 1..].strip_prefix('"') {
            Some(rest) => quoted = rest,
            None => return Some(&quoted[quote + 1..]),
        }
        text.push('"');
    }
}

/// The cells of one line, or none if its quotes do not pair up.
pub(super) fn owned(line: &str, separator: u8) -> Vec<String> {
    let (mut text, mut cells) = (String::new(), Vec::new());
    match general(line, separator, &mut text, &mut cells) {
        Quotes::Closed => cells.into_iter().map(|cell| trim(&text[cell]).to_owned()).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_padding_come_off() {
        let line = r#" a , "b,""c""" ,="007","=""008""",5" pipe,"#;
        assert_eq!(owned(line, b','), ["a", "b,\"c\"", "007", "008", "5\" pipe", ""]);
        assert_eq!(owned("  1   \"a b\"  2 ", SPACES), ["1", "a b", "2"]);
    }

    #[test]
    fn the_fast_split_agrees_with_the_standard_library() {
        let seed = 7;
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..2000 {
            let letters = ['a', ',', '-', ' ', 'é', '¬', '¢', '\u{b}', '\u{8a}'];
            let line: String = (0..rng.usize(..40)).filter_map(|_| rng.choice(letters)).collect();
            let mut cells = Vec::new();
            let text = format!("a,\n{line}\n\"padding\"");
            let end = plain(text.as_bytes(), 3, b',', &mut cells);
            assert_eq!(end, Some(3 + line.len()), "seed {seed}");
            let cells: Vec<_> = cells.into_iter().map(|cell| &text[cell]).collect();
            assert_eq!(cells, line.split(',').collect::<Vec<_>>(), "seed {seed}");
        }
    }
}
