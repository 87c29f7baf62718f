//! What every network connection of Rhea's own crates needs.

mod address;
mod backoff;
mod broker_url;
mod outage;
#[cfg(any(feature = "http", feature = "mqtt"))]
pub(crate) mod stream;
mod url;

pub use address::Address;
pub use backoff::Backoff;
pub use broker_url::BrokerUrl;
pub use outage::Outage;
pub(crate) use outage::gave_up;
pub(crate) use url::HttpUrl;
