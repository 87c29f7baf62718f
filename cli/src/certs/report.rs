//! What `rhea certs` prints.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Report {
    pub(super) directory: PathBuf,
    /// Whether `rhea.toml` names this directory.
    pub(super) in_use: bool,
    pub(super) authority: Entry,
    pub(super) machines: Vec<Entry>,
    pub(super) broker: Option<Entry>,
    pub(super) mosquitto: Vec<PathBuf>,
}

#[derive(Serialize)]
pub(super) struct Entry {
    pub name: String,
    pub state: State,
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Why a certificate that was kept needs renewing.
    pub warning: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Created,
    Renewed,
    Kept,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = || [&self.authority].into_iter().chain(&self.machines).chain(&self.broker);
        let width = entries().map(|entry| entry.name.chars().count()).max().unwrap_or(0);
        for entry in entries() {
            let state = match entry.state {
                State::Created => "created",
                State::Renewed => "renewed",
                State::Kept => "kept",
            };
            writeln!(f, "{state:7}  {:width$}  {}", entry.name, entry.certificate.display())?;
            if let Some(warning) = &entry.warning {
                writeln!(f, "         warning: {warning}")?;
            }
        }
        writeln!(
            f,
            "\nGive each machine ca.pem and its own .pem and .key. Keep ca.key off them all."
        )?;
        if let Some(settings) = self.mosquitto.get(1) {
            writeln!(f, "Start the broker with: mosquitto -c {}", settings.display())?;
        }
        if !self.in_use {
            writeln!(f, "Then add to rhea.toml:\n\n[security]\ncerts = {:?}", self.directory)?;
        }
        Ok(())
    }
}
