//! How a file is to be read.

use std::path::PathBuf;
use std::sync::Arc;

use rhea_core::ops::SourceStream;
use rhea_core::{Data, Stream};

use super::decode::Encoding;
use super::input::Input;
use super::readings::Pick;
use super::source::FileSource;
use super::{Columns, Decimal, Reading, TimeFormat, TimeZone, typed};
use crate::{Endpoint, EndpointOptions};

/// A file to read, with whatever cannot be detected about it.
///
/// These settings matter only on the machine that reads, and only that machine needs the file.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    pub(super) input: Input,
    /// What is read in place of a file.
    topic: Option<Endpoint>,
    pub(super) is_table: bool,
    pub(super) time_format: Option<TimeFormat>,
    pub(super) time_zone: TimeZone,
    pub(super) decimal: Option<Decimal>,
    pub(super) rate: Option<f64>,
}

impl Reader {
    /// Reads what `endpoint` names. Only a table or JSON Lines has an encoding and a rate.
    pub fn new(endpoint: &Endpoint) -> Self {
        match endpoint {
            Endpoint::Table(path) => Self::csv(path),
            Endpoint::JsonLines(path) => Self::jsonl(path),
            other => Self { topic: Some(other.clone()), ..Self::jsonl("") },
        }
    }

    /// Reads a table, whatever its separator and its name. The path `-` is standard input.
    pub fn csv(path: impl Into<PathBuf>) -> Self {
        Self { is_table: true, ..Self::jsonl(path) }
    }

    /// Reads JSON Lines. The path `-` is standard input.
    pub fn jsonl(path: impl Into<PathBuf>) -> Self {
        Self {
            input: Input::new(path),
            topic: None,
            is_table: false,
            time_format: None,
            time_zone: TimeZone::default(),
            decimal: None,
            rate: None,
        }
    }

    /// How times are spelt, where that is uncommon or ambiguous.
    pub fn time_format(self, format: impl Into<Option<TimeFormat>>) -> Self {
        Self { time_format: format.into(), ..self }
    }

    /// The zone of times that state no offset. The default is UTC.
    pub fn time_zone(self, time_zone: TimeZone) -> Self {
        Self { time_zone, ..self }
    }

    /// The decimal mark, where the file leaves it ambiguous.
    pub fn decimal(self, decimal: impl Into<Option<Decimal>>) -> Self {
        Self { decimal: decimal.into(), ..self }
    }

    /// The encoding, where it is not UTF-8, UTF-16 or Windows-1252.
    pub fn encoding(mut self, encoding: impl Into<Option<Encoding>>) -> Self {
        self.input.encoding = encoding.into();
        self
    }

    /// Emits at most so many rows a second.
    pub fn rate(self, rows_per_second: impl Into<Option<f64>>) -> Self {
        Self { rate: rows_per_second.into(), ..self }
    }

    /// Emits each row as a `T`. A struct's fields find their columns by name.
    ///
    /// - **Completion:** completes at the end of the file.
    /// - **Errors:** fails on a missing file or column, an ambiguity, or a file with no readable
    ///   row. Any other bad row goes to [`rejects`](SourceStream::rejects).
    /// - **Backpressure:** reads only as fast as its consumers take.
    #[track_caller]
    pub fn rows<T: Data>(self) -> SourceStream<T> {
        if let Some(endpoint) = &self.topic {
            return endpoint.read();
        }
        Stream::from_source(FileSource {
            reader: self,
            columns: Vec::new(),
            open: Arc::new(typed::open),
        })
    }

    /// Emits the number in `column` of each row, which needs no time. A row is rejected as by
    /// [`readings`](Self::readings).
    #[track_caller]
    pub fn values(self, column: impl Into<String>) -> SourceStream<f64> {
        self.picked(Columns::of_value(column), |reading| reading.value)
    }

    /// Emits a [`Reading`] from the `columns` of each row. A row whose value is not a finite
    /// number is rejected. Otherwise it behaves as [`rows`](Self::rows) does.
    #[track_caller]
    pub fn readings(self, columns: Columns) -> SourceStream<Reading> {
        self.picked(columns, |reading| reading)
    }

    /// The source itself applies `pick`, since a `map` behind it would have no rejects.
    #[track_caller]
    fn picked<T: Data>(self, columns: Columns, pick: impl Pick<T>) -> SourceStream<T> {
        if let Some(endpoint) = &self.topic {
            let messages = endpoint.read_messages(&EndpointOptions::default());
            return messages.convert(move || columns.converter(&self, pick));
        }
        let names = columns.names().into_iter().map(String::from).collect();
        Stream::from_source(FileSource {
            reader: self,
            columns: names,
            open: Arc::new(move |it| columns.open(it, pick)),
        })
    }
}
