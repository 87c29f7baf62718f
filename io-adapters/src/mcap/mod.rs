//! MCAP recordings as sources and sinks, streamed in constant memory.
//!
//! A channel is read as the same types as a live topic, so a flow runs unchanged on either.
//!
//! ```
//! # use rhea_io as rhea;
//! use rhea::mcap;
//! use rhea::msgs::sensor_msgs::LaserScan;
//!
//! let scans = mcap::read::<LaserScan>("run.mcap", "/scan");
//! let near = scans.filter(|scan| scan.ranges.iter().any(|range| *range < 0.5));
//! let stored = near.sink(mcap::write("near.mcap", "/scan"));
//! ```

mod resume;
mod scan;
mod sink;
mod source;
mod writer;

use std::path::PathBuf;

use rhea_core::Data;
use rhea_core::ops::SourceStream;

pub use scan::channels;
pub use sink::{Compression, McapSink};
pub use source::Reader;

/// Emits the messages of one topic at full speed. [`Reader`] has the details and the options.
#[track_caller]
pub fn read<T: Data>(path: impl Into<PathBuf>, topic: impl Into<String>) -> SourceStream<T> {
    Reader::new(path).topic(topic).items()
}

/// Records items under `topic`. [`McapSink`] has the details and the options.
pub fn write(path: impl Into<PathBuf>, topic: impl Into<String>) -> McapSink {
    McapSink::new(path).topic(topic)
}
