//! Turns items into lines of JSON or rows of a table.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::fault::quoted;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Encoder {
    JsonLines,
    Table(TableEncoder),
}

impl Encoder {
    pub(super) fn table(separator: u8) -> Self {
        Self::Table(TableEncoder { separator, columns: None })
    }

    /// Appends all of `item` or none of it.
    pub(super) fn encode(
        &mut self,
        item: &impl Serialize,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let start = out.len();
        let result = match self {
            Self::JsonLines => serde_json::to_writer(&mut *out, item).map_err(|it| it.to_string()),
            Self::Table(table) => table.encode(item, out),
        };
        match result {
            Ok(()) => out.push(b'\n'),
            Err(_) => out.truncate(start),
        }
        result
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TableEncoder {
    separator: u8,
    /// The fields of the first item.
    columns: Option<Vec<String>>,
}

impl TableEncoder {
    fn encode(&mut self, item: &impl Serialize, out: &mut Vec<u8>) -> Result<(), String> {
        let json = serde_json::value::to_raw_value(item).map_err(|it| it.to_string())?;
        let mut cells = Vec::new();
        flatten(None, &json, &mut cells).map_err(|it| it.to_string())?;
        let columns = self.columns.get_or_insert_with(|| {
            let names = cells.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
            write_row(names.iter().map(|name| as_text(name.clone()).into()), self.separator, out);
            out.push(b'\n');
            names
        });
        let mut row = vec![Cow::Borrowed(""); columns.len()];
        for (index, (name, cell)) in cells.into_iter().enumerate() {
            let same_place = (columns.get(index) == Some(&name)).then_some(index);
            match same_place.or_else(|| columns.iter().position(|column| *column == name)) {
                Some(column) => row[column] = cell,
                None if cell.is_empty() => {}
                None => {
                    let name = quoted(&name);
                    return Err(format!("an item has the field {name}, which the first had not"));
                }
            }
        }
        write_row(row.into_iter(), self.separator, out);
        Ok(())
    }
}

fn write_row<'a>(
    cells: impl ExactSizeIterator<Item = Cow<'a, str>>,
    separator: u8,
    out: &mut Vec<u8>,
) {
    let is_alone = cells.len() == 1;
    // Every common separator is quoted, since a spreadsheet may split at any of them.
    let is_special = |byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            out.push(separator);
        }
        if cell.bytes().any(is_special) || cell.trim() != cell || (is_alone && cell.is_empty()) {
            out.extend(format!("\"{}\"", cell.replace('"', "\"\"")).bytes());
        } else {
            out.extend(cell.bytes());
        }
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn as_text(text: String) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !text.parse::<f64>().is_ok_and(f64::is_finite) {
        format!("'{text}")
    } else {
        text
    }
}

/// Lists the cells of `value` under dotted names. A list inside an item stays one cell of JSON.
fn flatten<'a>(
    name: Option<String>,
    value: &'a RawValue,
    cells: &mut Vec<(String, Cow<'a, str>)>,
) -> serde_json::Result<()> {
    let json = value.get();
    let cell = match json.as_bytes() {
        [b'{', ..] => {
            return Fields::deserialize(value)?.0.into_iter().try_for_each(|(field, value)| {
                let prefix = name.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
                flatten(Some(prefix + &field), value, cells)
            });
        }
        [b'[', ..] if name.is_none() => {
            let mut elements = Vec::<&RawValue>::deserialize(value)?.into_iter().enumerate();
            return elements
                .try_for_each(|(at, value)| flatten(Some(at.to_string()), value, cells));
        }
        [b'"', ..] => as_text(String::deserialize(value)?).into(),
        b"null" => "".into(),
        _ => json.into(),
    };
    cells.push((name.unwrap_or_else(|| "value".into()), cell));
    Ok(())
}

/// An object's fields in the order they were written, which `serde_json::Map` does not keep.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
