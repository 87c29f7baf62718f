//! Reads the text of `.msg` files, in the spelling of either ROS.

use serde_json::Value;

use super::layout::{Constant, Count};

/// A line that declares a field.
pub(super) struct Declared<'a> {
    pub type_name: &'a str,
    /// The `N` of `string<=N`.
    pub longest: Option<usize>,
    pub count: Count,
    pub name: &'a str,
    pub default: Option<Value>,
}

/// The constants and fields of one type.
pub(super) fn parse(text: &str) -> Result<(Vec<Constant>, Vec<Declared<'_>>), String> {
    let (mut constants, mut fields) = (Vec::new(), Vec::new());
    for (index, whole) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let line = whole.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            continue;
        }
        let wrong = || format!("line {} (`{line:.60}`) is not `type name`", index + 1);
        let (written, rest) = line.split_once(char::is_whitespace).ok_or_else(wrong)?;
        let rest = rest.trim_start();
        let (name, rest) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        if !is_identifier(name) {
            return Err(wrong());
        }
        if let Some(value) = rest.trim_start().strip_prefix('=') {
            // A string constant runs to the end of its line, through any `#`.
            let value = match whole.split_once('=') {
                Some((_, text)) if written == "string" => text,
                _ => value,
            };
            let (type_name, name, value) = (written.into(), name.into(), value.trim().into());
            constants.push(Constant { type_name, name, value });
        } else if rest.starts_with(|c: char| !c.is_whitespace()) {
            return Err(wrong());
        } else {
            let (type_name, longest, count) = split_type(written).ok_or_else(wrong)?;
            fields.push(Declared { type_name, longest, count, name, default: default(rest) });
        }
    }
    Ok((constants, fields))
}

fn split_type(written: &str) -> Option<(&str, Option<usize>, Count)> {
    let (element, count) = match written.split_once('[') {
        None => (written, Count::One),
        Some((element, "]")) => (element, Count::Sequence(None)),
        Some((element, length)) => {
            let length = length.strip_suffix(']')?;
            match length.strip_prefix("<=") {
                Some(longest) => (element, Count::Sequence(Some(longest.parse().ok()?))),
                None => (element, Count::Fixed(length.parse().ok()?)),
            }
        }
    };
    Some(match element.split_once("<=") {
        Some((element, longest)) => (element, Some(longest.parse().ok()?), count),
        None => (element, None, count),
    })
}

/// ROS 2 writes defaults almost as JSON does.
fn default(text: &str) -> Option<Value> {
    let text = text.trim();
    let as_json = || text.replace('\'', "\"").replace("True", "true").replace("False", "false");
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&as_json())).ok()
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_word)
}

/// Splits a text into its first definition, and those that follow under `MSG: package/Name` lines.
pub(super) fn sections(text: &str) -> (String, Vec<(&str, String)>) {
    let (mut first, mut rest) = (String::new(), Vec::<(&str, String)>::new());
    for line in text.lines().filter(|line| !line.starts_with("===")) {
        match line.strip_prefix("MSG:") {
            Some(name) => rest.push((name.trim(), String::new())),
            None => rest.last_mut().map_or(&mut first, |(_, text)| text).extend([line, "\n"]),
        }
    }
    (first, rest)
}
