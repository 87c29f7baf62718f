//! `rhea run`: every machine as a process of its own on this computer.

mod children;
mod loopback;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rhea::control::{SOCKET_VARIABLE, Sockets, VERSION_VARIABLE};

use crate::error::Error;
use crate::output::{Format, note};
use crate::project::{Project, Selection};
use crate::{cargo, digest};

/// Runs every machine of rhea.toml as a process of its own on this computer
///
/// Results go to stdout as they are, and logs to stderr under each machine's name. Addresses of
/// other computers are replaced by loopback ones. Ctrl-C stops and drains the flow.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea run                             builds the current project, and runs it
  rhea run --release -- --window 10m   the same, with flags for the program
  rhea run -- ./sensors --input a.csv  another program")]
pub(crate) struct Run {
    #[command(flatten)]
    selection: Selection,
    /// Build with cargo's release profile
    #[arg(long)]
    release: bool,
    /// The program and its arguments. If the first is a flag, all are for the project's program
    #[arg(last = true, value_name = "PROGRAM ARGS")]
    words: Vec<OsString>,
}

impl Run {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let project = self.selection.project()?;
        let machines = self.selection.machines(&project)?;
        let (program, args) = self.program(&project)?;
        let hash = std::fs::File::open(&program).and_then(digest::sha256);
        let version = hash.map(|hash| digest::short([hash])).ok();
        let version = version.filter(|_| std::env::var_os(VERSION_VARIABLE).is_none());

        // Some of the machines may be meant to join the others where those really are.
        let is_whole = self.selection.machines.is_empty();
        let stand_in = if is_whole { loopback::stand_in(&project)? } else { None };
        if stand_in.is_some() {
            note("every address is replaced by one on loopback, and certificates are not used");
        }
        let sockets = Sockets::of(&project.file).ok();
        sockets.iter().for_each(Sockets::sweep);
        let coordinator = machines.iter().find(|name| **name == project.config.coordinator);
        let with_dashboard = coordinator.or(machines.first()).cloned();
        // Every machine would print the same.
        let only_prints = args.iter().any(|arg| {
            arg == "--help"
                || arg == "--explain"
                || arg.as_encoded_bytes().starts_with(b"--explain=")
        });
        let machines = if only_prints { Vec::from_iter(with_dashboard.clone()) } else { machines };
        let commands = machines.into_iter().map(|machine| {
            let (keys, mut command) = (project.installation(&machine), Command::new(&program));
            command.envs(keys.env.iter().filter(|(name, _)| !name.starts_with("RHEA__")));
            let mut args =
                Vec::from_iter(keys.args.iter().map(OsString::from).chain(args.to_vec()));
            // Its port can be bound once, and it shows every machine.
            if with_dashboard.as_ref() != Some(&machine) {
                args.retain(|arg| arg != "--ui" && !arg.as_encoded_bytes().starts_with(b"--ui="));
                command.env_remove("RHEA_UI");
            }
            command.args(args);
            command.envs(version.iter().map(|version| (VERSION_VARIABLE, version)));
            // Without a file, the program's own default may have other machines.
            if project.file.exists() {
                let config = stand_in.as_ref().map_or(&*project.file, |file| file.path());
                command.env("RHEA_CONFIG", config).env("RHEA_MACHINE", &machine);
                command.envs(sockets.iter().map(|sockets| (SOCKET_VARIABLE, sockets.fresh())));
            }
            // A process group that is not the terminal's own would be stopped for reading it.
            if std::io::stdin().is_terminal() {
                command.stdin(Stdio::null());
            }
            (machine, command)
        });
        match children::run(commands.collect(), format)? {
            None => Ok(()),
            Some((machine, status)) => {
                let text = format!("machine `{machine}` ended with {status}");
                Err(if status.code() == Some(2) { Error::Usage(text) } else { Error::Failed(text) })
            }
        }
    }

    fn program(&self, project: &Project) -> Result<(PathBuf, &[OsString]), Error> {
        let named =
            self.words.split_first().filter(|it| !it.0.as_encoded_bytes().starts_with(b"-"));
        Ok(match (named, &project.deployment.common.program) {
            (Some((program, args)), _) => (program.into(), args),
            (None, Some(program)) => (program.clone(), &self.words),
            (None, None) => {
                let profile = if self.release { "release" } else { "dev" };
                (cargo::build(project, profile, None)?, &self.words)
            }
        })
    }
}
