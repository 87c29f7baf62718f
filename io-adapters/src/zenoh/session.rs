//! How a flow joins a Zenoh network.

use std::path::PathBuf;
use std::time::Duration;

use rhea_core::{Error, Result, secs};
use zenoh::key_expr::KeyExpr;

use super::connection::{Router, TlsFiles};
use crate::net::Address;
use crate::payload::brief;

/// Where to connect or listen. Sources and sinks of one flow whose sessions are equal share one.
/// The default connects to `127.0.0.1:7447`. It never scouts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Session {
    pub(super) address: String,
    pub(super) listens: bool,
    tls: Option<[PathBuf; 3]>,
    insecure: bool,
    pub(super) give_up_after: Option<Duration>,
}

impl Default for Session {
    fn default() -> Self {
        Self::connect("127.0.0.1:7447")
    }
}

impl Session {
    /// A client of the router or peer at `HOST[:PORT]`.
    pub fn connect(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            listens: false,
            tls: None,
            insecure: false,
            give_up_after: None,
        }
    }

    /// A router at `HOST[:PORT]`, which others connect to. Off loopback it needs
    /// [`tls`](Self::tls) or [`insecure`](Self::insecure).
    pub fn listen(address: impl Into<String>) -> Self {
        Self { listens: true, ..Self::connect(address) }
    }

    /// Uses mutual TLS. The files are PEM.
    pub fn tls(
        self,
        ca_file: impl Into<PathBuf>,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        Self { tls: Some([ca_file.into(), certificate.into(), key.into()]), ..self }
    }

    /// Lets it listen off loopback in plain text, where anyone can read and publish.
    pub fn insecure(self) -> Self {
        Self { insecure: true, ..self }
    }

    /// Fails once there has been no connection for this long. By default it tries for ever.
    pub fn give_up_after(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { give_up_after: limit.into(), ..self }
    }

    pub(super) fn router(&self) -> Result<Router> {
        let address = Address::parse(&self.address, Some(7447)).map_err(|why| {
            Error::new(format!("`{}` is no Zenoh address: {why}", self.address))
                .help("write HOST:PORT")
        })?;
        let variable =
            |name| std::env::var_os(format!("RHEA_ZENOH_{name}_FILE")).map(PathBuf::from);
        let tls = self
            .tls
            .clone()
            .or_else(|| Some([variable("CA")?, variable("CERT")?, variable("KEY")?]));
        if self.listens && !address.is_loopback() && tls.is_none() && !self.insecure {
            return Err(Error::new(format!("Zenoh would listen at {address} in plain text")).help(
                "listen on loopback, give it certificates, or call `insecure` to let anyone in",
            ));
        }
        let (listen, dial) =
            if self.listens { (Some(address), vec![]) } else { (None, vec![address]) };
        let tls = tls.map(|[authority, certificate, key]| TlsFiles { authority, certificate, key });
        Ok(Router {
            listen,
            dial,
            tls,
            access_control: None,
            patience: secs(10),
            max_message: 256 << 20,
        })
    }
}

impl From<&str> for Session {
    fn from(address: &str) -> Self {
        Self::connect(address)
    }
}

impl From<&Self> for Session {
    fn from(session: &Self) -> Self {
        session.clone()
    }
}

pub(super) fn parse_key(text: &str) -> Result<KeyExpr<'static>> {
    KeyExpr::autocanonize(text.to_owned()).map_err(|_| {
        Error::new(format!("`{}` is no Zenoh key", brief(text))).help(
            "write one such as `plant/pump/rpm` or `plant/*/rpm`, with no empty level, # or ?",
        )
    })
}
