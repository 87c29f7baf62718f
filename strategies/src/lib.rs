//! Rhea's built-in strategies.

mod clock;
pub mod distribution;
pub mod evaluation;
pub mod profiler;
pub mod serializer;
pub mod transport;

pub use clock::SystemClock;
