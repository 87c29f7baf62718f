//! Tables and JSON Lines as sources and sinks, streamed in constant memory.
//!
//! Files are read as people save them: the separator, header line, encoding, decimal mark and
//! spelling of times are detected, and what stays ambiguous is an error that names the fix.
//!
//! ```
//! # mod rhea { pub use {rhea_core::*, rhea_io::*}; }
//! use rhea::Timestamp;
//! use rhea::files;
//!
//! #[derive(Clone, serde::Serialize, serde::Deserialize)]
//! struct Sample {
//!     time: Timestamp,
//!     celsius: f64,
//! }
//!
//! let samples = files::read_csv::<Sample>("boiler.csv");
//! let sinks = [
//!     samples.sink(files::jsonl("boiler.jsonl.gz")),
//!     samples.rejects().sink(files::csv("rejects.csv")),
//! ];
//! ```

mod cells;
mod decode;
mod each;
mod encode;
mod fault;
mod header;
mod input;
mod json_rows;
mod label;
mod lines;
mod messages;
mod names;
mod number;
mod options;
mod output;
mod pace;
mod parser;
mod readings;
mod rotating;
mod rows;
mod sink;
mod source;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod touched;
mod typed;

use std::path::PathBuf;

use rhea_core::Data;
use rhea_core::ops::SourceStream;

pub use self::decode::Encoding;
pub use self::each::{EachSink, each};
pub use self::label::Label;
pub use self::number::Decimal;
pub use self::options::Reader;
pub use self::readings::{Columns, Reading};
pub use self::rotating::{RotatingSink, rotating};
pub use self::sink::{FileSink, csv, jsonl};
pub use self::time::{TimeFormat, TimeZone};

/// The longest row that is read, in bytes. A longer one is rejected.
#[doc(hidden)]
pub const MAX_LINE: usize = 4 << 20;

/// Emits each row of a table as a `T`. [`Reader`] has the details and the options.
#[track_caller]
pub fn read_csv<T: Data>(path: impl Into<PathBuf>) -> SourceStream<T> {
    Reader::csv(path).rows()
}

/// Emits each line of JSON as a `T`. [`Reader`] has the details and the options.
#[track_caller]
pub fn read_jsonl<T: Data>(path: impl Into<PathBuf>) -> SourceStream<T> {
    Reader::jsonl(path).rows()
}
