//! Estimates a value's size through serde, the only view of a user's type that the engine has.

use std::fmt;

use serde::Serialize;
use serde::ser::{self, Serializer};

/// Past this many elements, a sequence is judged by its first ones.
const SAMPLED_ELEMENTS: usize = 8;
/// From this length, a sequence of single bytes is worth a warning.
const SLOW_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Size {
    pub bytes: usize,
    pub slow_bytes: bool,
}

impl Size {
    pub fn add(&mut self, value: &impl Serialize) {
        // A value that refuses serde, such as a `Local`, counts for the part seen so far.
        let _ = value.serialize(self);
    }

    fn grow(&mut self, bytes: usize) -> Measured {
        self.bytes = self.bytes.saturating_add(bytes);
        Ok(())
    }
}

type Measured<T = ()> = Result<T, fmt::Error>;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method(self, _: $type) -> Measured { self.grow(size_of::<$type>()) })*
    };
}

macro_rules! containers {
    ($($method:ident($($argument:ty),*)),*) => {
        $(fn $method(self, $(_: $argument),*) -> Measured<Self> { Ok(self) })*
    };
}

type Name = &'static str;

impl Serializer for &mut Size {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars!(
        serialize_bool: bool, serialize_char: char, serialize_f32: f32, serialize_f64: f64,
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_i128: i128, serialize_u128: u128
    );
    containers!(
        serialize_seq(Option<usize>),
        serialize_map(Option<usize>),
        serialize_tuple(usize),
        serialize_struct(Name, usize),
        serialize_tuple_struct(Name, usize),
        serialize_tuple_variant(Name, u32, Name, usize),
        serialize_struct_variant(Name, u32, Name, usize)
    );

    fn serialize_str(self, text: &str) -> Measured {
        self.grow(text.len())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Measured {
        self.grow(bytes.len())
    }

    fn serialize_none(self) -> Measured {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Measured {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Measured {
        Ok(())
    }

    fn serialize_unit_struct(self, _: Name) -> Measured {
        Ok(())
    }

    fn serialize_unit_variant(self, _: Name, _: u32, _: Name) -> Measured {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Measured {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Measured {
        value.serialize(self)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, elements: I) -> Measured {
        let elements = elements.into_iter();
        let len = elements.size_hint().0;
        let mut first = Size::default();
        let sampled = elements.take(SAMPLED_ELEMENTS).map(|element| first.add(&element)).count();
        self.slow_bytes |= first.slow_bytes || (len >= SLOW_BYTES && first.bytes == sampled);
        self.grow(first.bytes.saturating_mul(len.max(sampled)) / sampled.max(1))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($container:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$container for &mut Size {
            type Ok = ();
            type Error = fmt::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Measured {
                value.serialize(&mut **self)
            })*

            fn end(self) -> Measured {
                Ok(())
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
