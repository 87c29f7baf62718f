//! Turns items into InfluxDB's points.

use std::collections::{BTreeMap, HashMap};

use rhea_core::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::payload::brief;

#[derive(Clone, Debug)]
pub(super) struct Points {
    measurement: String,
    /// The fields that are tags. With none named, all text is.
    pub tags: Option<Vec<String>>,
    /// How many points each series has had at the latest time.
    latest: (Timestamp, HashMap<String, i64>),
}

impl Points {
    /// Far more than a batch, whose items share an arrival time.
    const MAX_SERIES: usize = 100_000;

    pub fn new(measurement: String) -> Self {
        Self { measurement, tags: None, latest: (Timestamp::MIN, HashMap::new()) }
    }

    pub fn series(&self) -> Result<String, String> {
        if self.measurement.is_empty() || self.measurement.starts_with('#') {
            return Err("a measurement's name is not empty, and does not start with #".into());
        }
        escape(&self.measurement, &[',', ' '])
    }

    pub fn line(&mut self, item: Value, mut time: Timestamp) -> Result<String, String> {
        let mut leaves = BTreeMap::new();
        flatten(String::new(), item, &mut leaves);
        // InfluxDB refuses a field of this name.
        if let Some(own) = leaves.remove("time") {
            match as_time(&own) {
                Some(own) => time = own,
                None => drop(leaves.insert("time_".into(), own)),
            }
        }
        let (mut series, mut fields) = (self.series()?, Vec::new());
        for (name, value) in leaves {
            let (key, as_time) = (escape(&name, NAME_SYNTAX)?, as_time(&value));
            let is_tag = self
                .tags
                .as_ref()
                .map_or(value.is_string() && as_time.is_none(), |it| it.contains(&name));
            match (value, as_time) {
                (Value::String(text), _) if is_tag && text.is_empty() => {}
                (Value::String(text), _) if is_tag => {
                    series += &format!(",{key}={}", escape(&text, NAME_SYNTAX)?)
                }
                (value, _) if is_tag => series += &format!(",{key}={value}"),
                (_, Some(time)) => fields.push(format!("{key}={}", time.as_millis())),
                (Value::String(text), _) => {
                    let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
                    fields.push(format!("{key}=\"{text}\""));
                }
                // Every number is a float, so that 20 and 20.5 never clash in type.
                (value, _) => fields.push(format!("{key}={value}")),
            }
        }
        if fields.is_empty() {
            return Err("it has no finite number or other field to store".into());
        }
        let nanos = self.unique(&series, time);
        Ok(format!("{series} {} {nanos}\n", fields.join(",")))
    }

    /// A point replaces one of the same series and time, so those in a row go a nanosecond apart.
    fn unique(&mut self, series: &str, time: Timestamp) -> i64 {
        let (latest, counts) = &mut self.latest;
        if std::mem::replace(latest, time) != time || counts.len() >= Self::MAX_SERIES {
            counts.clear();
        }
        let earlier = counts.entry(series.into()).and_modify(|count| *count += 1).or_default();
        time.as_nanos().saturating_add(*earlier)
    }
}

const NAME_SYNTAX: &[char] = &[',', '=', ' '];

fn as_time(value: &Value) -> Option<Timestamp> {
    let text = value.as_str().filter(|text| text.as_bytes().get(10) == Some(&b'T'));
    text.and_then(|_| Timestamp::deserialize(value).ok())
}

fn escape(text: &str, syntax: &[char]) -> Result<String, String> {
    // Databases disagree on how to escape these.
    if text.contains(['\\', '\n', '\r']) {
        return Err(format!("the tag or name `{}` has a backslash or a line break", brief(text)));
    }
    Ok(text
        .chars()
        .flat_map(|c| syntax.contains(&c).then_some('\\').into_iter().chain([c]))
        .collect())
}

/// Lists the values inside `value` under dotted names. A bare value is named `value`.
fn flatten(name: String, value: Value, leaves: &mut BTreeMap<String, Value>) {
    let under = |inner: &dyn std::fmt::Display| {
        if name.is_empty() { inner.to_string() } else { format!("{name}.{inner}") }
    };
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            fields.into_iter().for_each(|(field, it)| flatten(under(&field), it, leaves))
        }
        Value::Array(all) => {
            all.into_iter().enumerate().for_each(|(at, it)| flatten(under(&at), it, leaves))
        }
        leaf => drop(leaves.insert(if name.is_empty() { "value".into() } else { name }, leaf)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text_and_no_point_hides_another() {
        let mut points = Points::new("a b".into());
        let mut line = |item| points.line(item, Timestamp::from_nanos(5));
        let item =
            json!({"key": "x,y=1 z", "at": "1970-01-01T00:00:01Z", "v": {"n": [2], "gap": null}});
        assert_eq!(line(item.clone()).unwrap(), "a\\ b,key=x\\,y\\=1\\ z at=1000,v.n.0=2 5\n");
        assert!(line(item).unwrap().ends_with(" 6\n"));
        assert_eq!(line(json!(1.5)).unwrap(), "a\\ b value=1.5 5\n");
        assert_eq!(
            line(json!({"time": "1970-01-01T00:00:01Z", "on": true})).unwrap(),
            "a\\ b on=true 1000000000\n"
        );
        assert!(line(json!({"key": "x\nevil v=1", "v": 1})).is_err());
        assert!(line(json!({"key": "x"})).is_err());
    }

    #[test]
    fn with_named_tags_other_text_is_a_field() {
        let mut points = Points { tags: Some(vec!["id".into()]), ..Points::new("m".into()) };
        let line = points.line(json!({"id": 7, "note": "a\"\\\nb"}), Timestamp::EPOCH);
        assert_eq!(line.unwrap(), "m,id=7 note=\"a\\\"\\\\\\nb\" 0\n");
    }
}
