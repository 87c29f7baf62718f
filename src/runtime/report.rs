//! The file of `--report`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rhea_core::status::Status;
use rhea_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// Raised when a field changes its meaning or goes. A new field needs no new format.
const FORMAT: u32 = 1;
/// A report of 100,000 nodes is smaller than this.
const LARGEST: u64 = 64 << 20;

#[derive(Serialize)]
struct Written<'a> {
    format: u32,
    #[serde(flatten)]
    status: &'a Status,
}

/// All that every format has. A status that was saved from `/status` has not even this.
#[derive(Deserialize)]
struct Heading {
    format: Option<u32>,
}

/// Where the status goes on exit.
pub(super) struct Report(PathBuf);

impl Report {
    /// Fails now, rather than after a long run, if `path` cannot be written. An earlier report
    /// there is left as it is until the end.
    pub fn prepare(path: &Path) -> Result<Self> {
        let report = Self(path.to_owned());
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .map_err(|cause| report.fault(&cause))?;
        Ok(report)
    }

    pub fn write(&self, status: &Status) -> Result<()> {
        let json = serde_json::to_string_pretty(&Written { format: FORMAT, status })
            .map_err(|cause| self.fault(&cause))?;
        File::create(&self.0)
            .and_then(|mut file| writeln!(file, "{json}"))
            .map_err(|cause| self.fault(&cause))
    }

    pub fn read(path: &Path) -> io::Result<Status> {
        let mut text = String::new();
        File::open(path)?.take(LARGEST).read_to_string(&mut text)?;
        match serde_json::from_str::<Heading>(&text)?.format {
            Some(newer) if newer > FORMAT => Err(io::Error::other(format!(
                "a newer Rhea wrote it in format {newer}, and this one reads format {FORMAT}"
            ))),
            _ => Ok(serde_json::from_str(&text)?),
        }
    }

    fn fault(&self, cause: &dyn std::error::Error) -> Error {
        Error::new(format!("cannot write the report {}: {cause}", self.0.display()))
            .help("give --report a file in a directory that exists and can be written")
    }
}
