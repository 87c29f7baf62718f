//! One status from the answers of several machines.

use rhea::Status;
use rhea::control::Request;
use serde::Serialize;

use super::{Member, Place};
use crate::parallel;
use crate::project::Project;

/// How one process fares, whatever the others think of it.
#[derive(Serialize)]
pub(super) struct Process {
    pub machine: String,
    /// `running`, `starting`, `restarting`, `finished`, `stopped`, `not_deployed` or `unreachable`.
    pub state: String,
    pub deployed: bool,
    pub pid: Option<u32>,
    pub restarts: u32,
    /// Why it gave no status, or what is wrong with the one that it gave.
    pub problem: Option<String>,
}

/// Asks every member. There is no status if none answers.
pub(super) fn gather(project: &Project, members: &[Member]) -> (Option<Status>, Vec<Process>) {
    let answers = parallel::each(members, |it| it.socket()?.ask::<Status>(&Request::Status));
    let views = members.iter().zip(&answers);
    let views =
        Vec::from_iter(views.filter_map(|(it, view)| Some((it.name(), view.as_ref().ok()?))));
    let rank =
        |(name, view): &&(&str, &Status)| (view.epoch > 0, *name == project.config.coordinator);
    let base = views.iter().max_by_key(rank).copied();
    let status = base.map(|(_, base)| merge(base, &views));

    let processes = members.iter().zip(&answers).map(|(member, answer)| {
        let (state, pid, restarts) = match &member.place {
            Place::Here { pid, .. } => ("running", Some(*pid), 0),
            Place::Mute(_) => ("running", None, 0),
            Place::Deployed(it) => (it.facts.state(), it.facts.pid, it.facts.restarts),
            Place::Unreachable(_) => ("unreachable", None, 0),
        };
        let problem = match answer {
            Ok(view) => base.and_then(|base| discord((member.name(), view), base)),
            Err(cause) => Some(cause.clone()),
        };
        let deployed = matches!(member.place, Place::Deployed(_) | Place::Unreachable(_));
        let (machine, state) = (member.name().into(), state.into());
        Process { machine, state, deployed, pid, restarts, problem }
    });
    (status, processes.collect())
}

/// `base`, with each machine's own word on its nodes, the links it sends on, and its round trips.
fn merge(base: &Status, views: &[(&str, &Status)]) -> Status {
    let mut status = base.clone();
    let view_of = |machine: &str| views.iter().find(|(name, _)| *name == machine).map(|it| it.1);
    for node in &mut status.nodes {
        let mut own = view_of(&node.machine).into_iter().flat_map(|view| &view.nodes);
        if let Some(own) = own.find(|own| (&own.name, &own.machine) == (&node.name, &node.machine))
        {
            *node = own.clone();
        }
    }
    for link in &mut status.links {
        let mut own = view_of(&link.from).into_iter().flat_map(|view| &view.links);
        let same = (&link.name, &link.from, &link.to);
        if let Some(own) = own.find(|own| (&own.name, &own.from, &own.to) == same) {
            *link = own.clone();
        }
    }
    for machine in &mut status.machines {
        let mut own = view_of(&machine.name).into_iter().flat_map(|view| &view.machines);
        if let Some(own) = own.find(|own| own.name == machine.name) {
            (machine.version, machine.rtt_ms) = (own.version.clone(), own.rtt_ms.clone());
        }
    }
    rhea_core::status::diagnose(&mut status);
    status
}

/// Why a machine that answers takes no part in the flow that `base` sees.
fn discord((name, view): (&str, &Status), (other, base): (&str, &Status)) -> Option<String> {
    let entry =
        |status: &Status, name: &str| status.machines.iter().find(|it| it.name == name).cloned();
    let (own, seen, theirs) = (entry(view, name)?, entry(base, name)?, entry(base, other)?);
    if own.version != theirs.version {
        let (own, theirs) = (own.version, theirs.version);
        return Some(format!("it runs version `{own}`, and `{other}` runs `{theirs}`"));
    }
    (seen.state == "down").then(|| {
        format!("it runs, but `{other}` does not hear it: check the network, and `rhea logs`")
    })
}
