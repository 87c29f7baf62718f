//! Writes any serde value as CDR or ROS 1 bytes, led by a layout.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rhea_core::Timestamp;
use serde::Serialize;
use serde::ser::{self, Impossible};

use super::fault::Fault;
use super::layout::{Count, Dialect, Field, Kind, Layout, Number};
use super::{MAX_MESSAGE, Time};

type Result<T = ()> = std::result::Result<T, Fault>;

/// Little-endian plain CDR, with no options.
const CDR_HEADER: [u8; 4] = [0, 1, 0, 0];

pub(crate) fn encode<T: Serialize + ?Sized>(layout: &Arc<Layout>, value: &T) -> Result<Vec<u8>> {
    let is_cdr = layout.dialect == Dialect::Ros2;
    let mut out = Out { bytes: if is_cdr { CDR_HEADER.into() } else { Vec::new() }, is_cdr };
    out.value(&Kind::Message(layout.clone()), Count::One, value)?;
    Ok(out.bytes)
}

struct Out {
    bytes: Vec<u8>,
    is_cdr: bool,
}

impl Out {
    fn bits(&mut self, size: usize, bits: u64) {
        if self.is_cdr {
            let aligned = (self.bytes.len() - CDR_HEADER.len()).next_multiple_of(size);
            self.bytes.resize(aligned + CDR_HEADER.len(), 0);
        }
        self.bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
    }

    /// A value offers its fields in its own order, and CDR's padding rules out sorting their bytes
    /// afterwards. So it is walked again until all are written: once, if the orders agree.
    fn value<T: Serialize + ?Sized>(&mut self, kind: &Kind, count: Count, value: &T) -> Result {
        let mut next = 0;
        loop {
            let before = next;
            value.serialize(Slot { out: self, kind, count, next: &mut next })?;
            let (Kind::Message(layout), Count::One) = (kind, count) else { break };
            if let Some(missing) = layout.fields.get(next).filter(|_| next == before) {
                self.default(missing).map_err(|fault| fault.within(&missing.name))?;
                next += 1;
            }
            if next == layout.fields.len() {
                // DDS has no empty struct, so ROS 2 gives it a byte.
                self.bytes.extend((self.is_cdr && next == 0).then_some(0));
                break;
            }
        }
        if self.bytes.len() > MAX_MESSAGE {
            return Err(Fault::new(format!("the message is larger than {MAX_MESSAGE} bytes")));
        }
        Ok(())
    }

    fn default(&mut self, field: &Field) -> Result {
        let times = match (&field.default, field.count) {
            (Some(default), _) => return self.value(&field.kind, field.count, default),
            (None, Count::One) => 1,
            (None, Count::Fixed(length)) => length,
            (None, Count::Sequence(_)) => return self.value(&field.kind, field.count, &[0u8; 0]),
        };
        (0..times).try_for_each(|_| match &field.kind {
            Kind::Number(_) => self.value(&field.kind, Count::One, &0u8),
            Kind::Text(_) => self.value(&field.kind, Count::One, ""),
            Kind::Message(_) => self.value(&field.kind, Count::One, &serde_json::Map::new()),
        })
    }
}

fn check_length(count: Count, length: usize) -> Result {
    match count {
        Count::Fixed(fixed) if length != fixed => {
            Err(Fault::new(format!("it needs {fixed} values, not {length}")))
        }
        Count::Sequence(Some(longest)) if length > longest => {
            Err(Fault::new(format!("its length is {length}, and may be at most {longest}")))
        }
        _ => Ok(()),
    }
}

/// The place of one field's value.
struct Slot<'a> {
    out: &'a mut Out,
    kind: &'a Kind,
    count: Count,
    /// In a message, the first field that is not yet written.
    next: &'a mut usize,
}

impl<'a> Slot<'a> {
    #[cold]
    fn mismatch<T>(&self, given: impl std::fmt::Display) -> Result<T> {
        let wanted = match self.kind {
            _ if self.count != Count::One => "a list".into(),
            Kind::Number(Number::Bool) => "true or false".into(),
            Kind::Number(Number::Signed(size)) => format!("an int{}", size * 8),
            Kind::Number(Number::Unsigned(size)) => format!("a uint{}", size * 8),
            Kind::Number(Number::Float(size)) => format!("a float{}", size * 8),
            Kind::Text(_) => "text".into(),
            Kind::Message(layout) => format!("the fields of a `{}`", layout.name),
        };
        Err(Fault::new(format!("expected {wanted}, not {given}")))
    }

    fn number(&self) -> Option<Number> {
        if let (Kind::Number(number), Count::One) = (self.kind, self.count) {
            Some(*number)
        } else {
            None
        }
    }

    fn integer(self, value: i128) -> Result {
        let (size, range) = match self.number() {
            Some(Number::Bool) => (1, 0..2),
            Some(Number::Signed(size)) => (size, -(1 << (size * 8 - 1))..1 << (size * 8 - 1)),
            Some(Number::Unsigned(size)) => (size, 0..1 << (size * 8)),
            Some(Number::Float(_)) => return self.float(value as f64),
            None => return self.mismatch(value),
        };
        if !range.contains(&value) {
            return self.mismatch(value);
        }
        self.out.bits(size, value as u64);
        Ok(())
    }

    fn float(self, value: f64) -> Result {
        match self.number() {
            Some(Number::Float(4)) if (value as f32).is_finite() == value.is_finite() => {
                self.out.bits(4, (value as f32).to_bits().into());
            }
            Some(Number::Float(8)) => self.out.bits(8, value.to_bits()),
            Some(Number::Signed(_) | Number::Unsigned(_)) if value.fract() == 0.0 => {
                return self.integer(value as i128);
            }
            _ => return self.mismatch(format_args!("{value:?}")),
        }
        Ok(())
    }

    fn is_bytes(&self) -> bool {
        self.count != Count::One && matches!(self.kind, Kind::Number(Number::Unsigned(1)))
    }

    fn fields(self) -> Result<Fields<'a>> {
        match (self.kind, self.count) {
            (Kind::Message(layout), Count::One) => {
                Ok(Fields { out: self.out, layout, next: self.next, key: String::new() })
            }
            _ => self.mismatch("fields"),
        }
    }
}

macro_rules! scalars {
    ($write:ident: $($method:ident($type:ty))*) => {
        $(fn $method(self, value: $type) -> Result { self.$write(value.into()) })*
    };
}

type Name = &'static str;
type Never = Impossible<(), Fault>;

impl<'a> ser::Serializer for Slot<'a> {
    type Ok = ();
    type Error = Fault;
    type SerializeSeq = Elements<'a>;
    type SerializeTuple = Elements<'a>;
    type SerializeMap = Fields<'a>;
    type SerializeStruct = Fields<'a>;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    scalars!(integer: serialize_bool(bool) serialize_i8(i8) serialize_i16(i16) serialize_i32(i32));
    scalars!(integer: serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64));
    scalars!(float: serialize_f32(f32) serialize_f64(f64));

    /// A `Timestamp` comes as nanoseconds.
    fn serialize_i64(self, value: i64) -> Result {
        match self.kind {
            Kind::Message(layout) if layout.is_time() => {
                Time::from(Timestamp::from_nanos(value)).serialize(self)
            }
            _ => self.integer(value.into()),
        }
    }

    fn serialize_char(self, value: char) -> Result {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Result {
        match (self.kind, self.count) {
            (Kind::Text(longest), Count::One) => {
                check_length(Count::Sequence(*longest), text.len())?;
                if self.out.is_cdr && text.contains('\0') {
                    return Err(Fault::new("text in ROS 2 cannot hold a NUL"));
                }
                self.out.bits(4, text.len() as u64 + u64::from(self.out.is_cdr));
                self.out.bytes.extend_from_slice(text.as_bytes());
                self.out.bytes.extend(self.out.is_cdr.then_some(0));
                Ok(())
            }
            _ if self.is_bytes() => match BASE64_STANDARD.decode(text) {
                Ok(bytes) => self.serialize_bytes(&bytes),
                Err(_) => Err(Fault::new("expected base64 or a list of bytes")),
            },
            _ => match text.parse::<f64>() {
                Ok(number) if !number.is_finite() => self.float(number),
                _ => self.mismatch("text"),
            },
        }
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        if !self.is_bytes() {
            return self.collect_seq(bytes);
        }
        check_length(self.count, bytes.len())?;
        if let Count::Sequence(_) = self.count {
            self.out.bits(4, bytes.len() as u64);
        }
        // With room for the fields that follow, which would otherwise move it all.
        self.out.bytes.reserve(bytes.len() + 64);
        self.out.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// JSON writes NaN as null.
    fn serialize_unit(self) -> Result {
        match (self.kind, self.count) {
            (Kind::Number(Number::Float(_)), Count::One) => self.float(f64::NAN),
            (Kind::Message(layout), Count::One) if layout.fields.is_empty() => Ok(()),
            _ => self.mismatch("null"),
        }
    }

    fn serialize_none(self) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_struct(self, _: Name) -> Result {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Elements<'a>> {
        match self.count {
            Count::One => return self.mismatch("a list"),
            Count::Sequence(_) => self.out.bits(4, 0),
            Count::Fixed(_) => {}
        }
        Ok(Elements { start: self.out.bytes.len(), slot: self, length: 0 })
    }

    fn serialize_tuple(self, _: usize) -> Result<Elements<'a>> {
        self.serialize_seq(None)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Fields<'a>> {
        self.fields()
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Fields<'a>> {
        self.fields()
    }

    fn serialize_tuple_struct(self, name: Name, _: usize) -> Result<Never> {
        self.mismatch(name)
    }

    fn serialize_unit_variant(self, name: Name, _: u32, _: Name) -> Result {
        self.mismatch(name)
    }

    fn serialize_newtype_variant<T: ?Sized>(self, name: Name, _: u32, _: Name, _: &T) -> Result {
        self.mismatch(name)
    }

    fn serialize_tuple_variant(self, name: Name, _: u32, _: Name, _: usize) -> Result<Never> {
        self.mismatch(name)
    }

    fn serialize_struct_variant(self, name: Name, _: u32, _: Name, _: usize) -> Result<Never> {
        self.mismatch(name)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Elements<'a> {
    slot: Slot<'a>,
    /// Where the first element goes, which is right after a sequence's length.
    start: usize,
    length: usize,
}

impl ser::SerializeSeq for Elements<'_> {
    type Ok = ();
    type Error = Fault;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.length += 1;
        self.slot.out.value(self.slot.kind, Count::One, value)
    }

    fn end(self) -> Result {
        if let Count::Sequence(_) = self.slot.count {
            let length = (self.length as u32).to_le_bytes();
            self.slot.out.bytes[self.start - 4..self.start].copy_from_slice(&length);
        }
        check_length(self.slot.count, self.length)
    }
}

impl ser::SerializeTuple for Elements<'_> {
    type Ok = ();
    type Error = Fault;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Result {
        ser::SerializeSeq::end(self)
    }
}

struct Fields<'a> {
    out: &'a mut Out,
    layout: &'a Layout,
    next: &'a mut usize,
    /// Of a map's current entry.
    key: String,
}

impl Fields<'_> {
    /// `None` for a field that only the other ROS has.
    fn position(&self, name: &str) -> Result<Option<usize>> {
        let fields = &self.layout.fields;
        let find = |name: &str| {
            (fields.iter().position(|field| field.name == name))
                .or_else(|| fields.iter().position(|field| field.name.eq_ignore_ascii_case(name)))
        };
        let found = match (find(name), self.layout.name.as_str(), name) {
            (Some(found), ..) => Some(found),
            (_, "std_msgs/Header", "seq") | (_, "sensor_msgs/Range", "variance") => {
                return Ok(None);
            }
            (_, _, "secs") => find("sec"),
            (_, _, "nsecs") => find("nanosec"),
            _ => None,
        };
        found.map(Some).ok_or_else(|| {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            let (owner, names) = (&self.layout.name, names.join(", "));
            Fault::new(format!("`{owner}` has no field `{name:.60}` (it has: {names})"))
        })
    }

    fn offer<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result {
        if self.position(name)? != Some(*self.next) {
            return Ok(());
        }
        let field = &self.layout.fields[*self.next];
        *self.next += 1;
        self.out.value(&field.kind, field.count, value).map_err(|fault| fault.within(&field.name))
    }
}

impl ser::SerializeStruct for Fields<'_> {
    type Ok = ();
    type Error = Fault;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Result {
        self.offer(name, value)
    }

    fn end(self) -> Result {
        Ok(())
    }
}

impl ser::SerializeMap for Fields<'_> {
    type Ok = ();
    type Error = Fault;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        let Ok(serde_json::Value::String(key)) = serde_json::to_value(key) else {
            return Err(Fault::new("the name of a field must be text"));
        };
        self.key = key;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let key = std::mem::take(&mut self.key);
        self.offer(&key, value)
    }

    fn end(self) -> Result {
        Ok(())
    }
}
