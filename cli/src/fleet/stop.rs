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
    /// The last exit code of a deployed program that was running, or about to restart.
    exit: Option<i32>,
    error: Option<String>,
}

enum Outcome {
    NotRunning,
    Stopped { exit: Option<i32> },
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
            let (outcome, exit, error) = match stop(member, patience) {
                Ok(Outcome::Stopped { exit }) => ("stopped", exit, None),
                Ok(Outcome::NotRunning) => ("not_running", None, None),
                Err(cause) => ("failed", None, Some(cause)),
            };
            Row { name: member.name().into(), outcome, exit, error }
        });
        let is_done = machines.iter().all(|row| row.error.is_none());
        format.print(&Report { machines })?;
        let unfinished = || Error::failed("not every machine has stopped", "run this again later");
        is_done.then_some(()).ok_or_else(unfinished)
    }
}

fn stop(member: &Member, patience: Duration) -> Result<Outcome, String> {
    if let Place::Deployed(remote) = &member.place {
        if remote.facts.release.is_none() {
            return Ok(Outcome::NotRunning);
        }
        let printed = remote.call(&[&["stop"]]).map_err(|fault| fault.to_string())?;
        let exit = printed.lines().last().and_then(|code| code.parse().ok());
        let was_running = ["running", "starting", "restarting"].contains(&remote.facts.state());
        return Ok(if was_running { Outcome::Stopped { exit } } else { Outcome::NotRunning });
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
    Ok(Outcome::Stopped { exit: None })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.machines.is_empty() {
            writeln!(f, "Nothing runs.")?;
        }
        for row in &self.machines {
            let name = if row.name == "*" { "every machine".into() } else { printable(&row.name) };
            let outcome = row.error.as_deref().map_or(row.outcome.replace('_', " "), hanging);
            write!(f, "{name}: {outcome}")?;
            if let Some(code) = row.exit.filter(|code| *code != 0) {
                write!(f, " with exit code {code}, so items may be lost; see `rhea logs`")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
