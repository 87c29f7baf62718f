//! A sink that posts batches to an HTTP server: JSON Lines, or InfluxDB's line protocol.
//!
//! ```
//! # use rhea_io as rhea;
//! # use rhea_core::Stream;
//! use rhea::http;
//!
//! let readings = Stream::from_iter([serde_json::json!({"sensor": "boiler", "celsius": 71.5})]);
//! let stored = readings.sink(http::influx("http://127.0.0.1:8086/write?db=plant", "temperature"));
//! ```

mod client;
mod line_protocol;
mod sink;

pub(crate) use sink::by_url;
pub use sink::{HttpSink, influx, jsonl};
