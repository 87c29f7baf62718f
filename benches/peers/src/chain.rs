//! The steps of a chain of five maps and filters, with the loop that calls them by hand.

/// The least values that the two filters keep.
#[derive(Clone, Copy)]
pub struct Filters {
    raw: u64,
    celsius: f64,
}

impl Filters {
    /// They drop an eighth, and then nearly half, so no processor can guess their outcomes.
    pub const RANDOM: Self = Self { raw: 1 << 61, celsius: 20.0 };
    /// Each drops one item in a thousand.
    pub const PREDICTABLE: Self = Self { raw: u64::MAX / 1_000, celsius: -272.5 };

    #[inline]
    pub fn is_valid(self, raw: u64) -> bool {
        raw >= self.raw
    }

    #[inline]
    pub fn is_warm(self, celsius: f64) -> bool {
        celsius > self.celsius
    }
}

#[inline]
pub fn calibrate(raw: u64) -> f64 {
    f64::from((raw >> 20) as u16) * 0.01 - 273.15
}

#[inline]
pub fn to_fahrenheit(celsius: f64) -> f64 {
    celsius * 1.8 + 32.0
}

#[inline]
pub fn add(checksum: u64, value: f64) -> u64 {
    checksum.wrapping_add(value.to_bits())
}

pub fn by_hand(events: u64, filters: Filters) -> u64 {
    let mut checksum = 0;
    for n in 0..events {
        let raw = crate::scramble(n);
        if filters.is_valid(raw) {
            let celsius = calibrate(raw);
            if filters.is_warm(celsius) {
                checksum = add(checksum, to_fahrenheit(celsius));
            }
        }
    }
    checksum
}
