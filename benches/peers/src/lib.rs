//! The benchmarks' workloads, by hand and on other engines.

pub mod auctions;
pub mod chain;
mod noise;
pub mod windows;
pub mod with_renoir;
pub mod with_rxrust;
pub mod with_timely;

pub use noise::{scramble, tally};
