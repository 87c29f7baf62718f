//! The numbers that can be summed.

use std::ops::AddAssign;

use crate::Data;

/// A primitive integer of up to 64 bits, or a float.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number that can be summed",
    note = "return an integer of up to 64 bits or a float; drop missing values first, with \
            `filter_map`"
)]
pub trait Number: Data + Copy + Widen {}

/// Sums are kept in a wider type, so that no order of adding overflows where another does not.
pub trait Widen: Sized {
    type Wide: Data + Copy + AddAssign;
    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Option<Self>;
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($wide:ty, $narrow:expr; $($type:ty),*) => {$(
        impl Number for $type {}

        impl Widen for $type {
            type Wide = $wide;

            #[inline]
            fn widen(self) -> $wide {
                self as $wide
            }

            #[inline]
            fn narrow(wide: $wide) -> Option<Self> {
                $narrow(wide)
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(i128, |wide| Self::try_from(wide).ok(); i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
numbers!(f64, |wide| Some(wide as Self); f32, f64);
