//! Reads the times of a column, however they are spelt.

mod epoch;
mod format;
mod spelling;
mod zone;

use std::ops::ControlFlow;

pub use self::format::TimeFormat;
pub use self::zone::TimeZone;

use self::epoch::{DAY, Number, SECOND};
use self::spelling::{Clock, ORDERS, Spelling};
use self::zone::LocalTimes;
use super::fault::{Fault, quoted};
use super::number::plain_alone;
use super::options::Reader;
use super::rows::Rows;
use super::split::trim;

/// A time as a cell states it.
struct Stated {
    /// Since 1970 on the cell's own clock. `None` if that does not fit.
    nanos: Option<i64>,
    /// That clock's seconds ahead of UTC.
    offset: Option<i64>,
}

impl Stated {
    fn instant(nanos: Option<i64>) -> Self {
        Self { nanos, offset: Some(0) }
    }

    #[inline]
    fn on(days: i64, clock: Clock) -> Self {
        let nanos = (days * DAY + clock.seconds).checked_mul(SECOND);
        Self { nanos: nanos.and_then(|it| it.checked_add(clock.nanos)), offset: clock.offset }
    }
}

/// Where a row keeps its time.
#[derive(Clone, Copy)]
pub(super) struct TimeColumns {
    pub(super) first: usize,
    pub(super) second: Option<usize>,
}

impl TimeColumns {
    #[inline]
    fn text<'a>(self, row: &'a impl Rows, joined: &'a mut String) -> &'a str {
        let first = row.trimmed(self.first);
        let Some(second) = self.second else { return first };
        joined.clear();
        joined.extend([first, " ", row.trimmed(second)]);
        joined
    }
}

pub(super) struct Times {
    columns: TimeColumns,
    joined: String,
    format: Option<TimeFormat>,
    guess: Guess,
    local: LocalTimes,
}

impl Times {
    pub(super) fn new(columns: TimeColumns, reader: &Reader) -> Self {
        let (format, local) = (reader.time_format.clone(), LocalTimes::new(&reader.time_zone));
        Self { columns, joined: String::new(), format, guess: Guess::default(), local }
    }

    /// The current row's time, in nanoseconds since 1970. `key` names the clock that made it.
    #[inline]
    pub(super) fn read(&mut self, rows: &impl Rows, key: &str) -> Result<i64, Fault> {
        let text = self.columns.text(rows, &mut self.joined);
        let refuse = |why: &str| Fault::Row(format!("{} is no time: {why}", quoted(text)));
        if text.is_empty() || self.columns.second.is_some() && trim(text).len() < text.len() {
            return Err(Fault::Row("it is empty".into()));
        }
        let stated = match &self.format {
            Some(format) => format.read(text).map_err(|why| refuse(&why))?,
            None => self.guess.read(text, rows, self.columns)?.ok_or_else(|| {
                refuse(if text.contains(':') && spelling::clock(text.as_bytes()).is_some() {
                    "it has no date; give --time twice, the column of the date first"
                } else {
                    "if it is one, give its format with --time-format"
                })
            })?,
        };
        let out_of_range = || refuse("it is outside the years 1678 to 2261");
        let nanos = stated.nanos.ok_or_else(out_of_range)?;
        let offset = stated.offset.or_else(|| self.local.offset(nanos, key)).ok_or_else(|| {
            refuse("this zone's clocks skipped it; if the logger's did not, give --time-zone as an offset")
        })?;
        nanos.checked_sub(offset * SECOND).ok_or_else(out_of_range)
    }
}

/// What a column's numbers are.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Epoch,
    /// Such as `20240301` or `202403011000`.
    Dates,
}

/// What has been learnt of a column that has no stated format.
#[derive(Default)]
struct Guess {
    /// The last date of ten characters, as days. Most rows share it with the row before.
    last_date: Option<([u8; 10], i64)>,
    numbers: Option<Numbers>,
    /// Which of [`ORDERS`] the file allows.
    orders: Option<[bool; 3]>,
}

impl Guess {
    #[inline]
    fn read(
        &mut self,
        text: &str,
        rows: &impl Rows,
        columns: TimeColumns,
    ) -> Result<Option<Stated>, Fault> {
        if let Some((last, days)) = &self.last_date
            && let Some((date, rest @ ([] | [b'T' | b' ', ..]))) =
                text.as_bytes().split_first_chunk()
            && date == last
        {
            return Ok(spelling::clock(rest).map(|clock| Stated::on(*days, clock)));
        }
        if let Some(number) = Number::parse(text) {
            let numbers = match self.numbers {
                Some(numbers) => numbers,
                None => *self.numbers.insert(decide_numbers(text, rows, columns)?),
            };
            if numbers == Numbers::Epoch {
                return Ok(Some(Stated::instant(number.epoch_by_size())));
            }
        }
        self.read_spelling(text, rows, columns)
    }

    fn read_spelling(
        &mut self,
        text: &str,
        rows: &impl Rows,
        columns: TimeColumns,
    ) -> Result<Option<Stated>, Fault> {
        let Some(spelling) = Spelling::parse(text) else {
            // A spreadsheet may have put separators between an epoch number's thousands.
            let is_epoch = columns.second.is_none() && self.numbers != Some(Numbers::Dates);
            let number = plain_alone(text).and_then(|it| Number::parse(&it)).filter(|_| is_epoch);
            let number = number.filter(|number| !number.may_be_serial());
            return Ok(number.map(|number| Stated::instant(number.epoch_by_size())));
        };
        let allowed = match self.orders {
            Some(orders) => orders,
            None if spelling.needs_order() => *self.orders.insert(decide_orders(rows, columns)?),
            None => [true; 3],
        };
        let readings =
            (0..3).filter(|&i| allowed[i]).filter_map(|i| Some((ORDERS[i], spelling.days[i]?)));
        let Some((_, days)) = readings.clone().next() else { return Ok(None) };
        if readings.clone().any(|(_, other)| other != days) {
            let flags: Vec<_> = readings
                .map(|(order, _)| format!("--time-format '{}'", spelling::format_of(text, order)))
                .collect();
            return Err(Fault::fatal(
                format!(
                    "{} is ambiguous: no other row settles the order of day, month and year",
                    quoted(text)
                ),
                format!("give {}", flags.join(" or ")),
            ));
        }
        if let Some((date, [] | [b'T' | b' ', ..])) = text.as_bytes().split_first_chunk::<10>()
            && date.iter().all(|b| matches!(b, b'-'..=b'9'))
            && !date.iter().all(u8::is_ascii_digit)
        {
            self.last_date = Some((*date, days));
        }
        Ok(Some(Stated::on(days, spelling.clock)))
    }
}

/// Reads on until the dates rule out all orders but one, or the file ends.
#[cold]
fn decide_orders(rows: &impl Rows, columns: TimeColumns) -> Result<[bool; 3], Fault> {
    /// More than a mistyped date or two would give.
    const ENOUGH_MISFITS: u64 = 50;
    let allowed = |misfits: [u64; 3]| {
        let fewest = misfits.into_iter().min().unwrap_or_default();
        misfits.map(|count| count <= fewest * 4)
    };
    let (mut misfits, mut joined) = ([0; 3], String::new());
    rows.survey(|row| {
        if let Some(spelling) = Spelling::parse(columns.text(row, &mut joined)) {
            (0..3).for_each(|i| misfits[i] += u64::from(spelling.days[i].is_none()));
        }
        let ruled_out = (0..3).filter(|&i| misfits[i] >= ENOUGH_MISFITS && !allowed(misfits)[i]);
        if ruled_out.count() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(allowed(misfits))
}

/// Tells epoch numbers from dates that are written as numbers.
#[cold]
fn decide_numbers(text: &str, rows: &impl Rows, columns: TimeColumns) -> Result<Numbers, Fault> {
    const ENOUGH_ROWS: usize = 1000;
    let is_date = |text: &str| {
        let is_recent = text.starts_with("199") || text.starts_with("20");
        is_recent && matches!(text.len(), 8 | 12 | 14) && Spelling::parse(text).is_some()
    };
    if !is_date(text) && !Number::parse(text).is_some_and(Number::may_be_serial) {
        return Ok(Numbers::Epoch);
    }
    let (mut seen, mut dates, mut serials, mut has_long_fraction) = (0, 0, 0, false);
    let mut joined = String::new();
    rows.survey(|row| {
        let text = columns.text(row, &mut joined);
        if let Some(number) = Number::parse(text) {
            seen += 1;
            dates += usize::from(is_date(text));
            serials += usize::from(number.may_be_serial());
            has_long_fraction |= number.has_long_fraction();
        }
        if seen < ENOUGH_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    if serials == seen {
        let cause = format!("{} may be a spreadsheet's count of days, or seconds", quoted(text));
        let help = "give --time-format excel or --time-format s";
        if has_long_fraction {
            return Err(Fault::fatal(cause, help));
        }
        tracing::warn!("{cause}; it is read as seconds\nhelp: {help}");
    }
    Ok(if dates * 10 > seen * 9 { Numbers::Dates } else { Numbers::Epoch })
}
