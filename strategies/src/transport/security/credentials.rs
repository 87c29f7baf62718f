//! One machine's certificate, checked at start: a peer that refuses it later seldom says why.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rhea_core::strategy::{Identity, TransportError};
use rhea_io::net::Address;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};

use super::CertDir;
use crate::transport::names::unescape;

/// How long before its end a certificate draws a warning.
const RENEW_WITHIN: Duration = Duration::from_secs(30 * 24 * 3600);

/// What to check when two machines do not accept each other.
pub(crate) const MISMATCH_HELP: &str = "give every machine its certificate and ca.pem from the \
    same `rhea certs` directory, and check both clocks; after a change of address or an expiry, \
    run `rhea certs --renew MACHINE`";

/// The fleet's authority, and this machine's certificate and key.
pub(crate) struct Credentials {
    pub roots: Arc<RootCertStore>,
    own: Arc<CertifiedKey>,
    clients: Arc<dyn ClientCertVerifier>,
}

impl Credentials {
    /// Loads them, if the flow has certificates. `listen` is where this machine is dialled.
    pub fn load(
        identity: Identity<'_>,
        listen: Option<&Address>,
    ) -> Result<Option<Self>, TransportError> {
        let Some(directory) = identity.config.security.certs.as_deref().map(CertDir) else {
            return Ok(None);
        };
        let (me, files) = (identity.machine, directory.machine(identity.machine));
        let copy = "run `rhea certs`, and copy ca.pem and this machine's .pem and .key here";
        let roots = Arc::new(read_roots(&directory.authority().certificate, copy)?);
        let chain = read_certificates(&files.certificate, copy)?;
        let key = PrivateKeyDer::from_pem_file(&files.key).map_err(|error| {
            // Any other error may quote a line of the key.
            let why = match error {
                rustls::pki_types::pem::Error::Io(error) => error.to_string(),
                _ => "it holds no private key".into(),
            };
            unreadable(&files.key, why, copy)
        })?;

        let unfit = |why: String| {
            TransportError::new(
                format!("the certificate {} {why}", files.certificate.display()),
                format!("run `rhea certs --renew {me}`, and copy the new files and ca.pem here"),
            )
        };
        let subject = Subject::of(&chain[0]).ok_or_else(|| unfit("names no machine".into()))?;
        if subject.machine != me {
            return Err(unfit(format!("is that of `{}`, not of `{me}`", subject.machine)));
        }
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider())
            .build()
            .map_err(|error| unfit(format!("has no usable authority: {error}")))?;
        if subject.remaining().is_zero() {
            return Err(unfit("has expired, or this computer's clock is wrong".into()));
        }
        // Judged no earlier than its start: a board with no clock boots in 1970, and must run on
        // until it learns the time.
        let when = UnixTime::since_unix_epoch(since_epoch().max(subject.starts));
        clients
            .verify_client_cert(&chain[0], &chain[1..], when)
            .map_err(|error| unfit(format!("is not signed by the ca.pem beside it: {error}")))?;
        if let Some(address) = listen.filter(|at| !at.is_unspecified() && !covers(&chain[0], at)) {
            return Err(unfit(format!("was not made for the address {address}")));
        }
        if subject.remaining() < RENEW_WITHIN {
            tracing::warn!("{}", unfit("expires within 30 days".into()));
        }
        let own = CertifiedKey::from_der(chain, key, &provider())
            .map_err(|error| unfit(format!("does not go with its key: {error}")))?;
        Ok(Some(Self { roots, own: Arc::new(own), clients }))
    }

    /// For dialling a server that one of `roots` signed.
    pub fn client(&self, roots: Arc<RootCertStore>) -> ClientConfig {
        let own = Arc::new(SingleCertAndKey::from(self.own.clone()));
        client_builder().with_root_certificates(roots).with_client_cert_resolver(own)
    }

    /// For accepting the fleet's machines and nobody else.
    pub fn server(&self) -> ServerConfig {
        let own = Arc::new(SingleCertAndKey::from(self.own.clone()));
        server_builder().with_client_cert_verifier(self.clients.clone()).with_cert_resolver(own)
    }
}

/// What a certificate says of its holder.
pub(crate) struct Subject {
    pub machine: String,
    starts: Duration,
    ends: Duration,
}

impl Subject {
    pub fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let name = parsed.subject().iter_common_name().next()?.as_str().ok()?;
        let time = |time: x509_parser::time::ASN1Time| {
            Duration::from_secs(time.timestamp().try_into().unwrap_or(0))
        };
        Some(Self {
            machine: unescape(name)?.into_owned(),
            starts: time(parsed.validity().not_before),
            ends: time(parsed.validity().not_after),
        })
    }

    /// How long the certificate is still good for.
    pub fn remaining(&self) -> Duration {
        self.ends.saturating_sub(since_epoch())
    }
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn covers(certificate: &CertificateDer<'_>, address: &Address) -> bool {
    match (ParsedCertificate::try_from(certificate), ServerName::try_from(address.host())) {
        (Ok(parsed), Ok(name)) => rustls::client::verify_server_name(&parsed, &name).is_ok(),
        _ => false,
    }
}

/// Named outright, so that whatever provider the user's program installs does not matter.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what Zenoh uses too")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn client_builder() -> ConfigBuilder<ClientConfig, rustls::WantsVerifier> {
    ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS")
}

pub(crate) fn server_builder() -> ConfigBuilder<ServerConfig, rustls::WantsVerifier> {
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS")
}

/// The authorities in a PEM file.
pub(crate) fn read_roots(path: &Path, help: &str) -> Result<RootCertStore, TransportError> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path, help)? {
        roots.add(certificate).map_err(|error| unreadable(path, error, help))?;
    }
    Ok(roots)
}

/// At least one certificate.
fn read_certificates(
    path: &Path,
    help: &str,
) -> Result<Vec<CertificateDer<'static>>, TransportError> {
    let pem = std::fs::read(path).map_err(|error| unreadable(path, error, help))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(unreadable(path, "it holds no certificate in PEM form", help)),
    }
}

pub(crate) fn unreadable(path: &Path, why: impl std::fmt::Display, help: &str) -> TransportError {
    TransportError::new(format!("cannot read {}: {why}", path.display()), help)
}
