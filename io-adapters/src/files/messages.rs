//! Rows made from the messages of a topic or a recording, with cells picked by dotted paths.

use rhea_core::Timestamp;
use serde_json::Value;

use super::fault::Fault;
use super::json_rows::lacks;
use super::rows::Rows;

/// The current message's cells. There is no looking ahead: a survey sees this message alone.
#[derive(Clone)]
pub(super) struct MessageRow {
    paths: Vec<String>,
    cells: Vec<String>,
    is_surveyed: bool,
}

impl MessageRow {
    pub(super) fn new(paths: &[&str]) -> Self {
        Self {
            paths: paths.iter().map(|&path| path.into()).collect(),
            cells: Vec::new(),
            is_surveyed: false,
        }
    }

    /// The path `topic` is the message's topic and `topic.N` a level of it, and `value` is a bare
    /// payload, unless the message has such a field.
    pub(super) fn load(&mut self, topic: &str, payload: &Value) -> Result<(), Fault> {
        self.cells.clear();
        for path in &self.paths {
            let level = || topic.split('/').nth(path.strip_prefix("topic.")?.parse().ok()?);
            self.cells.push(match (find(payload, path), level()) {
                (Some(value), _) => cell(value),
                (None, Some(level)) => level.into(),
                _ if path == "topic" => topic.into(),
                _ if path == "value" && !payload.is_object() => cell(payload),
                _ => return Err(lacks(&payload.to_string(), path)),
            });
        }
        Ok(())
    }
}

/// A field's own name may hold dots, and may differ in case.
fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]);
    ends.into_iter().find_map(|end| {
        let name = &path[..end];
        let inner = match value {
            Value::Object(fields) => fields.get(name).or_else(|| {
                fields.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, it)| it)
            }),
            Value::Array(elements) => elements.get(name.parse::<usize>().ok()?),
            _ => None,
        }?;
        path.get(end + 1..).map_or(Some(inner), |rest| find(inner, rest))
    })
}

fn cell(value: &Value) -> String {
    let stamp = |seconds, nanos| {
        let nanos = value
            .get(seconds)?
            .as_i64()?
            .checked_mul(1_000_000_000)?
            .checked_add(value.get(nanos)?.as_i64()?)?;
        Some(Timestamp::from_nanos(nanos).to_string())
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => stamp("sec", "nanosec")
            .or_else(|| stamp("secs", "nsecs"))
            .unwrap_or_else(|| value.to_string()),
    }
}

impl Rows for MessageRow {
    fn advance(&mut self) -> Result<bool, Fault> {
        Ok(!std::mem::replace(&mut self.is_surveyed, true))
    }

    fn cell(&self, column: usize) -> &str {
        &self.cells[column]
    }

    fn width(&self) -> usize {
        self.cells.len()
    }

    fn line(&self) -> u64 {
        1
    }

    fn separator(&self) -> u8 {
        b','
    }

    fn is_ready(&self) -> bool {
        true
    }

    fn replay(&self) -> Result<Self, Fault> {
        Ok(self.clone())
    }
}
