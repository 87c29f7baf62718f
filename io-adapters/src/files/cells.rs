//! Gives serde the cells of a row, each read as the type that its field asks for.

use std::any::type_name;
use std::fmt;

use rhea_core::Timestamp;
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::fault::{Fault, quoted};
use super::number::{Numbers, not_a_number};
use super::rows::Rows;
use super::split::trim;
use super::table::Table;
use super::time::Times;

/// A column, and what has been learnt of its spelling.
pub(super) struct Column {
    /// The name of the field that it fills.
    pub(super) field: String,
    pub(super) position: usize,
    pub(super) numbers: Numbers,
    pub(super) times: Times,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CellError {
    #[error("{0:?}")]
    Fault(Fault),
    #[error("no column `{0}`")]
    MissingField(&'static str),
}

impl From<Fault> for CellError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl de::Error for CellError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Fault::Row(cause.to_string().chars().take(300).collect()).into()
    }

    fn missing_field(field: &'static str) -> Self {
        Self::MissingField(field)
    }
}

/// The current row: a map for a struct, a sequence for a tuple.
pub(super) struct Row<'a> {
    pub(super) table: &'a Table,
    /// The columns not yet read.
    pub(super) columns: &'a mut [Column],
}

impl Row<'_> {
    fn next_cell<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, CellError> {
        let column = self.columns.split_off_first_mut().expect("serde asks for a key first");
        let table = self.table;
        seed.deserialize(Cell { table, column }).map_err(|error| match error {
            CellError::Fault(fault) => {
                fault.in_column(&table.header().names[column.position]).into()
            }
            other => other,
        })
    }
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = CellError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct map struct enum identifier ignored_any
    }
}

impl<'de> de::MapAccess<'de> for Row<'_> {
    type Error = CellError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CellError> {
        self.columns
            .first()
            .map(|it| seed.deserialize(it.field.as_str().into_deserializer()))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, CellError> {
        self.next_cell(seed)
    }
}

impl<'de> de::SeqAccess<'de> for Row<'_> {
    type Error = CellError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CellError> {
        if self.columns.is_empty() { Ok(None) } else { self.next_cell(seed).map(Some) }
    }
}

struct Cell<'a> {
    table: &'a Table,
    column: &'a mut Column,
}

impl<'a> Cell<'a> {
    fn text(&self) -> &'a str {
        self.table.cell(self.column.position)
    }

    fn visit_integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        let text = self.text();
        if let Ok(integer) = text.parse() {
            return visitor.visit_i64(integer);
        }
        let plain = self.column.numbers.plain(self.table, self.column.position)?;
        let whole = match plain.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|b| b == b'0') => whole,
            _ => plain,
        };
        match (whole.parse(), whole.parse()) {
            (Ok(integer), _) => visitor.visit_i64(integer),
            (_, Ok(integer)) => visitor.visit_u64(integer),
            _ if text.is_empty() => Err(not_a_number(text).into()),
            _ => Err(Fault::Row(format!("{} is not a whole number", quoted(text))).into()),
        }
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
            self.visit_integer(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = CellError;

    /// For a type that does not say what it wants: a plain number, or else text.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        // Serde has no type for times, so the name is all that tells one.
        if type_name::<V::Value>() == type_name::<Timestamp>() {
            return visitor.visit_i64(self.column.times.read(self.table, "")?);
        }
        let text = self.text();
        match text
            .parse::<serde_json::Number>()
            .ok()
            .map(|it| (it.as_i64(), it.as_u64(), it.as_f64()))
        {
            Some((Some(integer), ..)) => visitor.visit_i64(integer),
            Some((_, Some(integer), _)) => visitor.visit_u64(integer),
            Some((.., Some(_))) if text.contains(['.', 'e', 'E']) => self.deserialize_f64(visitor),
            _ if text.is_empty() => visitor.visit_unit(),
            _ => visitor.visit_str(text),
        }
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_f64(self.column.numbers.read(self.table, self.column.position)?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        let text = trim(self.text());
        let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match (is_any(["true", "1", "yes", "on"]), is_any(["false", "0", "no", "off"])) {
            (false, false) => {
                Err(Fault::Row(format!("{} is not true or false", quoted(text))).into())
            }
            (truth, _) => visitor.visit_bool(truth),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_str(self.text())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        if self.text().is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_enum(self.text().into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

/// The names of `T`'s fields; none unless it is a struct.
pub(super) fn field_names<T: de::DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = CellError;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, CellError> {
            Err(de::Error::custom("only the names are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            names: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, CellError> {
            *self.0 = names;
            self.deserialize_any(visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
            option unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier
            ignored_any
        }
    }

    let mut names: &[&str] = &[];
    let _ = T::deserialize(Probe(&mut names));
    names
}
