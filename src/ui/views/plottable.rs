//! What a plot or a gauge can show.

use std::fmt::{Display, Write};

/// A number, or a pair of a name and a number. Implement it to show a type of your own.
pub trait Plottable {
    /// Its value. One that is not finite is unknown.
    fn value(&self) -> f64;

    /// Appends the name of its line in a plot.
    fn series(&self, _name: &mut String) {}
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Plottable for $number {
            fn value(&self) -> f64 {
                *self as f64
            }
        }
    )*};
}

numbers!(f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

impl Plottable for bool {
    fn value(&self) -> f64 {
        f64::from(*self)
    }
}

impl<R: Plottable> Plottable for Option<R> {
    fn value(&self) -> f64 {
        self.as_ref().map_or(f64::NAN, R::value)
    }
}

impl<K: Display, R: Plottable> Plottable for (K, R) {
    fn value(&self) -> f64 {
        self.1.value()
    }

    fn series(&self, name: &mut String) {
        let _ = write!(name, "{}", self.0);
    }
}
