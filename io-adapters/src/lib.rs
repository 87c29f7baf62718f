//! Rhea's sources and sinks.

#[cfg(feature = "mqtt")]
pub mod mqtt;
#[doc(hidden)]
pub mod net;
#[cfg(feature = "zenoh")]
pub mod zenoh;
