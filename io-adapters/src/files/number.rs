//! Reads numbers with either decimal mark, and with thousands separators.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::str::FromStr;

use rhea_core::Error;

use super::fault::{Fault, quoted};
use super::rows::Rows;

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Decimal {
    fn of(mark: u8) -> Option<Self> {
        match mark {
            b'.' => Some(Self::Point),
            b',' => Some(Self::Comma),
            _ => None,
        }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("the decimal mark is `point` or `comma`".into()),
        }
    }
}

/// What one cell tells of the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shows {
    Nothing,
    Mark(Decimal),
    /// As in `1,234`, this mark is the decimal one or a thousands separator.
    Either(Decimal),
}

fn shows(cell: &str) -> Shows {
    let digits = cell.trim_start_matches(['-', '+', '−']).as_bytes();
    let mut marks = digits.iter().enumerate().filter_map(|(at, &b)| Some((at, Decimal::of(b)?)));
    let Some((at, last)) = marks.next_back() else { return Shows::Nothing };
    match (marks.next_back(), &digits[..at], &digits[at + 1..]) {
        (Some((_, before)), ..) if before == last => Shows::Mark(last.other()),
        (None, [b'1'..=b'9', whole @ ..], fraction @ [_, _, _])
            if whole.len() < 3 && whole.iter().chain(fraction).all(u8::is_ascii_digit) =>
        {
            Shows::Either(last)
        }
        _ => Shows::Mark(last),
    }
}

/// Writes `cell` as Rust reads numbers. Fails unless its separators stand between thousands.
fn rewrite(cell: &str, decimal: Decimal, plain: &mut String) -> Option<()> {
    let (decimal, thousands) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let is_separator =
        |c| c == thousands || matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’');
    let (whole, fraction) = cell.split_once(decimal).unzip();
    let mut groups = whole.unwrap_or(cell).split(is_separator).peekable();
    let first = groups.next()?;
    plain.clear();
    plain.extend(first.strip_prefix('−').map_or(["", first], |digits| ["-", digits]));
    let leading = plain.trim_start_matches(['-', '+']);
    if groups.peek().is_some() && (!(1..=3).contains(&leading.len()) || leading.starts_with('0')) {
        return None;
    }
    while let Some(group) = groups.next() {
        // India groups by two above the thousands.
        if group.len() != 3 && (group.len() != 2 || thousands != ',' || groups.peek().is_none()) {
            return None;
        }
        plain.push_str(group);
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Some(())
}

/// `cell` with the full-width digits and signs of East Asian keyboards as ASCII.
fn narrowed(cell: &str) -> Cow<'_, str> {
    let narrow = |c| match c {
        '！'..='～' => char::from((u32::from(c) - 0xFEE0) as u8),
        _ => c,
    };
    if cell.chars().all(|c| narrow(c) == c) {
        cell.into()
    } else {
        cell.chars().map(narrow).collect()
    }
}

/// `cell` as Rust reads numbers, if it needs no other cell to settle its decimal mark.
pub(super) fn plain_alone(cell: &str) -> Option<String> {
    let (cell, mut plain) = (narrowed(cell), String::new());
    let decimal = match shows(&cell) {
        Shows::Nothing => Decimal::Point,
        Shows::Mark(mark) => mark,
        Shows::Either(_) => return None,
    };
    rewrite(&cell, decimal, &mut plain).map(|()| plain)
}

/// A number such as `-21.5`. Its digits and its power of ten are exact as floats, so one division
/// rounds it rightly.
#[inline]
fn short(cell: &str) -> Option<f64> {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if !(1..=15).contains(&unsigned.len()) || unsigned == "." {
        return None;
    }
    let (mut digits, mut divisor, mut step) = (0i64, 1i64, 1);
    for byte in unsigned.bytes() {
        match byte {
            b'0'..=b'9' => {
                (digits, divisor) = (digits * 10 + i64::from(byte - b'0'), divisor * step)
            }
            b'.' if step == 1 => step = 10,
            _ => return None,
        }
    }
    let size = digits as f64 / divisor as f64;
    Some(if unsigned.len() < cell.len() { -size } else { size })
}

/// Reads the numbers of one column.
#[derive(Clone, Default)]
pub(super) struct Numbers {
    /// The mark that the user named. No cell may contradict it.
    named: Option<Decimal>,
    /// The mark for cells that could be read either way.
    known: Option<Decimal>,
    plain: String,
}

impl Numbers {
    pub(super) fn new(named: Option<Decimal>) -> Self {
        Self { named, known: named, plain: String::new() }
    }

    #[inline]
    pub(super) fn read(&mut self, rows: &impl Rows, column: usize) -> Result<f64, Fault> {
        let cell = rows.cell(column);
        let point_is_decimal = match self.known {
            Some(known) => known == Decimal::Point,
            None => !matches!(cell.as_bytes(), [.., b'.', _, _, _]),
        };
        if point_is_decimal
            && let Some(number) = short(cell).or_else(|| fast_float2::parse(cell).ok())
        {
            return Ok(number);
        }
        fast_float2::parse(self.plain(rows, column)?).map_err(|_| not_a_number(cell))
    }

    /// The cell with a decimal point and no thousands separators. It may still be no number.
    pub(super) fn plain(&mut self, rows: &impl Rows, column: usize) -> Result<&str, Fault> {
        let cell = &*narrowed(rows.trimmed(column));
        let decimal = match (self.named, shows(cell), self.known) {
            (Some(mark), ..) | (_, Shows::Mark(mark), _) | (_, Shows::Either(_), Some(mark)) => {
                mark
            }
            (_, Shows::Nothing, _) => Decimal::Point,
            (_, Shows::Either(mark), None) => *self.known.insert(decide(rows, column, mark)?),
        };
        rewrite(cell, decimal, &mut self.plain).ok_or_else(|| not_a_number(cell))?;
        Ok(&self.plain)
    }
}

pub(super) fn not_a_number(cell: &str) -> Fault {
    Fault::Row(match cell {
        "" => "it is empty".into(),
        _ => format!("{} is not a finite number", quoted(cell)),
    })
}

/// Votes for each decimal mark.
#[derive(Default)]
struct Votes {
    point: u64,
    comma: u64,
}

impl Votes {
    /// A stray cell is outvoted; a real mixture has no winner.
    fn winner(&self) -> Option<Decimal> {
        match (self.point, self.comma) {
            (point, comma) if point > 4 * comma => Some(Decimal::Point),
            (point, comma) if comma > 4 * point => Some(Decimal::Comma),
            _ => None,
        }
    }
}

/// Decides the decimal mark from the rest of the file, for a cell such as `1,234` that has `mark`.
#[cold]
fn decide(rows: &impl Rows, column: usize, mark: Decimal) -> Result<Decimal, Fault> {
    const ENOUGH_VOTES: u64 = 100;
    if (rows.separator(), mark) == (b',', Decimal::Point) {
        return Ok(mark);
    }
    let (mut own, mut others, mut plain) = (Votes::default(), Votes::default(), String::new());
    let mut has_whole_numbers = false;
    rows.survey(|row| {
        for at in 0..row.width() {
            let cell = row.trimmed(at);
            match shows(cell) {
                Shows::Nothing if at == column => has_whole_numbers |= cell.parse::<i64>().is_ok(),
                Shows::Mark(shown)
                    if rewrite(cell, shown, &mut plain).is_some()
                        && plain.parse::<f64>().is_ok() =>
                {
                    let votes = if at == column { &mut own } else { &mut others };
                    *(if shown == Decimal::Point { &mut votes.point } else { &mut votes.comma }) +=
                        1;
                }
                _ => {}
            }
        }
        if own.point + own.comma < ENOUGH_VOTES {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    let cell = quoted(rows.cell(column));
    let help = "name the decimal mark: --decimal point, or --decimal comma";
    match (own.winner(), own.point + own.comma, others.winner()) {
        (Some(shown), ..) | (None, 0, Some(shown)) => Ok(shown),
        // Thousands would hardly all have one separator: these are three decimals throughout.
        (None, 0, None) if !has_whole_numbers && rows.separator() != b',' => {
            tracing::warn!("{cell} and its like are read as having three decimals\nhelp: {help}");
            Ok(mark)
        }
        _ => Err(Fault::fatal(
            format!("{cell} may have three decimals or a thousands separator"),
            help,
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_numbers_agree_with_the_standard_library() {
        let seed = 7;
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..20_000 {
            let letters = "00112233445566778899.-".as_bytes();
            let cell: String = (0..rng.usize(..16))
                .map(|_| char::from(letters[rng.usize(..letters.len())]))
                .collect();
            let expected = cell.parse::<f64>().ok();
            assert_eq!(
                short(&cell).map(f64::to_bits),
                expected.map(f64::to_bits),
                "{cell}, seed {seed}"
            );
        }
    }
}
