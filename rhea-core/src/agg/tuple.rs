//! A tuple of aggregates computes each of them in one pass.

use super::Aggregate;
use crate::{Result, Timestamp};

macro_rules! tuple {
    ($($part:ident $place:tt),*) => {
        impl<T, $($part: Aggregate<T>),*> Aggregate<T> for ($($part,)*) {
            type Partial = ($($part::Partial,)*);
            type Output = ($($part::Output,)*);

            #[inline]
            fn start(&self, item: &T, time: Timestamp) -> Self::Partial {
                ($(self.$place.start(item, time),)*)
            }

            #[inline]
            fn add(&self, partial: &mut Self::Partial, item: &T, time: Timestamp) {
                $(self.$place.add(&mut partial.$place, item, time);)*
            }

            #[inline]
            fn merge(&self, partial: &mut Self::Partial, later: &Self::Partial) {
                $(self.$place.merge(&mut partial.$place, &later.$place);)*
            }

            #[inline]
            fn finish(&self, partial: Self::Partial) -> Result<Self::Output> {
                Ok(($(self.$place.finish(partial.$place)?,)*))
            }

            fn is_commutative(&self) -> bool {
                $(self.$place.is_commutative())&&*
            }

            fn describe(&self) -> String {
                [$(self.$place.describe()),*].join(", ")
            }

            fn check(&self) -> Result<()> {
                $(self.$place.check()?;)*
                Ok(())
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
