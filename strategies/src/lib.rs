//! Rhea's built-in strategies.

pub mod profiler;

pub mod transport;
