//! Rhea's built-in strategies.

mod clock;
pub mod distribution;
pub mod evaluation;
pub mod profiler;
pub mod serializer;
#[doc(hidden)]
pub mod store;
pub mod transport;

pub use clock::SystemClock;
