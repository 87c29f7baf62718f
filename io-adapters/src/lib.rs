//! Rhea's sources and sinks.

mod endpoint;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "mqtt")]
pub mod mqtt;
#[doc(hidden)]
pub mod net;
#[cfg(feature = "zenoh")]
pub mod zenoh;

pub use endpoint::{Endpoint, EndpointError};
