//! `ui::gauge`: the latest value on a dial.

use std::ops::RangeInclusive;

use bytes::Bytes;
use rhea_core::ops::Sink;
use rhea_core::{Data, Error, Result, Timestamp};
use serde_json::json;

use super::{Plottable, Showing, View, line};

pub(super) const OP: &str = "ui_gauge";

/// Shows the latest [`Plottable`] on a dial that spans `range`.
pub fn gauge(title: impl Into<String>, range: RangeInclusive<f64>) -> Gauge {
    Gauge { title: title.into(), unit: String::new(), range, value: f64::NAN }
}

/// The sink that [`gauge`] makes.
#[derive(Clone, Debug)]
#[must_use = "give it to `Stream::sink`"]
pub struct Gauge {
    title: String,
    unit: String,
    range: RangeInclusive<f64>,
    value: f64,
}

impl Gauge {
    /// Sets the unit that follows the value.
    pub fn unit(self, unit: impl Into<String>) -> Self {
        Self { unit: unit.into(), ..self }
    }
}

impl<T: Data + Plottable> Sink<T> for Gauge {
    type Writer = Showing<Self>;

    fn op(&self) -> &'static str {
        OP
    }

    fn open(&self) -> Result<Self::Writer> {
        let width = self.range.end() - self.range.start();
        if !(width.is_finite() && width > 0.0) {
            return Err(Error::new(format!("a gauge cannot span {:?}", self.range))
                .help("give two finite numbers, the smaller first"));
        }
        Ok(Showing::new(self.clone()))
    }
}

impl<T: Plottable> View<T> for Gauge {
    fn absorb(&mut self, items: &mut Vec<T>, _: Timestamp) {
        self.value = items.last().map_or(self.value, T::value);
    }

    fn render(self) -> Bytes {
        let Self { title, unit, range, value } = self;
        let (min, max) = range.into_inner();
        line(json!({"title": title, "unit": unit, "min": min, "max": max, "value": value}))
    }
}
