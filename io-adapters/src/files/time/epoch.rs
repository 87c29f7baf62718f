//! Times that are one number.

pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const DAY: i64 = 86_400;
/// All that fit.
pub(super) const POWERS_OF_TEN: [i64; 19] = {
    let (mut powers, mut at) = ([1; 19], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// A decimal number, exactly: `digits` × 10 ^ `exponent`. A float would lose the nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Number {
    digits: u64,
    exponent: i32,
    is_negative: bool,
}

impl Number {
    #[inline]
    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_negative = text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mut digits, mut exponent, mut whole) = (0u64, 0i32, 0);
        // Most times end within this loop, whose 18 digits cannot overflow.
        for byte in text.bytes().take(18).take_while(u8::is_ascii_digit) {
            (digits, whole) = (digits * 10 + u64::from(byte - b'0'), whole + 1);
        }
        let (mut in_fraction, mut has_digit) = (false, whole > 0);
        for (at, byte) in text.bytes().enumerate().skip(whole) {
            match byte {
                b'0'..=b'9' if digits < i64::MAX as u64 / 10 => {
                    digits = digits * 10 + u64::from(byte - b'0');
                    exponent -= i32::from(in_fraction);
                    has_digit = true;
                }
                b'0'..=b'9' => exponent += i32::from(!in_fraction),
                b'.' if !in_fraction => in_fraction = true,
                // One comma before three digits could as well stand between thousands.
                b',' if !in_fraction && (at > 3 || text.len() != at + 4) => in_fraction = true,
                b'e' | b'E' => {
                    exponent += i32::from(text[at + 1..].parse::<i8>().ok()?);
                    break;
                }
                _ => return None,
            }
        }
        has_digit.then_some(Self { digits, exponent, is_negative })
    }

    /// The number times 10 ^ `power`, rounded down, if that fits.
    #[inline]
    pub(super) fn scaled(self, power: i32) -> Option<i64> {
        let digits = i64::try_from(self.digits).ok()?;
        let digits = if self.is_negative { -digits } else { digits };
        let shift = self.exponent + power;
        match (shift, POWERS_OF_TEN.get(shift.unsigned_abs() as usize).copied()) {
            (0.., factor) => digits.checked_mul(factor?),
            (_, Some(divisor)) => Some(digits.div_euclid(divisor)),
            (_, None) => Some(digits.signum().min(0)),
        }
    }

    /// Nanoseconds since 1970, from seconds, or from the unit that the number's size shows.
    #[inline]
    pub(super) fn epoch_by_size(self) -> Option<i64> {
        let Some(magnitude) = self.digits.checked_ilog10() else { return Some(0) };
        self.scaled(match magnitude as i32 + self.exponent {
            ..11 => 9,
            11..14 => 6,
            14..17 => 3,
            _ => 0,
        })
    }

    /// Local milliseconds since 1970, from a spreadsheet's count of days.
    pub(super) fn serial_millis(self) -> Option<i64> {
        const DAYS_TO_1970: i64 = 25_569;
        let nanodays = self.scaled(9)?.checked_sub(DAYS_TO_1970 * SECOND)?;
        Some(nanodays.checked_mul(DAY / 100)?.checked_add(5_000)?.div_euclid(10_000))
    }

    /// Whether it would be a day from 2000 to 2050 in a spreadsheet.
    pub(super) fn may_be_serial(self) -> bool {
        self.scaled(0).is_some_and(|days| (36_526..55_154).contains(&days))
    }

    /// Whether it has more decimals than a clock in seconds usually prints.
    pub(super) fn has_long_fraction(self) -> bool {
        self.exponent < -6
    }
}
