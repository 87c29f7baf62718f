//! `rhea var`: reads and sets the running flow's replicated variables.

use std::fmt;
use std::time::{Duration, Instant};

use rhea::control::Request;
use rhea::replica::VariableReport;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::socket::Socket;
use super::{Scope, nothing_runs};
use crate::error::Error;
use crate::output::{Format, note};
use crate::text::{hanging, printable};

const POLL: Duration = Duration::from_millis(100);

/// Reads or sets a replicated variable of the running flow, and shows which machines have it
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  rhea var list
  rhea var get limit
  rhea var set limit 31.5
  rhea var set mode '\"night\"' --machine edge     through that machine, even while it is cut off")]
pub(crate) enum Var {
    /// Lists the variables
    #[command(after_help = "Examples:\n  rhea var list")]
    List(Through),
    /// Prints a variable's value as JSON
    #[command(after_help = "Examples:\n  rhea var get limit --format json | jq .value")]
    Get {
        /// The id that the program declares it with
        id: String,
        #[command(flatten)]
        through: Through,
    },
    /// Sets a register or a flag
    #[command(after_help = "Examples:\n  rhea var set limit -18\n  rhea var set mode night")]
    Set {
        /// The id that the program declares it with
        id: String,
        /// JSON. Anything else is taken as text
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        through: Through,
    },
}

#[derive(clap::Args)]
pub(crate) struct Through {
    #[command(flatten)]
    scope: Scope,
    /// How long to wait for every machine to have the value
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = humantime::parse_duration)]
    wait: Duration,
}

#[derive(Serialize, Deserialize)]
struct Report(VariableReport);

#[derive(Serialize, Deserialize)]
struct Ids(Vec<String>);

impl Var {
    pub fn run(self, format: Format) -> Result<(), Error> {
        match self {
            Self::List(through) => {
                format.print(&through.talk(|socket| socket.ask::<Ids>(&Request::Variables))?)
            }
            Self::Get { id, through } => format.print(&through.settle(&Request::Get { id })?),
            Self::Set { id, value, through } => {
                let value = serde_json::from_str(&value).unwrap_or(Value::String(value));
                format.print(&through.settle(&Request::Set { id, value })?)
            }
        }
    }
}

impl Through {
    /// Asks once, and then watches the value spread.
    fn settle(&self, request: &Request) -> Result<Report, Error> {
        self.talk(|socket| {
            let (mut report, began) = (socket.ask::<Report>(request)?, Instant::now());
            while !report.0.lack.is_empty() && began.elapsed() < self.wait {
                std::thread::sleep(POLL);
                let Ok(newer) = socket.ask(&Request::Get { id: report.0.id.clone() }) else {
                    break;
                };
                report = newer;
            }
            Ok(report)
        })
    }

    /// Has `work` done with the coordinator, or else with the first machine that answers.
    fn talk<T>(&self, work: impl Fn(&Socket) -> Result<T, String>) -> Result<T, Error> {
        let (project, mut members) = self.scope.find()?;
        members.sort_by_key(|member| member.name() != project.config.coordinator);
        for member in &members {
            match member.socket().and_then(|it| it.ask::<()>(&Request::Identity).map(|()| it)) {
                Ok(socket) => return work(&socket).map_err(|it| Error::Failed(printable(&it))),
                Err(cause) => note(format!("machine `{}`: {}", member.name(), hanging(&cause))),
            }
        }
        Err(nothing_runs(&project))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let VariableReport { id, value, have, lack, .. } = &self.0;
        writeln!(f, "{} = {value}", printable(id))?;
        writeln!(f, "on: {}", printable(&have.join(", ")))?;
        if !lack.is_empty() {
            writeln!(f, "not yet on: {}", printable(&lack.join(", ")))?;
        }
        Ok(())
    }
}

impl fmt::Display for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|id| writeln!(f, "{}", printable(id)))
    }
}
