//! Rhea's stream language, graph, executor and protocols, free of I/O.

pub mod config;
pub mod strategy;
