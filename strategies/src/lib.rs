//! Rhea's built-in strategies.
//!
//! It is internal: programs use the `rhea` crate, and only what that exports is stable.

#![forbid(unsafe_code)]

mod clock;
pub mod distribution;
pub mod evaluation;
pub mod profiler;
pub mod serializer;
#[doc(hidden)]
pub mod store;
pub mod transport;

pub use clock::SystemClock;
