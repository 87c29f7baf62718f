//! Takes one machine from the release that it runs to another.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::HumanBytes;

use super::outcome::{Outcome, Row};
use super::progress::Progress;
use super::release::{Release, stop_seconds};
use super::unit::Unit;
use crate::project::Project;
use crate::remote::{Entry, Facts, Fault, Remote};

/// How much of its log a program that fails to start is shown with.
const LAST_LINES: &str = "15";

/// What is to happen to one machine.
pub(super) struct Change<'a> {
    pub project: &'a Project,
    pub machine: &'a str,
    pub remote: &'a Remote,
    /// Its history afterwards. The last entry is to run.
    pub history: Vec<Entry>,
    /// The files of that entry, unless the machine is known to have them.
    pub release: Option<&'a Release>,
    /// The nodes whose state is given up, separated by commas.
    pub discard: String,
}

/// A [`Change`] that nothing foreseeable stands in the way of.
pub(super) struct Prepared<'a> {
    change: Change<'a>,
    progress: Progress,
    token: String,
    service: String,
    row: Row,
}

/// Whose a directory is. It is stored there and compared as text, so its wording must stay.
pub(super) fn identity(flow: &str, machine: &str) -> String {
    format!("machine `{machine}` of `{flow}`")
}

impl<'a> Change<'a> {
    /// Copies and checks, while the old release runs on.
    pub fn prepare(self, flow: &str, progress: Progress) -> Result<Prepared<'a>, Fault> {
        let token = format!("{} {:?}", std::process::id(), std::time::SystemTime::now());
        let stored = self.remote.call(&[&["begin", &token, &identity(flow, self.machine)]])?;
        let mut row = Row::new(self.machine, Outcome::Unchanged, None);
        if let Some(release) = self.release {
            self.copy(release, &stored.lines().collect(), &token, &progress, &mut row)?;
        }
        let wanted = self.project.installation(self.machine).service.as_deref().unwrap_or("auto");
        let service = self.remote.call(&[&["choose_service", wanted]])?.trim().to_owned();
        let prepared = Prepared { change: self, progress, token, service, row };
        if prepared.needs_restart() {
            prepared.progress.step("checking the program and the stored state");
            prepared.change.check()?;
        }
        prepared.progress.step("ready");
        Ok(prepared)
    }

    fn entry(&self) -> &Entry {
        self.history.last().expect("a change has something to run")
    }

    fn copy(
        &self,
        release: &Release,
        stored: &BTreeSet<&str>,
        token: &str,
        progress: &Progress,
        row: &mut Row,
    ) -> Result<(), Fault> {
        let blobs = release.files.values().map(|blob| (blob.name(), blob));
        let missing = BTreeMap::from_iter(blobs.filter(|(name, _)| !stored.contains(&**name)));
        (row.copied_files, row.copied_bytes) =
            (missing.len(), missing.values().map(|blob| blob.bytes).sum());
        if !missing.is_empty() {
            progress
                .copying(&format!("copying {}", HumanBytes(row.copied_bytes)), row.copied_bytes);
        }
        for (name, blob) in missing {
            let content = blob.open().map_err(|cause| Fault::Failed(cause.to_string()))?;
            let mode = if blob.is_executable { "500" } else { "400" };
            let put: &[&[&str]] = &[&["own", token], &["put", &name, mode]];
            self.remote.send(put, &mut progress.count(content))?;
        }
        let pairs = release.files.iter().flat_map(|(path, blob)| [blob.name(), path.clone()]);
        let pairs = Vec::from_iter(pairs);
        let mut assemble = vec!["assemble", &self.entry().release];
        assemble.extend(pairs.iter().map(String::as_str));
        self.remote.call(&[&["own", token], &assemble]).map(drop)
    }

    fn check(&self) -> Result<(), Fault> {
        let printed = self.remote.call(&[&["check", &self.entry().release, &self.discard]])?;
        let (code, said) = printed.split_once('\n').unwrap_or_default();
        let (said, system) = (said.trim(), &self.remote.facts.system);
        let help = format!(
            "help: the computer is {system}: check `target` under [machines.{}], and that its C \
             library is no older than the linker's",
            self.machine
        );
        Err(Fault::Failed(match code {
            "0" => return Ok(()),
            "2" => format!("the program refuses to start there:\n{said}"),
            "124" => format!("the program did not reach its flow within two minutes:\n{said}"),
            "126" | "127" => format!("the program cannot run there:\n{said}\n{help}"),
            _ if said.contains("GLIBC_") => {
                format!("the program cannot run there:\n{said}\n{help}")
            }
            _ => format!("the program exits with {code} there:\n{said}"),
        }))
    }
}

impl Prepared<'_> {
    fn needs_restart(&self) -> bool {
        let facts = &self.change.remote.facts;
        facts.release.as_ref() != Some(&self.change.entry().release)
            || facts.service.as_ref() != Some(&self.service)
            || facts.state() != "running"
            || !self.change.discard.is_empty()
    }

    /// Stops the old release and puts the new one in its place. `unfinished` is the deployment that a
    /// rollback has still to undo on other machines.
    pub fn switch(&self, unfinished: &str) -> Result<(), Fault> {
        let Change { remote, history, discard, .. } = &self.change;
        let history = String::from_iter(history.iter().map(Entry::to_string));
        let (own, record) = (["own", &self.token], ["record", &history, unfinished]);
        if !self.needs_restart() {
            return remote.call(&[&own, &record]).map(drop);
        }
        self.progress.step(if remote.facts.pid.is_some() { "stopping" } else { "installing" });
        let switch = ["switch", &self.change.entry().release, discard];
        remote.call(&[&own, &["stop"], &switch, &record]).map(drop)
    }

    /// Starts it unless it runs, and sees whether it stays up.
    pub fn start(mut self, flow: &str, switched: Result<(), Fault>) -> Row {
        match switched.and_then(|()| self.try_start(flow)) {
            Ok(outcome) => self.row.outcome = outcome,
            Err(fault) => {
                let is_away = matches!(fault, Fault::Unreachable(_));
                self.row.outcome = if is_away { Outcome::Pending } else { Outcome::Failed };
                self.row.error = Some(fault.to_string());
            }
        }
        self.row
    }

    fn try_start(&mut self, flow: &str) -> Result<Outcome, Fault> {
        let Change { project, machine, remote, .. } = self.change;
        self.row.version = Some(self.change.entry().version.clone());
        self.row.service =
            Some(if self.service == "supervisor" { "supervisor" } else { "systemd" }.into());
        // A machine that needed nothing may have ended because another was stopped.
        if !self.needs_restart() && Facts::parse(&remote.call(&[&["describe"]])?)?.pid.is_some() {
            return Ok(Outcome::Unchanged);
        }
        self.progress.step("starting");
        let unit =
            Unit::new(flow, machine, &remote.facts.dir, &self.service, stop_seconds(project));
        let start = ["start", &self.service, &unit.name, &unit.text];
        let facts = Facts::parse(&remote.call(&[&["own", &self.token], &start, &["settle"]])?)?;
        let how = match (facts.state(), facts.exit) {
            ("finished", _) => return Ok(Outcome::Finished),
            ("running", None) => return Ok(Outcome::Started),
            (_, Some(code)) => format!("exited with {code}, and is being restarted"),
            (_, None) => "did not start".into(),
        };
        let log = remote.call(&[&["logs", LAST_LINES]])?;
        Err(Fault::Failed(format!("the program {how}:\n{log}")))
    }
}
