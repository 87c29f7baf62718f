//! A machine's directory on its own computer.

mod facts;
mod ssh;
#[cfg(test)]
pub(crate) mod tests;

use std::io::{self, BufRead, Read};
use std::path::PathBuf;

pub(crate) use facts::{Entry, Facts};
use rhea_strategies::transport::names::escape;
pub(crate) use ssh::quote;
use ssh::{Login, Script};

use crate::error::Error;
use crate::project::Project;

const AGENT: &str = include_str!("agent.sh");
pub(crate) const SUPERVISOR: &str = include_str!("supervisor.sh");
/// How `ssh` exits when the fault is its own, and not the script's.
const SSH_FAILED: i32 = 255;

/// Why something could not be done on a machine.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Failed(String),
}

/// Where a machine is deployed.
pub(crate) struct Site {
    pub machine: String,
    destination: String,
    /// Absolute, or else below the home directory.
    dir: String,
    ssh_config: Option<PathBuf>,
}

/// A [`Site`] that is logged in to.
pub(crate) struct Remote {
    login: Login,
    dir: String,
    /// How it stood at the login.
    pub facts: Facts,
}

impl Site {
    /// Those of `machines` that have an `ssh`.
    pub fn all(project: &Project, machines: &[String]) -> Result<Vec<Self>, Error> {
        let mut sites = Vec::new();
        for machine in machines {
            let keys = project.installation(machine);
            let Some(destination) = keys.ssh.clone() else { continue };
            let dir = match &keys.dir {
                Some(dir) => dir.strip_prefix("~/").unwrap_or(dir).to_owned(),
                None => format!("rhea/{}/{}", escape(&project.name()?), escape(machine)),
            };
            let ssh_config = project.deployment.ssh_config.clone();
            sites.push(Self { machine: machine.clone(), destination, dir, ssh_config });
        }
        Ok(sites)
    }

    /// Logs in, and changes nothing.
    pub fn visit(&self) -> Result<Remote, Fault> {
        let dir = quote(&self.dir);
        // `enter` exits where the directory is missing.
        self.open(&format!("trap 'echo ready' EXIT; enter {dir}; hold"))
    }

    /// Logs in, and makes the directory.
    pub fn create(&self) -> Result<Remote, Fault> {
        let dir = quote(&self.dir);
        let remote = self.open(&format!("trap 'echo ready' EXIT; enter {dir} create; hold"))?;
        match remote.facts.dir.is_empty() {
            true => Err(Fault::Failed(format!("cannot use {dir}; choose another `dir`"))),
            false => Ok(remote),
        }
    }

    fn open(&self, line: &str) -> Result<Remote, Fault> {
        let script = format!("{AGENT}\n{line}");
        let login = Login::open(&self.destination, self.ssh_config.as_deref(), &script);
        let (login, facts) = login.map_err(Fault::Unreachable)?;
        Ok(Remote { login, dir: self.dir.clone(), facts: Facts::parse(&facts)? })
    }
}

impl Remote {
    /// Runs functions of `agent.sh` until one fails, and returns what they print.
    pub fn call(&self, calls: &[&[&str]]) -> Result<String, Fault> {
        self.send(calls, &mut io::empty())
    }

    /// The same, with `input` on their stdin.
    pub fn send(&self, calls: &[&[&str]], input: &mut dyn Read) -> Result<String, Fault> {
        let Script { mut child, mut stdout } = self.start(calls)?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        // A script that has failed says why, and one that gets too little fails.
        let _ = io::copy(input, &mut stdin);
        drop(stdin);
        let mut printed = Vec::new();
        let _ = stdout.read_to_end(&mut printed);
        self.finish(child).map(|()| String::from_utf8_lossy(&printed).into())
    }

    /// Gives `each` the lines of `call` as they come.
    pub fn watch(&self, call: &[&str], each: impl Fn(&str)) -> Result<(), Fault> {
        let Script { child, stdout } = self.start(&[call])?;
        for line in stdout.split(b'\n').map_while(Result::ok) {
            each(&String::from_utf8_lossy(&line));
        }
        self.finish(child)
    }

    /// A socket here that leads to the running program's.
    pub fn socket(&self) -> io::Result<PathBuf> {
        // The directory's own path may be too long for a socket, or hold what ssh takes for syntax.
        self.login.forward(&format!("/proc/{}/cwd/.rhea/socket", self.facts.shell))
    }

    fn start(&self, calls: &[&[&str]]) -> Result<Script, Fault> {
        let line = |words: &&[&str]| Vec::from_iter(words.iter().copied().map(quote)).join(" ");
        let lines = Vec::from_iter(calls.iter().map(line)).join("\n");
        let script = format!("{AGENT}\nenter {}\n{lines}", quote(&self.dir));
        self.login.start(&script).map_err(|cause| Fault::Failed(format!("cannot run ssh: {cause}")))
    }

    fn finish(&self, child: std::process::Child) -> Result<(), Fault> {
        let output = child.wait_with_output().map_err(|cause| Fault::Failed(cause.to_string()))?;
        match output.status.code() {
            Some(0) => Ok(()),
            Some(SSH_FAILED) | None => Err(Fault::Unreachable(self.login.last_words())),
            Some(_) => Err(Fault::Failed(String::from_utf8_lossy(&output.stderr).trim().into())),
        }
    }
}
