//! The report on one fleet.

use std::fmt;
use std::io::{Error, Result};

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    has_failed: bool,
}

impl Report {
    pub fn of_failure(cause: &Error) -> Self {
        let mut report = Self::default();
        report.judge("Start", Err(Error::other(cause.to_string())));
        report
    }

    pub fn note(&mut self, subject: &str, text: String) {
        self.lines.push(format!("       {subject}: {text}"));
    }

    pub fn judge(&mut self, subject: &str, outcome: Result<String>) {
        self.has_failed |= outcome.is_err();
        self.lines.push(match outcome {
            Ok(text) => format!("ok     {subject}: {text}"),
            Err(cause) => format!("FAILED {subject}: {cause}"),
        });
    }

    pub fn has_passed(&self) -> bool {
        !self.has_failed
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// `text`, as a pass if `holds` and else as a failure.
pub fn verdict(holds: bool, text: String) -> Result<String> {
    if holds { Ok(text) } else { Err(Error::other(text)) }
}
