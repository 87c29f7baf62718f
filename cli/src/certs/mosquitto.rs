//! The settings under which mosquitto ties each machine's topics to its certificate.

use std::path::{Path, PathBuf};

use rhea_io::net::Address;
use rhea_strategies::transport::security::CertDir;

use super::files::write_once;
use crate::error::Error;

const RULES: &str = "\
# Topics are rhea/FLOW/TO/FROM/LANE, and %u is the name that a client has proved.
# A machine reads only what is sent to it, and writes only as itself.
pattern read rhea/+/%u/+/+
pattern write rhea/+/+/%u/+
";

/// Writes `mosquitto.acl`, and `mosquitto.conf` if the broker listens at `address` with a
/// certificate of this directory. Returns their paths.
pub(super) fn write(directory: &Path, address: Option<&Address>) -> Result<Vec<PathBuf>, Error> {
    let rules = directory.join("mosquitto.acl");
    write_once(&rules, RULES)?;
    let Some(address) = address else { return Ok(vec![rules]) };

    let (authority, own) = (CertDir(directory).authority(), CertDir(directory).broker());
    let listener = match address.is_loopback() {
        true => format!("{} {}", address.port(), address.host()),
        false => address.port().to_string(),
    };
    let settings = format!(
        "listener {listener}\n\
         cafile {}\n\
         certfile {}\n\
         keyfile {}\n\
         require_certificate true\n\
         use_identity_as_username true\n\
         allow_anonymous false\n\
         acl_file {}\n\
         set_tcp_nodelay true\n",
        authority.certificate.display(),
        own.certificate.display(),
        own.key.display(),
        rules.display(),
    );
    let file = directory.join("mosquitto.conf");
    write_once(&file, &settings)?;
    Ok(vec![rules, file])
}
