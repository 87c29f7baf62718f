//! MQTT 3.1.1 and 5, as sources and sinks.
//!
//! ```
//! # use rhea_io as rhea;
//! use rhea::mqtt;
//!
//! let temperatures = mqtt::Subscription::new("plant/+/temperature").messages::<f64>();
//! let alarms = temperatures.filter(|message| message.payload > 90.0).sink(
//!     mqtt::publish_each("alarms/{}", |it: &mqtt::Message<f64>| [it.level(1).unwrap().into()])
//!         .body(|message| message.payload),
//! );
//! ```

mod broker;
#[doc(hidden)]
pub mod connection;
mod filter;
mod incoming;
mod link;
mod outgoing;
mod owed;
mod packet;
mod sink;
mod source;
mod task;

pub use crate::{Message, Payload};
pub use broker::{Broker, Qos, Version, Will};
pub use sink::{Publisher, publish, publish_each, publish_to};
pub use source::{Subscription, subscribe};
