//! Why a run did not succeed.

use std::fmt;
use std::process::ExitCode;

use rhea_core::status::Status;
use rhea_core::{Clock, Error};
use rhea_strategies::SystemClock;
use serde_json::json;

use crate::LogFormat;

/// Why a flow could not start, or how it failed.
#[derive(Clone)]
pub struct RunError {
    error: Error,
    refused: bool,
    status: Box<Status>,
}

impl RunError {
    /// A flag, the configuration or the plan is wrong.
    pub(crate) fn refused(error: Error) -> Self {
        Self { error, refused: true, status: Box::default() }
    }

    /// The flow started, and failed.
    pub(crate) fn failed(error: Error) -> Self {
        Self { refused: false, ..Self::refused(error) }
    }

    pub(crate) fn with_status(self, status: Status) -> Self {
        Self { status: Box::new(status), ..self }
    }

    /// The cause and the fix.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// Whether a flag, the configuration or the plan was wrong, rather than the run itself.
    pub fn is_refusal(&self) -> bool {
        self.refused
    }

    /// The counters as they stood at the end.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Prints it on stderr, and returns the program's exit code: 2 for a refusal, else 1.
    pub fn report(&self) -> ExitCode {
        self.report_as(None)
    }

    /// The same, as one more line of a log in `format`.
    pub(crate) fn report_as(&self, format: Option<LogFormat>) -> ExitCode {
        use std::io::Write;
        let line = match format {
            Some(LogFormat::Json) => {
                let (now, message) = (SystemClock::new().wall(), self.to_string());
                json!({"timestamp": now, "level": "ERROR", "message": message, "target": "rhea"})
                    .to_string()
            }
            _ => format!("error: {self}"),
        };
        // With stderr closed too, the exit code is all that is left to say it with.
        let _ = writeln!(std::io::stderr(), "{line}");
        ExitCode::from(if self.refused { 2 } else { 1 })
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

/// The same as `Display`, since this is what `main` and `unwrap` print.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for RunError {}
