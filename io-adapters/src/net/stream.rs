//! A TCP connection to a server, with TLS or without.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhea_core::{Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Address;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

/// The PEM files of a TLS client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TlsFiles {
    /// Whom to trust, in place of the system's authorities.
    pub authority: Option<PathBuf>,
    /// The client's own certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl TlsFiles {
    /// Fills what is not set from the variables `PREFIX_CA_FILE`, `_CERT_FILE` and `_KEY_FILE`.
    pub fn or_variables(self, prefix: &str) -> Self {
        let path = |name| variable(&format!("{prefix}_{name}_FILE")).map(PathBuf::from);
        Self {
            authority: self.authority.or_else(|| path("CA")),
            identity: self.identity.or_else(|| path("CERT").zip(path("KEY"))),
        }
    }

    pub fn load(&self) -> Result<Arc<ClientConfig>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authority {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        // Named outright, so that whatever provider the user's program installs does not matter.
        #[allow(deprecated, reason = "ring is the one provider that needs no cmake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions of TLS")
            .with_root_certificates(roots);
        let Some((certificate, key)) = &self.identity else {
            return Ok(Arc::new(builder.with_no_client_auth()));
        };
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
        let config = builder.with_client_auth_cert(certificates(certificate)?, secret);
        config.map(Arc::new).map_err(|error| unreadable(key, error))
    }
}

/// An environment variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => {
            Err(unreadable(path, "it has no certificate"))
        }
        read => read.map_err(|error| unreadable(path, error)),
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read `{}`: {why}", path.display()))
        .help("name a certificate or its key in PEM form, which this user may read")
}

/// The step at which connecting failed.
pub(crate) enum DialError {
    Tcp(io::Error),
    Tls(io::Error),
}

pub(crate) async fn dial(
    address: &Address,
    tls: Option<&Arc<ClientConfig>>,
) -> Result<Box<dyn Duplex>, DialError> {
    let tcp = TcpStream::connect((address.host(), address.port())).await.map_err(DialError::Tcp)?;
    tcp.set_nodelay(true).map_err(DialError::Tcp)?;
    let Some(tls) = tls else { return Ok(Box::new(tcp)) };
    let name = ServerName::try_from(address.host().to_owned());
    let name = name.map_err(|error| DialError::Tls(io::Error::other(error)))?;
    Ok(Box::new(TlsConnector::from(tls.clone()).connect(name, tcp).await.map_err(DialError::Tls)?))
}
