//! The fields of a message type, with every type that they use looked up.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::sync::Arc;

/// The version of ROS that a definition is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Ros1,
    Ros2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Bool,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

impl Number {
    pub(super) fn named(name: &str, dialect: Dialect) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "byte" if dialect == Dialect::Ros1 => Self::Signed(1),
            "int8" => Self::Signed(1),
            "int16" => Self::Signed(2),
            "int32" => Self::Signed(4),
            "int64" => Self::Signed(8),
            "uint8" | "byte" | "char" => Self::Unsigned(1),
            "uint16" => Self::Unsigned(2),
            "uint32" => Self::Unsigned(4),
            "uint64" => Self::Unsigned(8),
            "float32" => Self::Float(4),
            "float64" => Self::Float(8),
            _ => return None,
        })
    }

    /// In bytes.
    pub(super) fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(size) | Self::Unsigned(size) | Self::Float(size) => size,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Number(Number),
    /// With its greatest length, if it has one.
    Text(Option<usize>),
    Message(Arc<Layout>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    One,
    Fixed(usize),
    /// With its greatest length, if it has one.
    Sequence(Option<usize>),
}

#[derive(Debug)]
pub(crate) struct Field {
    pub name: String,
    /// The name of its elements' type in this dialect.
    pub type_name: String,
    pub kind: Kind,
    pub count: Count,
    pub default: Option<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub type_name: String,
    pub name: String,
    pub value: String,
}

#[derive(Debug)]
pub(crate) struct Layout {
    /// `package/Name`, or ROS 1's `time` or `duration`.
    pub name: String,
    pub dialect: Dialect,
    pub constants: Vec<Constant>,
    pub fields: Vec<Field>,
    /// How many levels of messages it has, itself included.
    pub depth: usize,
    /// How many values its default holds.
    pub values: usize,
}

impl Layout {
    /// Whether ROS 1 has it built in, like a number.
    pub(crate) fn is_primitive(&self) -> bool {
        !self.name.contains('/')
    }

    pub(super) fn is_time(&self) -> bool {
        matches!(self.name.as_str(), "time" | "builtin_interfaces/Time")
    }

    /// Whether it holds a sequence of bytes, as an image does.
    pub(crate) fn has_bytes(&self) -> bool {
        self.fields.iter().any(|field| match (&field.kind, field.count) {
            (Kind::Number(number), Count::Sequence(None)) => number.size() == 1,
            (Kind::Message(inner), _) => inner.has_bytes(),
            _ => false,
        })
    }

    pub(crate) fn starts_with_header(&self) -> bool {
        self.fields
            .first()
            .is_some_and(|f| f.type_name == "std_msgs/Header" && f.count == Count::One)
    }

    /// Its definition, then that of each type it uses, as recordings and ROS 1 publishers give it.
    pub(crate) fn full_text(&self) -> String {
        let (mut text, mut seen, mut pending) = (String::new(), BTreeSet::new(), vec![self]);
        while let Some(layout) = pending.pop() {
            if !std::ptr::eq(layout, self) {
                let _ = writeln!(text, "{:=<80}\nMSG: {}", "", layout.name);
            }
            for constant in &layout.constants {
                let _ = writeln!(text, "{constant}");
            }
            for field in &layout.fields {
                let _ = writeln!(text, "{} {}", field.written_type(self.dialect), field.name);
                if let Kind::Message(inner) = &field.kind
                    && !inner.is_primitive()
                    && seen.insert(&inner.name)
                {
                    pending.push(inner);
                }
            }
        }
        text
    }
}

impl Field {
    /// Such as `float64[9]`. ROS 1 has no bounds.
    pub(crate) fn written_type(&self, dialect: Dialect) -> String {
        let bound = |bound: Option<usize>| match bound {
            Some(bound) if dialect == Dialect::Ros2 => format!("<={bound}"),
            _ => String::new(),
        };
        let element = match self.kind {
            Kind::Text(longest) => format!("string{}", bound(longest)),
            _ => self.type_name.clone(),
        };
        match self.count {
            Count::One => element,
            Count::Fixed(length) => format!("{element}[{length}]"),
            Count::Sequence(longest) => format!("{element}[{}]", bound(longest)),
        }
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}={}", self.type_name, self.name, self.value)
    }
}
