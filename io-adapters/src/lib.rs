//! Rhea's sources and sinks.
