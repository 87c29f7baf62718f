//! Rhea's built-in strategies.

pub mod distribution;
pub mod profiler;

pub mod transport;
