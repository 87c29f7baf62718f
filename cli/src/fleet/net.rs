//! `rhea net`: the round-trip times that the machines have measured.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::view::gather;
use super::{Scope, nothing_runs};
use crate::error::Error;
use crate::output::{Format, note};
use crate::text::{hanging, table};

/// Shows the round-trip times that the running machines have measured
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea net                             a row for each machine that measures, in milliseconds
  rhea net --format json | jq .rtt_ms.edge.server")]
pub(crate) struct Net {
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Report {
    rtt_ms: BTreeMap<String, BTreeMap<String, f64>>,
    /// Machines whose times are the last that were measured before they fell silent.
    down: Vec<String>,
}

impl Net {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let (project, members) = self.scope.find()?;
        let (status, processes) = gather(&project, &members);
        for process in processes {
            if let Some(problem) = process.problem {
                note(format!("machine `{}`: {}", process.machine, hanging(&problem)));
            } else if process.machine == "*" {
                note("one process runs every machine, so these are the times of [[rtt]]");
            }
        }
        let machines = status.ok_or_else(|| nothing_runs(&project))?.machines;
        let down = machines.iter().filter(|it| it.state == "down").map(|it| it.name.clone());
        let down = down.collect();
        let rtt_ms = machines.into_iter().map(|it| (it.name, it.rtt_ms)).collect();
        format.print(&Report { rtt_ms, down })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = || self.rtt_ms.keys().map(String::as_str);
        let rows = self.rtt_ms.iter().map(|(from, times)| {
            let cell = |to| times.get(to).map_or("-".into(), |time| format!("{time:.2}"));
            [from.clone()].into_iter().chain(names().map(cell)).collect()
        });
        table(f, &Vec::from_iter(["RTT (ms)"].into_iter().chain(names())), rows)?;
        if !self.down.is_empty() {
            writeln!(f, "\nDown, so last measured earlier: {}", hanging(&self.down.join(", ")))?;
        }
        Ok(())
    }
}
