//! `rhea deploy`: builds the program, and has every machine run it.

mod change;
mod outcome;
mod progress;
mod release;
mod rollback;
mod rollout;
#[cfg(test)]
mod stored;
mod unit;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use change::Change;
use release::{Blob, Release};
use rhea_strategies::transport::topology;
pub(crate) use rollback::Rollback;
use rollout::{Flags, Rollout};

use crate::error::Error;
use crate::output::{Format, note};
use crate::project::Project;
use crate::remote::{Entry, Site};
use crate::{cargo, digest};

/// How many deployments a machine keeps, the present one included.
const KEPT: usize = 5;

/// Builds the program, copies it to each machine over ssh, and starts it there
///
/// Every machine is prepared first: it gets the files that it lacks, and the new program checks the
/// stored state. If that fails anywhere, the old version goes on running everywhere.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea deploy                          every machine that has an `ssh` in rhea.toml
  rhea deploy --skip-unreachable       those that are on now; run it again for the rest
  rhea deploy --machine edge           one machine
  rhea deploy --program dist/plant     a binary that is built already")]
pub(crate) struct Deploy {
    #[command(flatten)]
    flags: Flags,
    /// Deploy this binary, and build nothing
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The cargo profile to build with
    #[arg(long, value_name = "NAME", default_value = "release", conflicts_with = "program")]
    profile: String,
}

impl Deploy {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let project = self.flags.selection.project()?;
        let sites = self.flags.sites(&project)?;
        check_network(&project)?;

        // Of all machines, whichever are chosen, so that a rerun arrives at the same names.
        let programs = self.programs(&project)?;
        let version = digest::short(programs.values().map(|program| program.hash.clone()));
        let mut releases = BTreeMap::new();
        for (machine, program) in programs {
            releases.insert(machine.clone(), Release::new(&project, &machine, program, &version)?);
        }
        let deployment = digest::short(releases.values().map(Release::id));
        for machine in project.machines().iter().filter(|name| !releases.contains_key(*name)) {
            note(format!(
                "`{machine}` has no `ssh`: start it yourself, with RHEA_VERSION={version}"
            ));
        }

        let mut rollout = Rollout::new(&self.flags, &project, "deploy");
        let remotes = rollout.connect(&sites, Site::create)?;
        let seen = remotes.iter().flat_map(|(_, remote)| &remote.facts.history);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let serial = seen.map(|entry| entry.serial.saturating_add(1)).fold(now, u64::max);
        let changes = remotes.iter().map(|reached| {
            let (release, mut history) = (&releases[&reached.0], reached.1.facts.history.clone());
            if history.last().is_none_or(|last| last.deployment != deployment) {
                let (deployment, version) = (deployment.clone(), version.clone());
                history.push(Entry { serial, deployment, release: release.id(), version });
                history.drain(..history.len().saturating_sub(KEPT));
            }
            Change { release: Some(release), ..rollout.change(reached, history) }
        });
        let changes = changes.collect();
        rollout.apply(changes, None, format, || ())
    }

    /// The binary of each machine that has an `ssh`. Each target is built once.
    fn programs(&self, project: &Project) -> Result<BTreeMap<String, Blob>, Error> {
        let (mut known, mut programs) = (BTreeMap::<_, Blob>::new(), BTreeMap::new());
        for (machine, keys) in project.deployment.machines.iter().filter(|it| it.1.ssh.is_some()) {
            let (given, target) = (self.program.as_ref().or(keys.program.as_ref()), &keys.target);
            let program = match known.get(&(given, target)) {
                Some(program) => program.clone(),
                None => {
                    let build = || cargo::build(project, &self.profile, target.as_deref());
                    let path = given.cloned().map_or_else(build, Ok)?;
                    let mut program = Blob::of_file(&path, "name a binary that exists")?;
                    program.is_executable = true;
                    known.entry((given, target)).or_insert(program).clone()
                }
            };
            programs.insert(machine.clone(), program);
        }
        Ok(programs)
    }
}

/// Refuses now what the program would refuse only after the old version has stopped.
fn check_network(project: &Project) -> Result<(), Error> {
    if let Some((name, _)) =
        std::env::vars_os().find(|(name, _)| name.as_encoded_bytes().starts_with(b"RHEA__"))
    {
        return Err(Error::usage(
            format!("{} is set here, but would not be on the machines", name.display()),
            "unset it, and put the setting in rhea.toml or under [deploy.env]",
        ));
    }
    let config = &project.config;
    match config.strategies.distribution.as_str() {
        "local" if config.machines.len() > 1 => Err(Error::usage(
            "the `local` distribution reaches no other process",
            "set `distribution` under [strategies] to `zenoh`, `mqtt` or `quic`",
        )),
        "zenoh" | "quic" => {
            let addresses = topology::addresses(config)?;
            let computers = project.deployment.machines.values().map(|keys| &keys.ssh);
            let is_spread = computers.clone().zip(computers.skip(1)).any(|(a, b)| a != b);
            match addresses.iter().find(|(_, address)| !address.is_loopback()) {
                Some((name, at))
                    if config.security.certs.is_none() && !config.security.insecure =>
                {
                    Err(Error::usage(
                        format!("machine `{name}` is at {at}, off loopback, with no certificates"),
                        "run `rhea certs`, and set `certs = \"certs\"` under [security]",
                    ))
                }
                None if is_spread => {
                    note("warning: no machine has an `address` that another computer can reach");
                    Ok(())
                }
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}
