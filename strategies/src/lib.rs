//! Rhea's built-in strategies.

pub mod distribution;
mod clock;
pub mod evaluation;
pub mod profiler;
pub mod serializer;

pub mod transport;

pub use clock::SystemClock;
