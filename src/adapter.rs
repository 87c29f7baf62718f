//! Your own sources and sinks.
//!
//! Implement [`AsyncSource`] or [`AsyncSink`], and say with a [`Fault`] what each failure means.
//! Rhea batches, retries with back-off, counts and logs.
//!
//! ```
//! use rhea::adapter::{self, AsyncSink, Fault};
//! use rhea::prelude::*;
//!
//! struct Ledger(Vec<u32>);
//!
//! impl AsyncSink<u32> for Ledger {
//!     async fn write(&mut self, items: &[u32], _: &[Timestamp]) -> Result<(), Fault> {
//!         if items.contains(&13) {
//!             return Err(Fault::reject("13 is not allowed"));
//!         }
//!         self.0.extend(items);
//!         Ok(())
//!     }
//! }
//!
//! let stored = Stream::from_iter(0..20).sink(adapter::sink(|| Ledger(Vec::new())));
//! ```
//!
//! For full control, implement the poll-based [`Source`] or [`Sink`].

pub use rhea_core::executor::{End, Environment, Resources};
pub use rhea_core::ops::{OnStop, Read, Sink, SinkWriter, Source, SourceInfo, SourceReader};
pub use rhea_io::adapter::{
    AsyncSink, AsyncSource, Fault, RetryingSink, RetryingSource, sink, source,
};
