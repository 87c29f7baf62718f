//! Rhea's sources and sinks.
//!
//! It is internal: programs use the `rhea` crate, and only what that exports is stable.

#![forbid(unsafe_code)]

pub mod adapter;
#[cfg(any(feature = "files", feature = "mcap"))]
mod bookmark;
#[cfg(any(feature = "files", feature = "mcap"))]
mod disk;
mod endpoint;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "mcap")]
pub mod mcap;
#[cfg(feature = "mqtt")]
pub mod mqtt;
#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
pub mod msgs;
#[doc(hidden)]
pub mod net;
mod payload;
#[cfg(any(feature = "mqtt", feature = "zenoh"))]
mod pubsub;
#[cfg(any(feature = "ros1", feature = "ros2"))]
mod ros;
#[cfg(feature = "ros1")]
pub mod ros1;
#[cfg(feature = "ros2")]
pub mod ros2;
#[cfg(any(feature = "files", feature = "mqtt", feature = "zenoh"))]
mod template;
#[cfg(feature = "zenoh")]
pub mod zenoh;

pub use endpoint::{Endpoint, EndpointError, EndpointOptions, EndpointSink};
pub use payload::{Message, Payload};
use rhea_core::sync::lock;
