//! Finds the name that a type gives to serde.

use std::cell::Cell;

use serde::de::{DeserializeOwned, Deserializer, Visitor};

use super::sample::Halt;

/// The name of `T` in its source, or its `#[serde(rename)]`. Not every type gives one.
pub(crate) fn serde_name<T: DeserializeOwned>() -> Option<&'static str> {
    let found = Cell::new(None);
    drop(T::deserialize(Asking(&found)));
    found.get()
}

struct Asking<'a>(&'a Cell<Option<&'static str>>);

macro_rules! named {
    ($($method:ident($($other:ty),*),)*) => {$(
        fn $method<V: Visitor<'de>>(
            self,
            name: &'static str,
            $(_: $other,)*
            _: V,
        ) -> Result<V::Value, Halt> {
            self.0.set(Some(name));
            Err(Halt::Other)
        }
    )*};
}

impl<'de> Deserializer<'de> for Asking<'_> {
    type Error = Halt;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Halt> {
        Err(Halt::Other)
    }

    named! {
        deserialize_unit_struct(),
        deserialize_newtype_struct(),
        deserialize_tuple_struct(usize),
        deserialize_struct(&'static [&'static str]),
        deserialize_enum(&'static [&'static str]),
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        option unit seq tuple map identifier ignored_any
    }
}
