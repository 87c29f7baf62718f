//! The fleet's certificate authority, and what it signs.

use std::net::IpAddr;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rhea_io::net::Address;
use rhea_strategies::transport::security::{CertDir, PemPair};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

use super::files::{self, Existing, Readers};
use crate::error::Error;

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_DAYS: u32 = 30 * 365;

pub(super) struct Authority(Issuer<'static, KeyPair>);

/// Whom a certificate is for.
pub(super) struct Holder {
    pub common_name: String,
    /// Where it is dialled, if it listens.
    pub address: Option<Address>,
    /// Whether it may dial others.
    pub dials: bool,
    pub files: PemPair,
}

impl Authority {
    /// Makes a new authority, unless there is any trace of an old one. Returns whether it did.
    pub fn create_if_absent(directory: CertDir<'_>) -> Result<bool, Error> {
        let own = directory.authority();
        if own.certificate.exists() {
            return Ok(false);
        }
        if own.key.exists() || !directory.machines().is_empty() {
            return Err(Error::usage(
                format!(
                    "{} is missing, but files that go with it remain",
                    own.certificate.display()
                ),
                "restore it from any machine, or move the directory away to start a new authority",
            ));
        }
        let key = KeyPair::generate().map_err(cannot_sign)?;
        let mut params = params("Rhea fleet authority", AUTHORITY_DAYS);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = params.self_signed(&key).map_err(cannot_sign)?;
        files::write(&own.key, &key.serialize_pem(), Readers::Owner, Existing::Refuse)?;
        files::write(&own.certificate, &certificate.pem(), Readers::Everyone, Existing::Refuse)?;
        Ok(true)
    }

    pub fn load(directory: CertDir<'_>) -> Result<Self, Error> {
        let own = directory.authority();
        let unusable = |path: &Path, why: &dyn std::fmt::Display| {
            Error::usage(
                format!("cannot sign with {}: {why}", path.display()),
                "run this where the authority was made, or restore its ca.pem and ca.key",
            )
        };
        let read = |path| std::fs::read_to_string(path).map_err(|error| unusable(path, &error));
        let (key, certificate) = (read(&own.key)?, read(&own.certificate)?);
        let key = KeyPair::from_pem(&key).map_err(|_| unusable(&own.key, &"it holds no key"))?;
        let is_its_key =
            |it: &X509Certificate<'_>| it.public_key().raw == key.subject_public_key_info();
        if inspect(&own.certificate, is_its_key) != Some(true) {
            return Err(unusable(&own.key, &"it is not the key of the ca.pem beside it"));
        }
        let issuer = Issuer::from_ca_cert_pem(&certificate, key);
        issuer.map(Self).map_err(|error| unusable(&own.certificate, &error))
    }

    /// Writes a new key and certificate for `holder`.
    pub fn issue(&self, holder: &Holder, days: u32) -> Result<(), Error> {
        let mut params = params(&holder.common_name, days);
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        if holder.dials {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        }
        if let Some(address) = &holder.address {
            let names = CertificateParams::new([address.host().to_owned()]).map_err(cannot_sign)?;
            params.subject_alt_names = names.subject_alt_names;
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        }
        let key = KeyPair::generate().map_err(cannot_sign)?;
        let certificate = params.signed_by(&key, &self.0).map_err(cannot_sign)?.pem();
        // The key first: a run that is cut short leaves no certificate, and so is done again.
        files::write(&holder.files.key, &key.serialize_pem(), Readers::Owner, Existing::Replace)?;
        files::write(&holder.files.certificate, &certificate, Readers::Everyone, Existing::Replace)
    }
}

impl Holder {
    /// Why the certificate that it has will not do.
    pub fn flaw(&self) -> Option<String> {
        let judge = |certificate: &X509Certificate<'_>| {
            let ends =
                Duration::from_secs(certificate.validity().not_after.timestamp().max(0) as u64);
            if let Some(address) = self.address.as_ref().filter(|at| !names_host(certificate, at)) {
                Some(format!("it was not made for {}", address.host()))
            } else if ends < since_epoch() {
                Some("it has expired".into())
            } else {
                (ends < since_epoch() + DAY * 30).then(|| "it expires within 30 days".into())
            }
        };
        inspect(&self.files.certificate, judge).unwrap_or(Some("it cannot be read".into()))
    }
}

fn names_host(certificate: &X509Certificate<'_>, address: &Address) -> bool {
    let Ok(Some(names)) = certificate.subject_alternative_name() else { return false };
    names.value.general_names.iter().any(|name| match (name, address.ip()) {
        (GeneralName::DNSName(name), None) => *name == address.host(),
        (GeneralName::IPAddress(bytes), Some(IpAddr::V4(ip))) => *bytes == ip.octets(),
        (GeneralName::IPAddress(bytes), Some(IpAddr::V6(ip))) => *bytes == ip.octets(),
        _ => false,
    })
}

fn inspect<T>(path: &Path, look: impl FnOnce(&X509Certificate<'_>) -> T) -> Option<T> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(&std::fs::read(path).ok()?).ok()?;
    Some(look(&pem.parse_x509().ok()?))
}

fn params(common_name: &str, days: u32) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + since_epoch();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // A day early, for machines whose clocks are behind.
    params.not_before = now - DAY;
    params.not_after = now + DAY * days;
    params
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn cannot_sign(error: rcgen::Error) -> Error {
    Error::failed(format!("cannot make a certificate: {error}"), "check the addresses in rhea.toml")
}
