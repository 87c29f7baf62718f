//! The file of `--report`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rhea_core::status::Status;
use rhea_core::{Error, Result};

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
        let json = serde_json::to_string_pretty(status).map_err(|cause| self.fault(&cause))?;
        File::create(&self.0)
            .and_then(|mut file| writeln!(file, "{json}"))
            .map_err(|cause| self.fault(&cause))
    }

    fn fault(&self, cause: &dyn std::error::Error) -> Error {
        Error::new(format!("cannot write the report {}: {cause}", self.0.display()))
            .help("give --report a file in a directory that exists and can be written")
    }
}
