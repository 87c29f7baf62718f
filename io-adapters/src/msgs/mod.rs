//! ROS messages, for ROS 1, ROS 2 and recordings alike. No ROS install is needed.
//!
//! A message is read and written by its `.msg` definition, and its fields meet those of a Rust type
//! by name. So one struct serves both versions of ROS, a struct may leave out fields that it has no
//! use for, and `serde_json::Value` holds any message. See [`Message`] to add a type.

// Each adapter uses its own part of what is shared here.
#![cfg_attr(not(all(feature = "ros1", feature = "ros2")), allow(dead_code, unused_imports))]

mod blob;
mod codec;
mod decode;
mod definitions;
mod encode;
mod fault;
mod layout;
mod message;
mod packet;
mod parse;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use codec::{Decoder, Encoder};
pub(crate) use decode::decode;
pub use definitions::Definitions;
pub(crate) use encode::encode;
pub(crate) use layout::{Dialect, Kind, Layout};
pub(crate) use message::Typing;
pub use message::{Message, MessageType, Service};
pub use packet::{Channel, Encoding, Packet};
pub use types::{Covariance, Duration, Time};
pub use types::{geometry_msgs, nav_msgs, sensor_msgs, std_msgs, std_srvs, tf2_msgs};

/// The largest message that is read or written, in bytes.
#[doc(hidden)]
pub const MAX_MESSAGE: usize = 256 << 20;
