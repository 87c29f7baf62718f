//! MQTT.

#[doc(hidden)]
pub mod connection;
