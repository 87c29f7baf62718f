//! Finds a type's shape by watching what its `Deserialize` asks for.
//!
//! Each probe leads the type down one path, notes the request at its end, and gives up. So hardly
//! any value has to be made up, and types that check their values do little harm.

use std::cell::Cell;

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::sample::{Halt, Sample};
use super::{Field, Read, Shape};

/// Past these, the rest of a recursive or huge type stays unknown.
const MAX_PROBES: usize = 20_000;
const MAX_DEPTH: usize = 32;
const MAX_REPEATS: usize = 3;

type Names = &'static [&'static str];

/// What a type asked for at the end of a path.
enum Request {
    Plain(Shape),
    Option,
    Newtype(&'static str),
    List,
    Tuple(usize),
    Map,
    Struct(&'static str, Names),
    Enum(&'static str, Names),
    /// What a struct said to the fields that it was offered.
    Answer(Option<Halt>),
}

pub(super) fn explore(read: Read) -> Shape {
    Explorer { read, path: Vec::new(), around: Vec::new(), probes: 0 }.shape()
}

struct Explorer {
    read: Read,
    /// Which part to enter at each level.
    path: Vec<usize>,
    /// The names of the types along the path.
    around: Vec<&'static str>,
    probes: usize,
}

impl Explorer {
    fn probe(&mut self, offer: Option<&[&'static str]>) -> Option<Request> {
        self.probes += 1;
        let found = Cell::new(None);
        let probe = Probe { path: &self.path, offer, found: &found };
        let _ = (self.read)(&mut <dyn erased_serde::Deserializer>::erase(probe));
        found.take()
    }

    fn shape(&mut self) -> Shape {
        if self.probes > MAX_PROBES || self.path.len() > MAX_DEPTH {
            return Shape::Unknown;
        }
        match self.probe(None) {
            None | Some(Request::Answer(_)) => Shape::Unknown,
            Some(Request::Plain(shape)) => shape,
            Some(Request::Option) => Shape::Option(self.part(0).into()),
            Some(Request::List) => Shape::List(self.part(0).into()),
            Some(Request::Tuple(len)) => Shape::Tuple((0..len).map(|at| self.part(at)).collect()),
            Some(Request::Map) => Shape::Map(self.part(0).into(), self.part(1).into()),
            Some(Request::Newtype(name)) => self.named(name, |this| this.part(0)),
            Some(Request::Struct(name, names)) => self.named(name, |this| this.fields(names)),
            Some(Request::Enum(name, names)) => self.named(name, |this| {
                let variants = names.iter().enumerate();
                Shape::Enum(variants.map(|(at, name)| ((*name).into(), this.part(at))).collect())
            }),
        }
    }

    fn part(&mut self, at: usize) -> Shape {
        self.path.push(at);
        let shape = self.shape();
        self.path.pop();
        shape
    }

    fn named(&mut self, name: &'static str, explore: impl FnOnce(&mut Self) -> Shape) -> Shape {
        let repeats = self.around.iter().filter(|own| **own == name).count();
        if !name.is_empty() && repeats >= MAX_REPEATS {
            return Shape::Unknown;
        }
        self.around.push(name);
        let shape = explore(self);
        self.around.pop();
        shape
    }

    /// `names` has the aliases too.
    fn fields(&mut self, names: Names) -> Shape {
        // A struct names the first field that it misses, so each is added until it misses none.
        let mut required = Vec::new();
        while let Some(Request::Answer(Some(Halt::Missing(name)))) = self.probe(Some(&required))
            && !required.contains(&name)
        {
            required.push(name);
        }
        let mut fields = Vec::<Field>::new();
        for (at, &alias) in names.iter().enumerate() {
            // It complains of a field that comes twice by the field's own name.
            let name = match self.probe(Some(&[alias, alias])) {
                Some(Request::Answer(Some(Halt::Twice(name)))) => name,
                _ => alias,
            };
            let known = fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
                let (required, shape) = (required.contains(&name), self.part(at));
                fields.push(Field { name: name.into(), aliases: Vec::new(), required, shape });
                fields.len() - 1
            });
            fields[known].aliases.extend((alias != name).then(|| alias.into()));
        }
        Shape::Struct(fields)
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [usize],
    /// The fields to offer to the struct at the end of the path.
    offer: Option<&'a [&'static str]>,
    found: &'a Cell<Option<Request>>,
}

impl Probe<'_> {
    fn note<T>(self, request: Request) -> Result<T, Halt> {
        self.found.set(Some(request));
        Err(Halt::Other)
    }

    /// The part to enter, and the probe for it. At the end of the path, notes `request` instead.
    fn enter(self, request: Request) -> Result<(usize, Self), Halt> {
        match self.path.split_first() {
            Some((&at, path)) => Ok((at, Self { path, ..self })),
            None => self.note(request),
        }
    }
}

macro_rules! plain {
    ($($($method:ident)+: $shape:expr,)*) => {$($(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Halt> {
            self.note(Request::Plain($shape))
        }
    )+)*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Halt;

    plain! {
        deserialize_any deserialize_identifier deserialize_ignored_any: Shape::Unknown,
        deserialize_unit: Shape::Unit,
        deserialize_bool: Shape::Bool,
        deserialize_i8: Shape::Signed(8),
        deserialize_i16: Shape::Signed(16),
        deserialize_i32: Shape::Signed(32),
        deserialize_i64: Shape::Signed(64),
        deserialize_i128: Shape::Signed(128),
        deserialize_u8: Shape::Unsigned(8),
        deserialize_u16: Shape::Unsigned(16),
        deserialize_u32: Shape::Unsigned(32),
        deserialize_u64: Shape::Unsigned(64),
        deserialize_u128: Shape::Unsigned(128),
        deserialize_f32: Shape::Float(32),
        deserialize_f64: Shape::Float(64),
        deserialize_char deserialize_str deserialize_string: Shape::Text,
        deserialize_bytes deserialize_byte_buf: Shape::Bytes,
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Halt> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Halt> {
        visitor.visit_some(self.enter(Request::Option)?.1)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Halt> {
        visitor.visit_newtype_struct(self.enter(Request::Newtype(name))?.1)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Halt> {
        visitor.visit_seq(Parts::new(self.enter(Request::List)?))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Halt> {
        visitor.visit_seq(Parts::new(self.enter(Request::Tuple(len))?))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Halt> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Halt> {
        visitor.visit_map(Parts::new(self.enter(Request::Map)?))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Halt> {
        if let ([], Some(offer)) = (self.path, self.offer) {
            let entries = offer.iter().map(|field| (*field, Sample::NEW));
            let answer = visitor.visit_map(MapDeserializer::new(entries));
            return self.note(Request::Answer(answer.err()));
        }
        let (at, probe) = self.enter(Request::Struct(name, fields))?;
        visitor.visit_map(Parts { name: fields.get(at).copied(), ahead: 0, probe })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Halt> {
        let (at, probe) = self.enter(Request::Enum(name, variants))?;
        visitor.visit_enum(Parts { name: variants.get(at).copied(), ahead: 0, probe })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Gives a field's or variant's name, or some samples, and then the probe.
struct Parts<'a> {
    name: Option<&'static str>,
    ahead: usize,
    probe: Probe<'a>,
}

impl<'a> Parts<'a> {
    fn new((ahead, probe): (usize, Probe<'a>)) -> Self {
        Self { name: None, ahead, probe }
    }

    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Halt> {
        if let Some(name) = self.name.take() {
            return seed.deserialize(StrDeserializer::new(name));
        }
        let Some(ahead) = self.ahead.checked_sub(1) else {
            // A type that swallows the error must not be fed for ever.
            return seed.deserialize(self.probe).and(Err(Halt::Other));
        };
        self.ahead = ahead;
        seed.deserialize(Sample::NEW)
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_> {
    type Error = Halt;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Halt> {
        self.next(seed).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_> {
    type Error = Halt;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Halt> {
        self.next(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Halt> {
        self.next(seed)
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Parts<'a> {
    type Error = Halt;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        mut self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Halt> {
        Ok((self.next(seed)?, self.probe))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Halt;

    fn unit_variant(self) -> Result<(), Halt> {
        self.note(Request::Plain(Shape::Unit))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Halt> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Halt> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Halt> {
        self.deserialize_struct("", fields, visitor)
    }
}
