//! The layout of the directory that `rhea certs` makes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::transport::names::{escape, unescape};

/// The directory that `certs` under `[security]` names.
#[derive(Clone, Copy, Debug)]
pub struct CertDir<'a>(pub &'a Path);

/// The files of a certificate and its private key.
#[derive(Clone, Debug)]
pub struct PemPair {
    /// The certificate.
    pub certificate: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

impl CertDir<'_> {
    /// The authority that signs all the others.
    pub fn authority(self) -> PemPair {
        pair(self.0, "ca")
    }

    /// The MQTT broker's.
    pub fn broker(self) -> PemPair {
        pair(self.0, "broker")
    }

    /// One machine's. Its common name is the machine's name, escaped.
    pub fn machine(self, name: &str) -> PemPair {
        pair(&self.0.join("machines"), &escape(name))
    }

    /// The machines whose certificates are here.
    pub fn machines(self) -> BTreeSet<String> {
        let entries = self.0.join("machines").read_dir().into_iter().flatten().flatten();
        entries
            .filter_map(|entry| {
                Some(unescape(entry.file_name().to_str()?.strip_suffix(".pem")?)?.into_owned())
            })
            .collect()
    }
}

fn pair(directory: &Path, stem: &str) -> PemPair {
    PemPair {
        certificate: directory.join(format!("{stem}.pem")),
        key: directory.join(format!("{stem}.key")),
    }
}
