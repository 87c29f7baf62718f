//! Reads CDR and ROS 1 bytes into any serde type, led by a layout.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, Visitor};

use super::fault::Fault;
use super::layout::{Count, Dialect, Field, Kind, Layout, Number};

type Result<T> = std::result::Result<T, Fault>;

/// Values may take no bytes in ROS 1, so a message's length alone does not bound the work.
const SPARE_STEPS: usize = 1 << 16;

pub(crate) fn decode<T: DeserializeOwned>(layout: &Arc<Layout>, bytes: &[u8]) -> Result<T> {
    let is_cdr = layout.dialect == Dialect::Ros2;
    let (is_big_endian, bytes) = match bytes {
        _ if !is_cdr => (false, bytes),
        [0, order @ (0 | 1), _, _, rest @ ..] => (*order == 0, rest),
        _ => return Err(Fault::new("it does not start with the header of plain CDR")),
    };
    let steps = SPARE_STEPS + bytes.len() * 2 * layout.depth;
    let mut input = Input { bytes, at: 0, is_cdr, is_big_endian, steps };
    let kind = &Kind::Message(layout.clone());
    let value = T::deserialize(Value { input: &mut input, kind, count: Count::One })?;
    let rest = &bytes[input.at..];
    let is_padding = is_cdr && (rest.len() < 4 || rest.iter().all(|byte| *byte == 0));
    if rest.is_empty() || is_padding {
        return Ok(value);
    }
    Err(Fault::new(format!("it is {} bytes longer than a `{}`", rest.len(), layout.name)))
}

struct Input<'a> {
    bytes: &'a [u8],
    at: usize,
    is_cdr: bool,
    is_big_endian: bool,
    /// How many more messages and lists may be entered.
    steps: usize,
}

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..length));
        let taken = taken.ok_or_else(|| Fault::new("the message ends too soon"))?;
        self.at += length;
        Ok(taken)
    }

    fn bits(&mut self, size: usize) -> Result<u64> {
        if self.is_cdr {
            self.at = self.at.next_multiple_of(size);
        }
        let (bytes, push) = (self.take(size)?.iter(), |bits, byte: &u8| bits << 8 | *byte as u64);
        Ok(if self.is_big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    }

    fn signed(&mut self, size: usize) -> Result<i64> {
        let unused = 64 - 8 * size;
        Ok((self.bits(size)? << unused) as i64 >> unused)
    }

    fn float(&mut self, size: usize) -> Result<f64> {
        let bits = self.bits(size)?;
        Ok(if size == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    fn length(&mut self, count: Count) -> Result<usize> {
        self.step()?;
        let length = if let Count::Fixed(length) = count { length } else { self.bits(4)? as usize };
        if length > (self.bytes.len() - self.at).max(SPARE_STEPS) {
            return Err(Fault::new(format!("a length of {length} is more than the message holds")));
        }
        Ok(length)
    }

    fn counted_bytes(&mut self, count: Count) -> Result<&'a [u8]> {
        let length = self.length(count)?;
        self.take(length)
    }

    fn step(&mut self) -> Result<()> {
        let steps = self.steps.checked_sub(1);
        self.steps = steps.ok_or_else(|| Fault::new("it holds too many empty values"))?;
        Ok(())
    }
}

struct Value<'a, 'b> {
    input: &'b mut Input<'a>,
    kind: &'b Kind,
    count: Count,
}

impl<'de> Value<'_, '_> {
    fn is_bytes(&self) -> bool {
        self.count != Count::One && matches!(self.kind, Kind::Number(Number::Unsigned(1)))
    }

    /// `names` are those that the Rust type has for a message's fields.
    fn visit<V: Visitor<'de>>(self, names: &[&'static str], visitor: V) -> Result<V::Value> {
        let Self { input, kind, count } = self;
        if count != Count::One {
            let length = input.length(count)?;
            let mut elements = Elements { input, kind, left: length };
            let value = visitor.visit_seq(&mut elements)?;
            return match elements.left {
                0 => Ok(value),
                left => Err(Fault::new(format!("it has {length} values, not {}", length - left))),
            };
        }
        match *kind {
            Kind::Number(Number::Bool) => visitor.visit_bool(input.bits(1)? != 0),
            Kind::Number(Number::Signed(size)) => visitor.visit_i64(input.signed(size)?),
            Kind::Number(Number::Unsigned(size)) => visitor.visit_u64(input.bits(size)?),
            Kind::Number(Number::Float(size)) => visitor.visit_f64(input.float(size)?),
            Kind::Text(_) => {
                let text = input.counted_bytes(Count::Sequence(None))?;
                let text = text.strip_suffix(&[0]).filter(|_| input.is_cdr).unwrap_or(text);
                visitor.visit_str(&String::from_utf8_lossy(text))
            }
            Kind::Message(ref layout) => {
                input.step()?;
                // DDS has no empty struct, so ROS 2 gives it a byte.
                input.take(usize::from(input.is_cdr && layout.fields.is_empty()))?;
                visitor.visit_map(Fields { input, left: &layout.fields, names })
            }
        }
    }
}

macro_rules! visit_plainly {
    ($($method:ident($($argument:ty),*))*) => {
        $(fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value> {
            self.visit(&[], visitor)
        })*
    };
}

type Name = &'static str;

impl<'de> de::Deserializer<'de> for Value<'_, '_> {
    type Error = Fault;

    /// A type that asks for anything is like JSON, which has neither bytes nor infinity.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.kind, self.count) {
            (_, Count::Sequence(_)) if self.is_bytes() => {
                visitor.visit_string(BASE64_STANDARD.encode(self.input.counted_bytes(self.count)?))
            }
            (Kind::Number(Number::Float(size)), Count::One) => match self.input.float(*size)? {
                f64::INFINITY => visitor.visit_str("Infinity"),
                f64::NEG_INFINITY => visitor.visit_str("-Infinity"),
                number => visitor.visit_f64(number),
            },
            _ => self.visit(&[], visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_bytes() {
            return visitor.visit_bytes(self.input.counted_bytes(self.count)?);
        }
        self.visit(&[], visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_bytes() {
            let bytes = self.input.counted_bytes(self.count)?.iter().copied();
            return SeqDeserializer::new(bytes).deserialize_any(visitor);
        }
        self.visit(&[], visitor)
    }

    /// A `Timestamp` asks for nanoseconds.
    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.count == Count::One && matches!(self.kind, Kind::Message(inner) if inner.is_time())
        {
            let time: super::Time = de::Deserialize::deserialize(self)?;
            return visitor.visit_i64(time.timestamp().as_nanos());
        }
        self.visit(&[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        names: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        self.visit(names, visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(IgnoredAny)?;
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_ignored_any(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        self.deserialize_ignored_any(visitor)
    }

    visit_plainly! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_f32() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_map() deserialize_identifier() deserialize_tuple(usize)
        deserialize_tuple_struct(Name, usize) deserialize_enum(Name, &'static [Name])
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Elements<'a, 'b> {
    input: &'b mut Input<'a>,
    kind: &'b Kind,
    left: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_, '_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(Value { input: self.input, kind: self.kind, count: Count::One }).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

struct Fields<'a, 'b> {
    input: &'b mut Input<'a>,
    left: &'b [Field],
    names: &'b [Name],
}

impl<'de> de::MapAccess<'de> for Fields<'_, '_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(field) = self.left.first() else { return Ok(None) };
        let mut name = field.name.as_str();
        // ROS 2 made capitals small: `CameraInfo.K` is `k` there.
        if !self.names.contains(&name) {
            name = self.names.iter().find(|own| own.eq_ignore_ascii_case(name)).unwrap_or(&name);
        }
        seed.deserialize(StrDeserializer::new(name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let field = self.left.split_off_first().ok_or_else(|| Fault::new("no field is left"))?;
        let value = Value { input: self.input, kind: &field.kind, count: field.count };
        seed.deserialize(value).map_err(|fault| fault.within(&field.name))
    }
}
