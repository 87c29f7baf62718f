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
    authority: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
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
            authority: None,
            identity: None,
            insecure: false,
            give_up_after: None,
        }
    }

    /// A router at `HOST[:PORT]`, which others connect to. Off loopback it needs
    /// a [`certificate`](Self::certificate) or [`insecure`](Self::insecure).
    pub fn listen(address: impl Into<String>) -> Self {
        Self { listens: true, ..Self::connect(address) }
    }

    /// Trusts the authority in this PEM file. TLS is mutual, so it needs a
    /// [`certificate`](Self::certificate) too.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { authority: Some(path.into()), ..self }
    }

    /// Shows the other side a certificate. Both files are PEM. It needs a
    /// [`ca_file`](Self::ca_file) too.
    pub fn certificate(self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { identity: Some((certificate.into(), key.into())), ..self }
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
        let tls = self.tls_files()?;
        if self.listens && !address.is_loopback() && tls.is_none() && !self.insecure {
            return Err(Error::new(format!("Zenoh would listen at {address} in plain text")).help(
                "listen on loopback, give it certificates, or call `insecure` to let anyone in",
            ));
        }
        let (listen, dial) =
            if self.listens { (Some(address), vec![]) } else { (None, vec![address]) };
        Ok(Router {
            listen,
            dial,
            tls,
            access_control: None,
            patience: secs(10),
            max_message: 256 << 20,
        })
    }

    fn tls_files(&self) -> Result<Option<TlsFiles>> {
        let variable =
            |name| std::env::var_os(format!("RHEA_ZENOH_{name}_FILE")).map(PathBuf::from);
        let authority = self.authority.clone().or_else(|| variable("CA"));
        let (certificate, key) = (variable("CERT"), variable("KEY"));
        let is_asked_for = authority.is_some()
            || self.identity.is_some()
            || certificate.is_some()
            || key.is_some();
        let identity = self.identity.clone().or(certificate.zip(key));
        match authority.zip(identity) {
            Some((authority, (certificate, key))) => {
                Ok(Some(TlsFiles { authority, certificate, key }))
            }
            // Whoever asks for TLS must not get plain text.
            None if is_asked_for => {
                Err(Error::new("Zenoh's TLS needs both an authority and a certificate").help(
                    "call both `ca_file` and `certificate`, or set all of RHEA_ZENOH_CA_FILE, \
                    RHEA_ZENOH_CERT_FILE and RHEA_ZENOH_KEY_FILE",
                ))
            }
            None => Ok(None),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_tls_files_is_refused_rather_than_plain_text() {
        let trusting = Session::default().ca_file("ca.pem");
        for half in [trusting.clone(), Session::default().certificate("own.pem", "own.key")] {
            assert!(half.router().is_err_and(|error| error.cause().contains("needs both")));
        }
        let tls = trusting.certificate("own.pem", "own.key").router().unwrap().tls.unwrap();
        let files = [tls.authority, tls.certificate, tls.key];
        assert_eq!(files, ["ca.pem", "own.pem", "own.key"].map(PathBuf::from));
    }
}
