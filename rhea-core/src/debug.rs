//! `Debug` for public types that hold closures, secrets, or items that need not be `Debug`.

/// Implements `Debug` with the type's name and the listed fields: `[T] Stream<T> { port }`.
#[doc(hidden)]
#[macro_export]
macro_rules! brief_debug {
    ($([$($generics:tt)*])? $name:ident $(<$($argument:tt),*>)? $({ $($field:ident),* })?) => {
        impl$(<$($generics)*>)? std::fmt::Debug for $name$(<$($argument),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))
                    $($(.field(stringify!($field), &self.$field))*)?
                    .finish_non_exhaustive()
            }
        }
    };
}
