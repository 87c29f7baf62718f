//! `rhea status`: what runs, and why nothing comes out.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use indicatif::HumanBytes;
use serde::Serialize;

use super::view::{Process, gather};
use super::{Scope, nothing_runs};
use crate::error::Error;
use crate::output::Format;
use crate::text::{hanging, printable, table};

/// Shows the running flow's machines, nodes and links, and which node waits for what
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea status                          the flow of ./rhea.toml, here or deployed
  rhea status --machine edge           as that machine sees it
  rhea status --format json | jq .stalls")]
pub(crate) struct Status {
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: rhea::Status,
    processes: Vec<Process>,
}

impl Status {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let (project, members) = self.scope.find()?;
        let (status, processes) = gather(&project, &members);
        let verdict = status.as_ref().map(drop).ok_or_else(|| nothing_runs(&project));
        if !processes.is_empty() {
            format.print(&Report { status: status.unwrap_or_default(), processes })?;
        }
        verdict
    }
}

impl Report {
    fn machines(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, processes } = self;
        let mut names = BTreeSet::from_iter(status.machines.iter().map(|it| &*it.name));
        names.extend(processes.iter().map(|it| &*it.machine).filter(|name| *name != "*"));
        let rows = names.into_iter().map(|name| {
            let machine = status.machines.iter().find(|it| it.name == name);
            let process = processes.iter().find(|it| it.machine == name || it.machine == "*");
            let cells = [
                Some(name.to_owned()),
                machine.map(|it| it.state.clone()),
                machine.map(|it| it.version.clone()).filter(|version| !version.is_empty()),
                process.map(|it| it.state.replace('_', " ")),
                process.and_then(|it| it.pid).map(|pid| pid.to_string()),
                process.filter(|it| it.deployed).map(|it| it.restarts.to_string()),
            ];
            cells.map(|cell| cell.unwrap_or("-".into())).into()
        });
        table(f, &["MACHINE", "STATE", "VERSION", "PROCESS", "PID", "RESTARTS"], rows)
    }

    fn nodes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.status.nodes.iter().map(|node| {
            let counts = [node.items_in, node.items_out, node.dropped, node.late, node.rejected];
            let now = match &node.wait {
                _ if node.done => "done".into(),
                Some(wait) => wait.to_string(),
                None => String::new(),
            };
            let names = [node.name.clone(), node.machine.clone()].into_iter();
            names.chain(counts.map(|count| count.to_string())).chain([now]).collect()
        });
        table(f, &["NODE", "MACHINE", "IN", "OUT", "DROPPED", "LATE", "REJECTED", "NOW"], rows)
    }

    fn links(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.status.links.iter().map(|link| {
            let words = [&link.name, &link.from, &link.to, &link.state].map(String::clone);
            let counts = [link.items, link.backlog, link.dropped].map(|count| count.to_string());
            words.into_iter().chain(counts).chain([HumanBytes(link.bytes).to_string()]).collect()
        });
        table(f, &["LINK", "FROM", "TO", "STATE", "ITEMS", "BACKLOG", "DROPPED", "SENT"], rows)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = &self.status;
        if !status.machines.is_empty() {
            let age = humantime::format_duration(Duration::from_secs(status.seconds as u64));
            let plan = match status.epoch {
                0 => "no plan yet".into(),
                epoch => format!("plan {epoch}"),
            };
            writeln!(f, "Flow `{}`: {plan}, running for {age}\n", printable(&status.flow))?;
        }
        self.machines(f)?;
        if !status.nodes.is_empty() {
            writeln!(f)?;
            self.nodes(f)?;
        }
        if !status.links.is_empty() {
            writeln!(f)?;
            self.links(f)?;
        }
        // Last, where a long table leaves it on the screen.
        let problems = (self.processes.iter())
            .filter_map(|it| Some(format!("machine `{}`: {}", it.machine, it.problem.as_ref()?)));
        let failure = status.error.iter().map(|error| format!("the flow has failed: {error}"));
        let stalls = status.stalls.iter().map(|it| format!("{}\nhelp: {}", it.message, it.help));
        for (at, finding) in failure.chain(problems).chain(stalls).enumerate() {
            writeln!(f, "{}- {}", if at == 0 { "\n" } else { "" }, hanging(&finding))?;
        }
        Ok(())
    }
}
