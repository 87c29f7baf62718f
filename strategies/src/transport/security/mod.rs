//! Certificates: where they are kept, and whom they name.

#[cfg(any(feature = "mqtt", feature = "quic", feature = "zenoh"))]
pub(crate) mod credentials;
mod directory;

pub use directory::{CertDir, PemPair};
