//! Rhea's stream language, graph, executor and protocols, free of I/O.
//!
//! It is internal: programs use the `rhea` crate, and only what that exports is stable.

#![forbid(unsafe_code)]

pub mod agg;
mod align;
pub mod batch;
pub mod cluster;
pub mod codec;
pub mod config;
pub mod crdt;
mod data;
mod debug;
#[doc(hidden)]
pub mod durable;
mod error;
mod event_time;
pub mod executor;
pub mod fleet;
pub mod graph;
mod keyed;
mod link;
pub mod operator;
pub mod ops;
pub mod pattern;
pub mod plan;
#[doc(hidden)]
pub mod pool;
pub mod replica;
pub mod schema;
pub mod share;
mod spare;
pub mod state;
pub mod status;
pub mod strategy;
mod stream;
#[doc(hidden)]
pub mod sync;
pub mod testing;
mod time;
pub mod window;

pub use align::Within;
pub use data::{Data, Key};
pub use error::{Error, Result};
pub use event_time::EventTime;
pub use fleet::{Gathered, MachineName};
pub use keyed::{Clip, Keyed, Presence};
pub use ops::{Local, Notice, Sender};
pub use pattern::{JoinPattern, Pattern};
pub use stream::{Handle, Stream, Terminal};
pub use time::{Clock, Moment, Progress, Timestamp, VirtualClock, hours, millis, minutes, secs};
pub use window::{Window, Windowed};
