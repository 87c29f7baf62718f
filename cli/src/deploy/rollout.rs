//! Changes a fleet: every machine is prepared before any is stopped.

use indicatif::MultiProgress;

use super::change::Change;
use super::outcome::{Outcome, Report, Row};
use super::progress::Progress;
use crate::error::Error;
use crate::output::Format;
use crate::parallel;
use crate::project::{Project, Selection};
use crate::remote::{Entry, Fault, Remote, Site};
use crate::text::hanging;

/// The flags that `deploy` and `rollback` share.
#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    pub selection: Selection,
    /// Go on without the machines that cannot be reached, and list them; a rerun finishes them
    #[arg(long)]
    skip_unreachable: bool,
    /// Give up the stored state of this node, the `misfits`, the `saved-plan` or `all`; may be repeated
    #[arg(long, value_name = "NODE")]
    discard_state: Vec<String>,
}

pub(super) struct Rollout<'a> {
    flags: &'a Flags,
    project: &'a Project,
    command: &'static str,
    /// The machines that are left out, and why.
    faults: Vec<(String, Fault)>,
}

impl Flags {
    /// The chosen machines that can be deployed to.
    pub fn sites(&self, project: &Project) -> Result<Vec<Site>, Error> {
        let chosen = self.selection.machines(project)?;
        let sites = Site::all(project, &chosen)?;
        let needs_ssh = |name: &&String| {
            project.installation(name).ssh.is_none()
                && (sites.is_empty() || self.selection.machines.contains(name))
        };
        match chosen.iter().find(needs_ssh) {
            None => Ok(sites),
            Some(name) => Err(Error::usage(
                format!("machine `{name}` has no `ssh`, so nothing says where it is"),
                format!("add `ssh = \"user@computer\"` under [machines.{name}] in rhea.toml"),
            )),
        }
    }
}

impl<'a> Rollout<'a> {
    pub fn new(flags: &'a Flags, project: &'a Project, command: &'static str) -> Self {
        Self { flags, project, command, faults: Vec::new() }
    }

    /// Logs in to each of `sites` with `open`.
    pub fn connect(
        &mut self,
        sites: &[Site],
        open: fn(&Site) -> Result<Remote, Fault>,
    ) -> Result<Vec<(String, Remote)>, Error> {
        let logins = parallel::each(sites, |site| (site.machine.clone(), open(site)));
        self.admit(logins)
    }

    pub fn change(
        &self,
        (machine, remote): &'a (String, Remote),
        history: Vec<Entry>,
    ) -> Change<'a> {
        let discard = self.flags.discard_state.join(",");
        Change { project: self.project, machine, remote, history, release: None, discard }
    }

    /// Makes the changes, and prints how each went. A rollback names the deployment that it is
    /// `undoing`. `on_finish` is called if no machine is pending.
    pub fn apply(
        mut self,
        changes: Vec<Change<'_>>,
        undoing: Option<&str>,
        format: Format,
        on_finish: impl FnOnce(),
    ) -> Result<(), Error> {
        let (flow, bars) = (self.project.name()?, MultiProgress::new());
        let prepared = parallel::each(changes, |change| {
            let progress = Progress::new(&bars, change.machine);
            (change.machine.to_owned(), change.prepare(&flow, progress))
        });
        let prepared = self.admit(prepared)?;

        // All stop before any starts, so that no new program meets an old coordinator.
        let unfinished = undoing.map(|id| format!("{id}\n")).unwrap_or_default();
        let switched = parallel::each(&prepared, |(_, machine)| machine.switch(&unfinished));
        let mut machines = parallel::each(prepared.into_iter().zip(switched), |(it, switched)| {
            it.1.start(&flow, switched)
        });

        let skipped = self.faults.iter();
        machines.extend(
            skipped.map(|(name, why)| Row::new(name, Outcome::Pending, Some(why.to_string()))),
        );
        machines.sort_by(|a, b| a.name.cmp(&b.name));
        let pending = machines.iter().filter(|row| row.outcome == Outcome::Pending);
        let pending = pending.map(|row| row.name.clone()).collect();
        let report = Report { machines, pending, command: self.command };
        if report.pending.is_empty() {
            on_finish();
        }
        format.print(&report)?;
        report.verdict(self.flags.skip_unreachable)
    }

    /// The machines that may go on. Fails if any may not, unless it is one to skip.
    fn admit<T>(
        &mut self,
        all: Vec<(String, Result<T, Fault>)>,
    ) -> Result<Vec<(String, T)>, Error> {
        let mut admitted = Vec::new();
        for (machine, result) in all {
            match result {
                Ok(it) => admitted.push((machine, it)),
                Err(fault) => self.faults.push((machine, fault)),
            }
        }
        let are_away = self.faults.iter().all(|(_, it)| matches!(it, Fault::Unreachable(_)));
        let help = match (are_away, admitted.is_empty()) {
            _ if self.faults.is_empty() => return Ok(admitted),
            (true, false) if self.flags.skip_unreachable => return Ok(admitted),
            (true, false) => "try again later, or go on without them with --skip-unreachable",
            (true, true) => "check that `ssh` reaches each machine's `ssh` from here",
            (false, _) => "mend that and run this again, or choose other machines with --machine",
        };
        let each = self.faults.iter().map(|(machine, fault)| {
            format!("\n  machine `{machine}`: {}", hanging(&fault.to_string()))
        });
        let cause = "nothing was stopped or started, since not every machine could be prepared";
        Err(Error::failed(format!("{cause}{}", String::from_iter(each)), help))
    }
}
