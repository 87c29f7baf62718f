//! The same windows worked out the slow and obvious way, with none of Rhea's code.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;

const SECOND: i128 = 1_000_000_000;

pub struct Row {
    pub time: Timestamp,
    pub key: String,
    pub value: f64,
}

/// Lengths are in seconds.
#[derive(Clone, Copy)]
pub struct Windows {
    pub size: i128,
    pub slide: i128,
    pub lateness: i128,
    pub min: f64,
}

impl Windows {
    pub fn of(size: i128) -> Self {
        Self { size, slide: size, lateness: 0, min: f64::NEG_INFINITY }
    }

    pub fn flags(self) -> String {
        let Self { size, slide, lateness, min } = self;
        let mut flags = format!("--window {size}s --lateness {lateness}s");
        if slide != size {
            flags += &format!(" --slide {slide}s");
        }
        if min.is_finite() {
            flags += &format!(" --min {min}");
        }
        flags
    }
}

pub struct Expected {
    /// The values of each key and window start.
    pub windows: BTreeMap<(String, i128), Vec<f64>>,
    pub late: usize,
    size: i128,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    key: String,
    start: String,
    end: String,
    count: usize,
    mean: f64,
    min: f64,
    max: f64,
}

impl Expected {
    pub fn of(rows: &[Row], windows: Windows) -> Self {
        let (size, slide) = (windows.size * SECOND, windows.slide * SECOND);
        let mut expected = Self { windows: BTreeMap::new(), late: 0, size };
        let mut greatest = HashMap::new();
        for Row { time, key, value } in rows {
            let time = time.as_nanosecond();
            let greatest = greatest.entry(key).or_insert(time);
            *greatest = time.max(*greatest);
            if time < *greatest - windows.lateness * SECOND {
                expected.late += 1;
            } else if *value >= windows.min {
                let mut start = time.div_euclid(slide) * slide;
                while start + size > time {
                    expected.windows.entry((key.clone(), start)).or_default().push(*value);
                    start -= slide;
                }
            }
        }
        expected
    }

    #[track_caller]
    pub fn assert_is(&self, output: &str) {
        let nanos = |time: &str| time.parse::<Timestamp>().unwrap().as_nanosecond();
        let mut left = self.windows.clone();
        assert!(!left.is_empty());
        for text in output.lines() {
            let line: Line = serde_json::from_str(text).unwrap();
            let values = left.remove(&(line.key, nanos(&line.start)));
            let values = values.unwrap_or_else(|| panic!("unexpected or repeated: {text}"));
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            assert_eq!(nanos(&line.end) - nanos(&line.start), self.size, "{text}");
            assert_eq!(line.count, values.len(), "{text}");
            assert_eq!(Some(line.min), values.iter().copied().reduce(f64::min), "{text}");
            assert_eq!(Some(line.max), values.iter().copied().reduce(f64::max), "{text}");
            assert!((line.mean - mean).abs() <= 1e-9 * mean.abs().max(1.0), "{text}: {mean}");
        }
        assert_eq!(left.first_key_value(), None, "{} windows are missing", left.len());
    }
}
