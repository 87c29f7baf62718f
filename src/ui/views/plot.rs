//! `ui::plot`: recent values as lines.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use rhea_core::ops::Sink;
use rhea_core::{Data, Result, Timestamp};
use serde_json::json;

use super::{Plottable, Showing, View, line, shortened};

pub(super) const OP: &str = "ui_plot";
/// The readings of this many milliseconds make one point.
const STEP: i64 = 100;
pub(super) const MOST_POINTS: usize = 600;
pub(super) const MOST_LINES: usize = 8;

/// Plots each [`Plottable`] against its time of arrival, with a line for each name.
///
/// A line keeps 600 points, each with the last, least and greatest value of a tenth of a second, so
/// no spike is missed. The first 8 names get a line.
pub fn plot(title: impl Into<String>) -> Plot {
    Plot { title: title.into(), unit: String::new(), lines: BTreeMap::new(), left_out: 0 }
}

/// The sink that [`plot`] makes.
#[derive(Clone, Debug)]
#[must_use = "give it to `Stream::sink`"]
pub struct Plot {
    title: String,
    unit: String,
    lines: BTreeMap<String, VecDeque<Point>>,
    /// Readings that had no line, or no value.
    left_out: u64,
}

/// Milliseconds since 1970, then the last, the least and the greatest value.
type Point = (i64, f64, f64, f64);

impl Plot {
    /// Sets the unit of its values.
    pub fn unit(self, unit: impl Into<String>) -> Self {
        Self { unit: unit.into(), ..self }
    }

    fn add(&mut self, name: &str, at: i64, value: f64) {
        if self.lines.len() < MOST_LINES && value.is_finite() && !self.lines.contains_key(name) {
            self.lines.insert(name.to_owned(), VecDeque::new());
        }
        let Some(points) = self.lines.get_mut(name).filter(|_| value.is_finite()) else {
            self.left_out += 1;
            return;
        };
        match points.back_mut() {
            Some(last) if last.0 == at => *last = (at, value, last.2.min(value), last.3.max(value)),
            _ => {
                if points.len() == MOST_POINTS {
                    points.pop_front();
                }
                points.push_back((at, value, value, value));
            }
        }
    }
}

impl<T: Data + Plottable> Sink<T> for Plot {
    type Writer = Showing<Self>;

    fn op(&self) -> &'static str {
        OP
    }

    fn open(&self) -> Result<Self::Writer> {
        Ok(Showing::new(self.clone()))
    }
}

impl<T: Plottable> View<T> for Plot {
    fn absorb(&mut self, items: &mut Vec<T>, now: Timestamp) {
        let (at, mut name) = (now.as_millis() / STEP * STEP, String::new());
        for item in items {
            name.clear();
            item.series(&mut name);
            self.add(shortened(&name), at, item.value());
        }
    }

    fn render(self) -> Bytes {
        let Self { title, unit, lines, left_out } = self;
        let lines = Vec::from_iter(lines);
        line(json!({"title": title, "unit": unit, "lines": lines, "left_out": left_out}))
    }
}
