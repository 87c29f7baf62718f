//! Certificates: where they are kept, and whom they name.

#[cfg(any(feature = "mqtt", feature = "quic", feature = "zenoh"))]
pub(crate) mod credentials;
mod directory;

pub use directory::{CertDir, PemPair};

/// Refuses a certificate that QUIC or Zenoh would refuse at the start, and opens no port.
#[cfg(any(feature = "quic", feature = "zenoh"))]
pub fn check(
    identity: rhea_core::strategy::Identity<'_>,
) -> Result<(), rhea_core::strategy::TransportError> {
    if !["quic", "zenoh"].contains(&identity.config.strategies.distribution.as_str()) {
        return Ok(());
    }
    let addresses = super::topology::addresses(identity.config)?;
    credentials::Credentials::load(identity, addresses.get(identity.machine)).map(drop)
}
