//! Reads JSON Lines, and picks cells from each line by dotted paths.

use std::fmt::{self, Write};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::fault::{Fault, quoted};
use super::input::Input;
use super::lines::{Lines, Peek};
use super::names;
use super::rows::{Rows, has_row};
use super::split::trim;

/// One path, and what the current line has there.
#[derive(Clone, Default)]
struct Pick {
    path: String,
    cell: String,
    found: Found,
}

/// How well a field's name matched. A better match replaces a worse one.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Found {
    #[default]
    No,
    InAnotherCase,
    Exactly,
}

pub(super) struct JsonRows {
    lines: Lines,
    picks: Vec<Pick>,
    /// The path of the field being visited.
    path: String,
}

impl JsonRows {
    /// With no `paths`, lines are not parsed.
    pub(super) fn open(input: &Input, paths: &[&str]) -> Result<Self, Fault> {
        let picks = paths.iter().map(|&path| Pick { path: path.into(), ..Pick::default() });
        Ok(Self { lines: Lines::open(input)?, picks: picks.collect(), path: String::new() })
    }

    /// The current line's JSON.
    pub(super) fn text(&self) -> &str {
        content(&self.lines)
    }

    fn pick(&mut self) -> Result<(), Fault> {
        self.picks.iter_mut().for_each(|pick| pick.found = Found::No);
        self.path.clear();
        let line = content(&self.lines);
        let mut json = serde_json::Deserializer::from_str(line);
        let picker = Picker { picks: &mut self.picks, path: &mut self.path };
        picker.deserialize(&mut json).and_then(|()| json.end()).map_err(|e| explain(line, &e))?;
        match self.picks.iter().find(|pick| pick.found == Found::No) {
            Some(missing) => Err(lacks(line, &missing.path)),
            None => Ok(()),
        }
    }
}

/// The line last taken, less the comma that an array's elements end in.
fn content(lines: &Lines) -> &str {
    let line = trim(lines.taken().strip_suffix('\n').unwrap_or_default());
    line.strip_suffix(',').unwrap_or(line)
}

/// Says why `line` is not the JSON that was expected.
pub(super) fn explain(line: &str, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let message: String = message.chars().take(200).collect();
    Fault::Row(match line {
        "[" | "{" => "a JSON value spans several lines; `jq -c` puts each on one".into(),
        _ if error.is_data() => message,
        _ => format!("it is not JSON: {message} at character {}", error.column()),
    })
}

pub(super) fn lacks(line: &str, path: &str) -> Fault {
    fn collect(value: &Value, path: String, paths: &mut Vec<String>) {
        let Value::Object(fields) = value else { return paths.push(path) };
        for (name, value) in fields {
            let dot = if path.is_empty() { "" } else { "." };
            collect(value, format!("{path}{dot}{name}"), paths);
        }
    }
    if line.starts_with("[{") {
        return Fault::Row("it is an array; `jq -c '.[]'` gives each element a line".into());
    }
    let mut paths = Vec::new();
    collect(&serde_json::from_str(line).unwrap_or_default(), String::new(), &mut paths);
    let mut cause = format!("it has no field {}", quoted(path));
    if paths.iter().any(|path| !path.is_empty()) {
        cause += &format!(", only {}", names::list(&paths));
    }
    if let Some(near) = names::nearest(path, &paths) {
        cause += &format!("; did you mean {}?", quoted(near));
    }
    Fault::Row(cause)
}

impl Rows for JsonRows {
    fn advance(&mut self) -> Result<bool, Fault> {
        loop {
            match self.lines.peek(0)? {
                Peek::Line(end) => self.lines.take(end, 1),
                Peek::TooFar => return Err(self.lines.skip_long_line()),
                Peek::End => return Ok(false),
            }
            if !self.text().is_empty() {
                return if self.picks.is_empty() { Ok(true) } else { self.pick().map(|()| true) };
            }
        }
    }

    fn cell(&self, column: usize) -> &str {
        &self.picks[column].cell
    }

    fn width(&self) -> usize {
        self.picks.len()
    }

    fn line(&self) -> u64 {
        self.lines.next_line() - 1
    }

    fn raw(&self) -> &str {
        self.lines.taken()
    }

    fn separator(&self) -> u8 {
        b','
    }

    fn is_ready(&self) -> bool {
        has_row(self.lines.unread(), b',')
    }

    fn replay(&self) -> Result<Self, Fault> {
        Ok(Self { lines: self.lines.replay()?, picks: self.picks.clone(), path: String::new() })
    }
}

/// Walks one value, and enters only the fields that lead to a pick.
struct Picker<'a> {
    picks: &'a mut [Pick],
    path: &'a mut String,
}

impl Picker<'_> {
    /// Whether some pick is at the current path or under it.
    fn is_wanted(&self) -> bool {
        self.picks.iter().any(|pick| match pick.path.split_at_checked(self.path.len()) {
            Some((start, rest)) => {
                start.eq_ignore_ascii_case(self.path) && (rest.is_empty() || rest.starts_with('.'))
            }
            None => false,
        })
    }

    fn field(&mut self, value: &RawValue) -> serde_json::Result<()> {
        let json = value.get();
        for pick in self.picks.iter_mut() {
            let found = match &pick.path {
                path if path == self.path => Found::Exactly,
                path if path.eq_ignore_ascii_case(self.path) => Found::InAnotherCase,
                _ => Found::No,
            };
            if found > pick.found {
                pick.found = found;
                pick.cell.clear();
                match json.as_bytes() {
                    b"null" => {}
                    [b'"', ..] => {
                        Append(&mut pick.cell).deserialize(value)?;
                    }
                    // A number stays as written, so that a time keeps all its digits.
                    _ => pick.cell.push_str(json),
                }
            }
        }
        if json.starts_with(['{', '[']) {
            self.path.push('.');
            Picker { picks: self.picks, path: self.path }.deserialize(value)?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Picker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Picker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let parent = self.path.len();
        while map.next_key_seed(Append(self.path))?.is_some() {
            if self.is_wanted() {
                self.field(map.next_value()?).map_err(serde::de::Error::custom)?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
            self.path.truncate(parent);
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
        let (parent, mut index) = (self.path.len(), 0);
        while let Some(element) = elements.next_element()? {
            write!(self.path, "{index}").expect("a string takes any text");
            if self.is_wanted() {
                self.field(element).map_err(serde::de::Error::custom)?;
            }
            self.path.truncate(parent);
            index += 1;
        }
        Ok(())
    }
}

/// Appends a JSON string to a buffer that is reused.
struct Append<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_str(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.push_str(text);
        Ok(())
    }
}
