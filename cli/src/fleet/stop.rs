//! `rhea stop`: stops the sources everywhere, and waits for the flow to drain.

use std::fmt;
use std::time::{Duration, Instant};

use rhea::control::Request;
use serde::Serialize;

use super::{Member, Place, Scope};
use crate::error::Error;
use crate::output::Format;
use crate::parallel;
use crate::text::{hanging, printable};

/// How long after `stop_deadline` a process may take to exit.
const MARGIN: Duration = Duration::from_secs(10);

/// Stops the running flow, after it has delivered what its sources emitted
///
/// A deployed machine stays stopped until the next `rhea deploy`, also through a reboot unless a
/// crontab line starts it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea stop                            the flow of ./rhea.toml, here or else deployed
  rhea stop --local                    never the deployed one
  rhea stop --machine edge")]
pub(crate) struct Stop {
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Report {
    machines: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// `stopped`, `not_running` or `failed`.
    outcome: &'static str,
    error: Option<String>,
}

impl Stop {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let (project, members) = self.scope.find()?;
        let is_whole = members.iter().any(|member| member.name() == "*");
        if is_whole && !self.scope.selection.machines.is_empty() {
            let cause = "one process runs every machine, so none can stop alone";
            return Err(Error::usage(cause, "leave out --machine"));
        }
        let patience = project.config.limits.stop_deadline.saturating_add(MARGIN);
        let machines = parallel::each(&members, |member| {
            let (outcome, error) = match stop(member, patience) {
                Ok(was_running) => (if was_running { "stopped" } else { "not_running" }, None),
                Err(cause) => ("failed", Some(cause)),
            };
            Row { name: member.name().into(), outcome, error }
        });
        let is_done = machines.iter().all(|row| row.error.is_none());
        format.print(&Report { machines })?;
        let unfinished = || Error::failed("not every machine has stopped", "run this again later");
        is_done.then_some(()).ok_or_else(unfinished)
    }
}

/// Returns whether it was running.
fn stop(member: &Member, patience: Duration) -> Result<bool, String> {
    if let Place::Deployed(remote) = &member.place {
        if remote.facts.release.is_some() {
            remote.call(&[&["stop"]]).map_err(|fault| fault.to_string())?;
        }
        return Ok(["running", "starting", "restarting"].contains(&remote.facts.state()));
    }
    let (socket, began) = (member.socket()?, Instant::now());
    let asked = socket.ask::<()>(&Request::Stop);
    while socket.is_open() {
        asked.clone()?;
        if began.elapsed() > patience {
            return Err(format!("it still runs after {} s", patience.as_secs()));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(true)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.machines.is_empty() {
            writeln!(f, "Nothing runs.")?;
        }
        for row in &self.machines {
            let name = if row.name == "*" { "every machine".into() } else { printable(&row.name) };
            let outcome = row.error.as_deref().map_or(row.outcome.replace('_', " "), hanging);
            writeln!(f, "{name}: {outcome}")?;
        }
        Ok(())
    }
}
