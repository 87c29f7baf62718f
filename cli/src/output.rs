//! Printing a subcommand's result, for a person or for a script.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::error::Error;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    /// Writes to stdout. A reader that has gone, such as `head`, is no failure.
    pub fn print(self, result: &(impl Display + Serialize)) -> Result<(), Error> {
        let text = match self {
            Self::Text => Ok(result.to_string()),
            Self::Json => serde_json::to_string(result).map(|json| json + "\n"),
        };
        match text.map_err(io::Error::from).and_then(|text| io::stdout().write_all(text.as_bytes()))
        {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::failed(
                format!("cannot print the result: {error}"),
                "check where the output goes, and that paths are UTF-8",
            )),
            _ => Ok(()),
        }
    }
}

/// Writes a line to stderr, if that is still open.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
