//! A distributed dataflow engine for robots, sensors and servers.
//!
//! Write one typed [`Stream`] program, list its sinks in a [`Flow`], and run it. `rhea.toml`
//! decides whether that is one process or a fleet.
//!
//! ```
//! use rhea::prelude::*;
//!
//! let even_squares = Stream::from_iter(1u64..).map(|n| n * n).filter(|n| n % 2 == 0);
//! assert_eq!(even_squares.take(3).to_vec()?, [4, 16, 36]);
//! # Ok::<(), rhea::Error>(())
//! ```

mod args;
pub mod config;
#[doc(hidden)]
pub mod control;
mod flow;
mod leave;
mod registry;
mod runtime;
pub mod simulation;
mod suggest;
#[cfg(feature = "ui")]
pub mod ui;

pub use args::{Args, ExplainFormat, LogFormat};
pub use flow::Flow;
pub use leave::{Items, Iter, Leave};
pub use registry::Registry;
pub use rhea_core::config::Delivery;
pub use rhea_core::status::Status;
pub use rhea_core::*;
pub use rhea_io::adapter;
#[cfg(feature = "files")]
pub use rhea_io::files;
#[cfg(feature = "http")]
pub use rhea_io::http;
#[cfg(feature = "mcap")]
pub use rhea_io::mcap;
#[cfg(feature = "mqtt")]
pub use rhea_io::mqtt;
#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
pub use rhea_io::msgs;
#[cfg(feature = "ros1")]
pub use rhea_io::ros1;
#[cfg(feature = "ros2")]
pub use rhea_io::ros2;
#[cfg(feature = "zenoh")]
pub use rhea_io::zenoh;
pub use rhea_io::{Endpoint, EndpointError, EndpointOptions, EndpointSink, Message, Payload};
pub use rhea_optimizers::{Planned, Savings};
pub use runtime::{FlowHandle, RunError, Running};

/// What nearly every program needs: `use rhea::prelude::*`.
pub mod prelude {
    #[cfg(feature = "files")]
    pub use crate::files;
    #[cfg(feature = "mqtt")]
    pub use crate::mqtt;
    pub use crate::ops::Sink as _;
    pub use crate::pattern::{Cut, JoinPattern, Pattern};
    pub use crate::{Delivery, Flow, Leave as _, Stream, Timestamp, hours, millis, minutes, secs};
    pub use crate::{Gathered, Keyed, MachineName, Window, Windowed, Within, agg};
}

#[cfg(doctest)]
mod manual;
