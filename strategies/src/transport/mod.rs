//! The transports that carry frames between processes.

// Each transport uses its own share of the common modules.
#![cfg_attr(not(all(feature = "mqtt", feature = "quic", feature = "zenoh")), allow(dead_code))]

mod memory;
#[cfg(feature = "mqtt")]
mod mqtt;
#[doc(hidden)]
pub mod names;
mod problems;
mod queue;
#[cfg(feature = "quic")]
mod quic;
#[doc(hidden)]
pub mod security;
#[doc(hidden)]
pub mod topology;
#[cfg(feature = "zenoh")]
mod zenoh;

use std::time::Duration;

#[cfg(feature = "mqtt")]
pub use self::mqtt::Mqtt;
#[cfg(feature = "quic")]
pub use self::quic::Quic;
#[cfg(feature = "zenoh")]
pub use self::zenoh::Zenoh;
pub use memory::Memory;
use rhea_core::config::Config;
use rhea_core::sync::lock;

/// How long closing waits for queued frames to leave.
const LINGER: Duration = Duration::from_secs(1);

/// The most machines that one machine keeps a path to.
const MAX_PEERS: usize = 4096;

/// How long a path may be silent before it is dropped and dialled again.
fn patience(config: &Config) -> Duration {
    config.links.down_after.clamp(Duration::from_secs(3), Duration::from_secs(600))
}
