//! What every network connection of Rhea's own crates needs.

mod address;
mod backoff;
mod broker_url;
mod outage;

pub use address::Address;
pub use backoff::Backoff;
pub use broker_url::BrokerUrl;
pub use outage::Outage;
