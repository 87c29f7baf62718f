//! Rhea's stream language, graph, executor and protocols, free of I/O.
//!
//! Programs use it through the `rhea` crate.

pub mod batch;
pub mod cluster;
pub mod codec;
pub mod config;
mod data;
mod error;
pub mod executor;
pub mod graph;
mod link;
pub mod operator;
pub mod ops;
pub mod plan;
pub mod share;
pub mod state;
pub mod status;
pub mod strategy;
mod stream;
pub mod testing;
mod time;

pub use data::{Data, Key};
pub use error::{Error, Result};
pub use stream::{Stream, Terminal};
pub use time::{Clock, Moment, Progress, Timestamp, VirtualClock, hours, millis, minutes, secs};
