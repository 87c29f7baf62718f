//! The common spellings of a date with a time of day.

use super::epoch::{DAY, POWERS_OF_TEN, SECOND};

/// The order of a date's three numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    Day,
    Month,
    Year,
}

pub(super) const ORDERS: [Order; 3] = [Order::Day, Order::Month, Order::Year];

/// A date as days since 1970 under each of [`ORDERS`] that makes it a real one.
pub(super) type Days = [Option<i64>; 3];

/// A time of day, with its offset from UTC in seconds if it states one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Clock {
    pub(super) seconds: i64,
    pub(super) nanos: i64,
    pub(super) offset: Option<i64>,
}

pub(super) struct Spelling {
    pub(super) days: Days,
    pub(super) clock: Clock,
}

impl Spelling {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut text = Text(text.as_bytes());
        let days = text.date()?;
        Some(Self { days, clock: clock(text.0)? })
    }

    /// Whether the order of its numbers matters.
    pub(super) fn needs_order(&self) -> bool {
        self.days.iter().any(|days| *days != self.days[0])
    }
}

/// Reads all of what follows a date. Nothing is midnight.
#[inline(always)]
pub(super) fn clock(text: &[u8]) -> Option<Clock> {
    standard_clock(text).or_else(|| any_clock(text))
}

/// The time of day of RFC 3339, which most programs write, with or without its offset.
#[inline(always)]
fn standard_clock(text: &[u8]) -> Option<Clock> {
    let sixtieths =
        |units: i64, tens, ones| Some(units * 60 + pair(tens, ones).filter(|&n| n < 60)?);
    let minutes = |h1, h2, m1, m2| sixtieths(pair(h1, h2).filter(|&hours| hours < 24)?, m1, m2);
    let &[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = text else {
        return None;
    };
    let seconds = sixtieths(minutes(h1, h2, m1, m2)?, s1, s2)?;
    let (mut rest, mut nanos) = (Text(rest), 0);
    if let [b'.', fraction @ ..] = rest.0 {
        rest.0 = fraction;
        nanos = rest.nanos()?;
    }
    let offset = match *rest.0 {
        [] => None,
        [b'Z'] => Some(0),
        [b'+', h1, h2, b':', m1, m2] => Some(minutes(h1, h2, m1, m2)? * 60),
        [b'-', h1, h2, b':', m1, m2] => Some(minutes(h1, h2, m1, m2)? * -60),
        _ => return None,
    };
    Some(Clock { seconds, nanos, offset })
}

fn any_clock(text: &[u8]) -> Option<Clock> {
    let mut text = Text(text);
    text.skip(b"Tt ,_");
    if text.0.is_empty() { Some(Clock::default()) } else { text.clock() }
}

/// Reads an offset such as `+02:00`, `-0530` or `UTC+2`, in seconds.
pub(super) fn offset(text: &str) -> Option<i64> {
    let mut text = Text(text.as_bytes());
    text.offset()?.filter(|_| text.0.is_empty())
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}

pub(super) fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    let (year, month, day) = (year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    let date = jiff::civil::Date::new(year, month, day).ok()?;
    Some(date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs() / DAY)
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// One of a date's three parts.
#[derive(Clone, Copy)]
enum Part {
    Digits { value: i64, count: usize },
    MonthName(i64),
}

impl Part {
    fn day(self) -> Option<i64> {
        if let Self::Digits { value, count: ..=2 } = self { Some(value) } else { None }
    }

    fn month(self) -> Option<i64> {
        if let Self::MonthName(month) = self { Some(month) } else { self.day() }
    }

    fn year(self) -> Option<i64> {
        match self {
            Self::Digits { value, count: 4 } => Some(value),
            Self::Digits { value, count: 2 } => Some(value + if value < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }
}

/// The text that is left to read.
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    fn skip(&mut self, any_of: &[u8]) {
        while self.eat(any_of) {}
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.contains(byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found =
            self.0.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// Takes one of `names`, whole or cut to three letters or more, and returns its position.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let (word, rest) =
            self.0.split_at(self.0.iter().take_while(|b| b.is_ascii_alphabetic()).count());
        let starts = |name: &&str| {
            name.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let position = (word.len() >= 3).then(|| names.iter().position(starts))??;
        self.0 = rest;
        Some(position)
    }

    /// Takes from one to `most` digits, and returns their value and their count.
    #[inline(always)]
    fn digits(&mut self, most: usize) -> Option<(i64, usize)> {
        let (mut value, mut count) = (0, 0);
        while count < most
            && let [digit @ b'0'..=b'9', rest @ ..] = self.0
        {
            (value, count, self.0) = (value * 10 + i64::from(digit - b'0'), count + 1, rest);
        }
        (count > 0).then_some((value, count))
    }

    /// Takes up to nine digits of a second's fraction.
    #[inline(always)]
    fn nanos(&mut self) -> Option<i64> {
        self.digits(9).map(|(fraction, count)| fraction * POWERS_OF_TEN[9 - count])
    }

    fn two_digits(&mut self) -> Option<i64> {
        self.digits(2).filter(|(_, count)| *count == 2).map(|(value, _)| value)
    }

    fn part(&mut self) -> Option<Part> {
        self.skip(b"-/., ");
        match self.digits(8) {
            Some((value, count)) => Some(Part::Digits { value, count }),
            None => self.name(&MONTHS).map(|month| Part::MonthName(month as i64 + 1)),
        }
    }

    fn date(&mut self) -> Option<Days> {
        self.name(&WEEKDAYS);
        let a = self.part()?;
        if let Part::Digits { value, count: 8 } = a {
            return Some([Some(days(value / 10_000, value / 100 % 100, value % 100)?); 3]);
        }
        let (b, c) = (self.part()?, self.part()?);
        let date =
            |year: Part, month: Part, day: Part| days(year.year()?, month.month()?, day.day()?);
        let only = match (a, b) {
            (Part::Digits { count: 4, .. }, _) => date(a, b, c),
            (Part::MonthName(_), _) => date(c, a, b),
            (_, Part::MonthName(_)) => date(c, b, a),
            _ => {
                let days = [date(c, b, a), date(c, a, b), date(a, b, c)];
                return days.iter().any(Option::is_some).then_some(days);
            }
        };
        Some([Some(only?); 3])
    }

    fn clock(&mut self) -> Option<Clock> {
        let (mut hour, _) = self.digits(2)?;
        let is_marked = self.eat(b":.");
        let minute = if is_marked { self.digits(2)?.0 } else { self.two_digits()? };
        let has_seconds = if is_marked {
            self.eat(b":.")
        } else {
            self.0.first().is_some_and(u8::is_ascii_digit)
        };
        let second = if has_seconds { self.digits(2)?.0 } else { 0 };
        let mut nanos = 0;
        if has_seconds && self.eat(b".,") {
            nanos = self.nanos()?;
            self.skip(b"0123456789");
        }
        self.skip_spaces();
        let is_pm = self.eat_word("pm") || self.eat_word("p.m.");
        if is_pm || self.eat_word("am") || self.eat_word("a.m.") {
            hour = (hour <= 12).then_some(hour % 12 + if is_pm { 12 } else { 0 })?;
            self.skip_spaces();
        }
        if second == 60 {
            // A leap second stays in its own minute, and in order.
            nanos = SECOND - 1;
        }
        let seconds = hour * 3600 + minute * 60 + second.min(59);
        let offset = self.offset()?;
        let names_zone = offset.is_some() && matches!(self.0, [b'[', .., b']']);
        let is_real = minute < 60 && second <= 60 && (seconds, nanos) <= (DAY, 0);
        (is_real && (self.0.is_empty() || names_zone)).then_some(Clock { seconds, nanos, offset })
    }

    fn skip_spaces(&mut self) {
        while self.eat(b" ") || self.eat_word("\u{202f}") || self.eat_word("\u{a0}") {}
    }

    /// `None` if an offset is there but wrong.
    fn offset(&mut self) -> Option<Option<i64>> {
        let is_utc = self.eat(b"Zz") || self.eat_word("utc") || self.eat_word("gmt");
        let is_west = self.eat(b"-");
        if !is_west && !self.eat(b"+") {
            return Some(is_utc.then_some(0));
        }
        let (hours, count) = self.digits(2)?;
        let has_minutes =
            self.eat(b":") || (count == 2 && self.0.first().is_some_and(u8::is_ascii_digit));
        let minutes = if has_minutes { self.two_digits()? } else { 0 };
        let seconds = (hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)?;
        Some(Some(if is_west { -seconds } else { seconds }))
    }
}

/// The strftime format that reads `text`, a date of three numbers, in the given order.
pub(super) fn format_of(text: &str, order: Order) -> String {
    let upper = text.to_ascii_uppercase();
    let is_twelve_hour = upper.contains("AM") || upper.contains("PM");
    let date = match order {
        Order::Day => ["%d", "%m", "%Y"],
        Order::Month => ["%m", "%d", "%Y"],
        Order::Year => ["%Y", "%m", "%d"],
    };
    let mut fields =
        date.into_iter().chain([if is_twelve_hour { "%I" } else { "%H" }, "%M", "%S", "%f"]);
    let (mut format, mut rest, mut taken) = (String::new(), &upper[..], 0);
    while let Some(next) = rest.chars().next() {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 0 {
            let field = fields.next().unwrap_or_default();
            format += if field == "%Y" && digits == 2 { "%y" } else { field };
            taken += 1;
        } else if taken > 3 && matches!(next, '+' | '-') {
            format += if rest.contains(':') { "%:z" } else { "%z" };
            break;
        } else {
            format.push(next);
        }
        rest = &rest[digits.max(next.len_utf8())..];
    }
    format.replace("AM", "%p").replace("PM", "%p")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_clock_agrees_with_the_general_one() {
        let (seed, mut standard) = (7, 0);
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..5000 {
            let [hour, minute, second] = [26, 62, 62].map(|limit| rng.u8(..limit));
            let fraction = ["", ".", ".5", ".025", ".123456789", ".1234567891"][rng.usize(..6)];
            let zones = ["", "Z", "+02:00", "-05:30", "+24:00", "-01:60", "+0200", " PM", "x"];
            let zone = zones[rng.usize(..zones.len())];
            let text = format!("T{hour:02}:{minute:02}:{second:02}{fraction}{zone}");
            if let Some(clock) = standard_clock(text.as_bytes()) {
                assert_eq!(Some(clock), any_clock(text.as_bytes()), "{text}, seed {seed}");
                standard += 1;
            }
        }
        assert!(standard > 1000, "only {standard} were standard");
    }
}
