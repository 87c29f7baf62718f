//! Zenoh, as sources and sinks.
//!
//! ```
//! # use rhea_io as rhea;
//! use rhea::zenoh;
//!
//! let temperatures = zenoh::subscribe::<f64>("plant/*/temperature");
//! let alarms = temperatures.filter(|celsius| *celsius > 90.0).sink(zenoh::publish("plant/alarm"));
//! ```

#[doc(hidden)]
pub mod connection;
mod hub;
mod session;
mod sink;
mod source;

pub use crate::{Message, Payload};
pub use session::Session;
pub use sink::{Publisher, publish, publish_each, publish_to};
pub use source::{Subscription, subscribe};
