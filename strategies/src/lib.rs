//! Rhea's built-in strategies.

pub mod profiler;
