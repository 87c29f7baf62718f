//! Your own sources and sinks, written as async code.
//!
//! Implement [`AsyncSource`] or [`AsyncSink`], and say with a [`Fault`] what each failure means.
//! Rhea batches, retries with back-off, counts and logs.
//!
//! ```
//! use rhea_core::{Stream, Timestamp};
//! use rhea_io::adapter::{self, AsyncSink, Fault};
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

mod fault;
mod retry;
mod sink;
mod source;
#[cfg(test)]
mod tests;

pub use fault::Fault;
pub use sink::{AsyncSink, RetryingSink, RetryingWriter, sink};
pub use source::{AsyncSource, RetryingReader, RetryingSource, source};
