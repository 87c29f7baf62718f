//! The MD5 sums of types.

use std::collections::BTreeMap;
use std::sync::Arc;

use ::md5::{Digest, Md5};

use crate::msgs::{Dialect, Kind, Layout};

/// The sum of one message type, or of a service's request and response.
pub(super) fn sum(layouts: &[Arc<Layout>]) -> String {
    let mut known = BTreeMap::new();
    hex(&layouts.iter().map(|layout| text(layout, &mut known)).collect::<String>())
}

fn hex(text: &str) -> String {
    format!("{:x}", Md5::digest(text))
}

/// Constants, then fields, where a field's own sum stands for its type and its brackets.
fn text<'a>(layout: &'a Layout, known: &mut BTreeMap<&'a str, String>) -> String {
    let mut lines: Vec<_> = layout.constants.iter().map(ToString::to_string).collect();
    for field in &layout.fields {
        let written = match &field.kind {
            Kind::Message(inner) if !inner.is_primitive() => {
                let sum =
                    known.get(&*inner.name).cloned().unwrap_or_else(|| hex(&text(inner, known)));
                known.entry(&inner.name).or_insert(sum).clone()
            }
            _ => field.written_type(Dialect::Ros1),
        };
        lines.push(format!("{written} {}", field.name));
    }
    lines.join("\n")
}
