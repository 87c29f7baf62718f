//! Finds the processes of a running flow, here or over ssh, for the subcommands that talk to them.

mod logs;
mod net;
mod socket;
mod status;
mod stop;
mod var;
mod view;

pub(crate) use logs::Logs;
pub(crate) use net::Net;
use rhea::control::{Request, Sockets};
use socket::Socket;
pub(crate) use status::Status;
pub(crate) use stop::Stop;
pub(crate) use var::Var;

use crate::error::Error;
use crate::output::note;
use crate::parallel;
use crate::project::{Project, Selection};
use crate::remote::{Fault, Remote, Site};

/// The flags that say which processes are meant.
#[derive(clap::Args)]
struct Scope {
    #[command(flatten)]
    selection: Selection,
    /// Only what runs on this computer, under `rhea run` or by hand
    #[arg(long, conflicts_with = "deployed")]
    local: bool,
    /// Only the deployed machines, even while the flow also runs here
    #[arg(long)]
    deployed: bool,
}

/// One process, or the place where one is deployed.
struct Member {
    /// With none, it runs every machine.
    machine: Option<String>,
    place: Place,
}

enum Place {
    Here {
        socket: Socket,
        pid: u32,
    },
    /// A process here that does not answer, and so has not said which machine it is.
    Mute(String),
    Deployed(Box<Remote>),
    Unreachable(Fault),
}

impl Scope {
    /// The project, and its members in order of name.
    fn find(&self) -> Result<(Project, Vec<Member>), Error> {
        let project = self.selection.project()?;
        let mut members = if self.deployed { Vec::new() } else { local(&project)? };
        let has_ssh = |machine: &String| project.installation(machine).ssh.is_some();
        // A trial run here must never be taken together with the fleet that it stands in for.
        let is_trial = project.machines().iter().any(has_ssh)
            && members.iter().any(|member| member.machine.as_ref().is_none_or(has_ssh));
        if is_trial && !self.local {
            note("this is the flow that runs on this computer; --deployed gives the other");
        }
        // A machine that joined with --like is not in the configuration.
        let runs_here = |name: &String| members.iter().any(|it| it.machine.as_ref() == Some(name));
        let is_whole = members.iter().any(|member| member.machine.is_none());
        if !is_whole && !self.selection.machines.iter().all(runs_here) {
            self.selection.machines(&project)?;
        }
        members.retain(|it| it.machine.as_ref().is_none_or(|name| self.selection.includes(name)));

        if !is_trial && !self.local {
            let mut chosen = project.machines();
            chosen.retain(|name| self.selection.includes(name));
            members.extend(parallel::each(Site::all(&project, &chosen)?, |site| Member {
                place: site
                    .visit()
                    .map_or_else(Place::Unreachable, |it| Place::Deployed(it.into())),
                machine: Some(site.machine),
            }));
        }
        members.sort_by(|a, b| a.machine.cmp(&b.machine));
        Ok((project, members))
    }
}

fn local(project: &Project) -> Result<Vec<Member>, Error> {
    let sockets = Sockets::of(&project.file).map_err(|cause| {
        Error::failed(format!("cannot look for running flows: {cause}"), "remove or repair it")
    })?;
    let found = parallel::each(sockets.list(), |path| {
        let socket = Socket(path);
        match socket.exchange::<()>(&Request::Identity) {
            Ok(it) => {
                Some(Member { machine: it.machine, place: Place::Here { socket, pid: it.pid } })
            }
            Err(_) if !socket.is_open() => None,
            Err(cause) => Some(Member { machine: None, place: Place::Mute(cause) }),
        }
    });
    Ok(found.into_iter().flatten().collect())
}

impl Member {
    fn name(&self) -> &str {
        match (&self.machine, &self.place) {
            (Some(machine), _) => machine,
            (None, Place::Mute(_)) => "?",
            (None, _) => "*",
        }
    }

    /// The way to its program, or why there is none. Call it once.
    fn socket(&self) -> Result<Socket, String> {
        match &self.place {
            Place::Here { socket, .. } => Ok(socket.clone()),
            Place::Mute(cause) => Err(cause.clone()),
            Place::Unreachable(fault) => Err(fault.to_string()),
            Place::Deployed(remote) => match (remote.facts.state(), remote.facts.exit) {
                ("running", _) => remote.socket().map(Socket).map_err(|cause| cause.to_string()),
                ("restarting", Some(code)) => {
                    Err(format!("the program exited with {code}; `rhea logs` says why"))
                }
                ("finished", _) => Err("its flow has ended".into()),
                ("starting", _) => Err("it is starting".into()),
                _ => Err("it does not run; `rhea deploy` starts it".into()),
            },
        }
    }
}

fn nothing_runs(project: &Project) -> Error {
    Error::failed(
        format!("no machine of {} runs", project.file.display()),
        "start the flow with `rhea run` or `rhea deploy`; one that was started by hand is found from \
         the directory of its rhea.toml, by the same user",
    )
}
