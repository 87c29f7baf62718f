//! One string that names a source or a sink.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Where items come from or go to, as a command line names it.
///
/// | String | Meaning |
/// |---|---|
/// | `data.csv`, `.tsv`, `.txt`, `.dat` | A table |
/// | `data.jsonl`, `.ndjson` | JSON Lines |
/// | any of those with `.gz` | The same, compressed |
/// | `-` | JSON Lines on standard input or output |
///
/// ```
/// # use rhea_io::Endpoint;
/// let endpoint: Endpoint = "logs/Boiler.CSV.gz".parse()?;
/// assert_eq!(endpoint, Endpoint::Table("logs/Boiler.CSV.gz".into()));
/// # Ok::<(), rhea_io::EndpointError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Endpoint {
    /// A file of rows under a header.
    Table(PathBuf),
    /// A file with a JSON value on each line. The path `-` is standard input or output.
    JsonLines(PathBuf),
}

/// Why an endpoint cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// It names a protocol or a format that Rhea has no adapter for.
    #[error("{0} endpoints are not supported\nhelp: {FILES}")]
    Unsupported(String),
    /// Its name does not show its format.
    #[error("cannot tell the format of `{0}` from its name\nhelp: {FILES}")]
    UnknownFormat(String),
    /// Writing it would destroy the input.
    #[error("the output `{0}` is also the input\nhelp: write to another file")]
    OverwritesInput(String),
}

const FILES: &str = "name a .csv, .tsv, .txt, .dat or .jsonl file, each also with .gz, \
                     or `-` for JSON Lines on standard input or output";

impl Endpoint {
    fn path(&self) -> &Path {
        let (Self::Table(path) | Self::JsonLines(path)) = self;
        path
    }

    /// Fails if this output and `input` are one file, under whatever names.
    pub fn check_is_not(&self, input: &Self) -> Result<(), EndpointError> {
        let output = (self.path().as_os_str() != "-").then(|| identity(self.path())).flatten();
        let input =
            if input.path().as_os_str() == "-" { "/dev/stdin".as_ref() } else { input.path() };
        if output.is_some() && output == identity(input) {
            return Err(EndpointError::OverwritesInput(self.to_string()));
        }
        Ok(())
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|about| (about.dev(), about.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// The extension that shows a file's format, in lower case.
pub(crate) fn format_extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    Some(name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1.to_owned())
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        if let Some((scheme, rest)) = text.split_once(':')
            && scheme.len() > 1
            && scheme.bytes().all(|b| b.is_ascii_alphanumeric())
            && (rest.starts_with("//") || matches!(scheme, "ros1" | "ros2"))
        {
            return Err(EndpointError::Unsupported(format!("`{scheme}`")));
        }
        match format_extension(text.as_ref()).as_deref() {
            _ if text == "-" => Ok(Self::JsonLines(text.into())),
            Some("csv" | "tsv" | "txt" | "dat") => Ok(Self::Table(text.into())),
            Some("jsonl" | "ndjson") => Ok(Self::JsonLines(text.into())),
            extension if extension == Some("mcap") || text.contains(".mcap#") => {
                Err(EndpointError::Unsupported("MCAP".into()))
            }
            _ => Err(EndpointError::UnknownFormat(text.into())),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_shows_the_format() {
        for name in ["a.csv", "A.TSV", "x.y/a.txt.gz", "C://a.dat", "log 10:00.csv"] {
            assert_eq!(name.parse::<Endpoint>().unwrap(), Endpoint::Table(name.into()));
        }
        for name in ["-", "a.jsonl", "a.JSONL.GZ"] {
            assert_eq!(name.parse::<Endpoint>().unwrap(), Endpoint::JsonLines(name.into()));
        }
    }

    #[test]
    fn other_strings_are_refused_by_name() {
        for (name, message) in [
            ("mqtt://127.0.0.1:1883/a.csv", "`mqtt` endpoints are not supported"),
            ("ros2:/scan", "`ros2` endpoints are not supported"),
            ("run.mcap#/scan", "MCAP endpoints are not supported"),
            ("book.xlsx", "cannot tell the format of `book.xlsx`"),
            ("a.gz", "cannot tell the format of `a.gz`"),
        ] {
            let error = name.parse::<Endpoint>().unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
