//! Sensor readings, picked from columns that are named at run time.

use rhea_core::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fault::Fault;
use super::json_rows::JsonRows;
use super::label::Label;
use super::messages::MessageRow;
use super::number::{Numbers, not_a_number};
use super::options::Reader;
use super::parser::{Parser, parser};
use super::rows::Rows;
use super::table::Table;
use super::time::{TimeColumns, Times};
use crate::Message;
use crate::payload::brief;

/// One value of one sensor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// When it was measured.
    pub time: Timestamp,
    /// Which sensor it is from. Empty if no column says.
    pub key: Label,
    /// A finite number.
    pub value: f64,
}

impl Reading {
    /// A reading of the sensor `key`.
    #[inline]
    pub fn new(time: Timestamp, key: &str, value: f64) -> Self {
        Self { time, key: key.into(), value }
    }
}

/// Takes from a reading what its source emits.
pub(super) trait Pick<T>: Fn(Reading) -> T + Copy + Send + Sync + 'static {}

impl<T, F: Fn(Reading) -> T + Copy + Send + Sync + 'static> Pick<T> for F {}

/// Where a row keeps the parts of a [`Reading`]: names of columns, or dotted paths into JSON such
/// as `imu.accel.0`.
#[derive(Clone, Debug)]
pub struct Columns {
    /// Absent only where the values alone are read.
    time: Option<String>,
    time_of_day: Option<String>,
    key: Option<String>,
    value: String,
}

impl Columns {
    /// The columns of the time and of the value.
    pub fn new(time: impl Into<String>, value: impl Into<String>) -> Self {
        Self { time: Some(time.into()), ..Self::of_value(value) }
    }

    pub(super) fn of_value(value: impl Into<String>) -> Self {
        Self { time: None, time_of_day: None, key: None, value: value.into() }
    }

    /// The column that names the sensor.
    #[must_use]
    pub fn key<'a>(self, key: impl Into<Option<&'a str>>) -> Self {
        Self { key: key.into().map(String::from), ..self }
    }

    /// A second column of the time, which is joined to the first with a space.
    #[must_use]
    pub fn time_of_day<'a>(self, column: impl Into<Option<&'a str>>) -> Self {
        Self { time_of_day: column.into().map(String::from), ..self }
    }

    pub(super) fn names(&self) -> Vec<&str> {
        let names =
            [self.time.as_ref(), self.time_of_day.as_ref(), self.key.as_ref(), Some(&self.value)];
        names.into_iter().flatten().map(String::as_str).collect()
    }

    /// Makes a reading of each message, or says where and why it cannot.
    pub(super) fn converter<T, P: Pick<T>>(
        &self,
        reader: &Reader,
        pick: P,
    ) -> impl FnMut(Message<Value>) -> Result<T, (String, String)> + use<T, P> {
        let names = self.names();
        let (mut row, mut read) =
            (MessageRow::new(&names), self.reading(reader, (0..names.len()).collect(), pick));
        let mut made = Vec::new();
        move |Message { topic, payload, .. }| {
            let outcome = row.load(&topic, &payload).and_then(|()| read(&row, &mut made));
            outcome.map(|()| made.swap_remove(0)).map_err(|fault| {
                let cause = match fault {
                    Fault::Row(cause) => cause,
                    Fault::Fatal { cause, help } => format!("{cause}; {help}"),
                };
                (format!("topic `{}`", brief(topic)), cause)
            })
        }
    }

    pub(super) fn open<T: 'static>(
        &self,
        reader: &Reader,
        pick: impl Pick<T>,
    ) -> Result<Box<dyn Parser<T>>, Fault> {
        let names = self.names();
        if !reader.is_table {
            let rows = JsonRows::open(&reader.input, &names)?;
            return Ok(parser(
                &reader.input,
                rows,
                self.reading(reader, (0..names.len()).collect(), pick),
            ));
        }
        let table = Table::open(&reader.input, &names)?;
        let header = table.header();
        let position = |name: &&str| header.position(name)?.ok_or_else(|| header.lacks(name));
        let positions = names.iter().map(position).collect::<Result<_, _>>()?;
        Ok(parser(&reader.input, table, self.reading(reader, positions, pick)))
    }

    /// `positions` are those of the time, the time of day, the key and the value, where named.
    fn reading<R: Rows, T, P: Pick<T>>(
        &self,
        reader: &Reader,
        positions: Vec<usize>,
        pick: P,
    ) -> impl FnMut(&R, &mut Vec<T>) -> Result<(), Fault> + use<R, T, P> {
        let value = positions[positions.len() - 1];
        let key = self.key.as_ref().map(|_| positions[positions.len() - 2]);
        let second = self.time_of_day.as_ref().map(|_| positions[1]);
        let mut times = Times::new(TimeColumns { first: positions[0], second }, reader);
        let mut numbers = Numbers::new(reader.decimal);
        let names = self.clone();
        move |row, items| {
            let key = key.map_or("", |key| row.trimmed(key));
            // The time comes first: a row without a value still shows that an hour repeats.
            let time = match &names.time {
                Some(name) => times.read(row, key).map_err(|fault| fault.in_column(name))?,
                None => 0,
            };
            match numbers.read(row, value) {
                Ok(value) if value.is_finite() => {
                    items.push(pick(Reading::new(Timestamp::from_nanos(time), key, value)));
                    Ok(())
                }
                Ok(_) => Err(not_a_number(row.cell(value)).in_column(&names.value)),
                Err(fault) => Err(fault.in_column(&names.value)),
            }
        }
    }
}
