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

/// Locks past a poisoning: a panic in one node must not spread to others that share a connection.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
