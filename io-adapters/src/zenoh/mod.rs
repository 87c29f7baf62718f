//! Zenoh.

#[doc(hidden)]
pub mod connection;
