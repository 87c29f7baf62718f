//! What `rhea deploy` and `rhea rollback` print.

use std::fmt;

use indicatif::HumanBytes;
use serde::Serialize;

use crate::error::Error;
use crate::text::{hanging, table};

#[derive(Serialize)]
pub(crate) struct Report {
    pub(super) machines: Vec<Row>,
    /// The machines that a rerun has still to reach.
    pub(super) pending: Vec<String>,
    /// The command to run again.
    #[serde(skip)]
    pub(super) command: &'static str,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub name: String,
    pub outcome: Outcome,
    /// The version that it has now, if that is known.
    pub version: Option<String>,
    pub service: Option<String>,
    pub copied_files: usize,
    pub copied_bytes: u64,
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Started,
    /// It started, and its flow has ended already.
    Finished,
    Unchanged,
    Pending,
    Failed,
}

impl Row {
    pub fn new(name: &str, outcome: Outcome, error: Option<String>) -> Self {
        let (version, service) = (None, None);
        Self {
            name: name.into(),
            outcome,
            version,
            service,
            copied_files: 0,
            copied_bytes: 0,
            error,
        }
    }
}

impl Report {
    /// Fails if a machine did, or is pending without leave.
    pub(super) fn verdict(&self, may_skip: bool) -> Result<(), Error> {
        let is_bad = |row: &&Row| {
            row.outcome == Outcome::Failed || (row.outcome == Outcome::Pending && !may_skip)
        };
        let bad = self.machines.iter().filter(is_bad).map(|row| format!("`{}`", row.name));
        match Vec::from_iter(bad).join(", ") {
            none if none.is_empty() => Ok(()),
            names => Err(Error::failed(
                format!("the program does not run as it should on {names}"),
                "`rhea logs` has more; mend it and run `rhea deploy`, or go back with `rhea rollback`",
            )),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.machines.iter().map(|row| {
            let outcome = match row.outcome {
                Outcome::Started => "started",
                Outcome::Finished => "finished",
                Outcome::Unchanged => "unchanged",
                Outcome::Pending => "pending",
                Outcome::Failed => "failed",
            };
            let copied = match row.copied_files {
                0 => "nothing".into(),
                1 => format!("1 file, {}", HumanBytes(row.copied_bytes)),
                files => format!("{files} files, {}", HumanBytes(row.copied_bytes)),
            };
            let known = |cell: &Option<String>| cell.clone().unwrap_or("-".into());
            vec![row.name.clone(), outcome.into(), known(&row.version), known(&row.service), copied]
        });
        table(f, &["MACHINE", "OUTCOME", "VERSION", "UNDER", "COPIED"], rows)?;
        for row in &self.machines {
            if let Some(error) = &row.error {
                writeln!(f, "\n`{}`: {}", row.name, hanging(error))?;
            }
        }
        if !self.pending.is_empty() {
            let (pending, command) = (self.pending.join(", "), self.command);
            writeln!(f, "\nPending: {pending}. Run `rhea {command}` again to finish.")?;
        }
        Ok(())
    }
}
