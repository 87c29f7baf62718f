//! When a machine makes the plan, and from which measurements.

use std::time::Duration;

use super::control::Control;
use super::peer::{Peer, Standing};
use crate::Result;
use crate::config::Config;
use crate::durable::Reach;
use crate::fleet::Roles;
use crate::plan::Plan;
use crate::strategy::{Distances, Job, Probe};

pub(super) struct Planning {
    /// The configuration without the machines that run only copies, which placement never weighs.
    placeable: Config,
    probes: Vec<Probe>,
    /// Whether the bounded wait had passed at the last attempt.
    was_overdue: bool,
}

impl Planning {
    /// Calls the coordinator and the machines to probe. The coordinator calls everyone.
    pub fn new(now: Duration, job: &Job, control: &mut Control) -> Self {
        let placeable = control.membership.roles.without_members(&job.config);
        let probes = job.profiler.probes(&placeable);
        let own = probes.iter().filter(|probe| probe.from == control.name);
        let mut peers: Vec<_> = own.filter_map(|probe| control.find(&probe.to)).collect();
        peers.extend(control.coordinator.map_or(0..control.peers.len(), |at| at..at + 1));
        peers.into_iter().for_each(|peer| control.contact(now, peer));
        Self { placeable, probes, was_overdue: false }
    }

    pub fn poll_timeout(&self, job: &Job, control: &Control) -> Option<Duration> {
        (!self.was_overdue).then(|| deadline(job, control))
    }

    /// The plan, if this machine is to make it now.
    pub fn advance(
        &mut self,
        now: Duration,
        job: &Job,
        control: &mut Control,
    ) -> Result<Option<Plan>> {
        let is_overdue = now >= deadline(job, control);
        let has_just_passed = !std::mem::replace(&mut self.was_overdue, is_overdue) && is_overdue;
        let has_news = std::mem::take(&mut control.has_news);
        match control.coordinator {
            _ if control.membership.only_copies => {
                job.planner.plan(&job.graph, &job.config, &Distances::default()).map(Some)
            }
            None if has_news || has_just_passed => self.coordinate(job, control, is_overdue),
            Some(at) if has_just_passed && control.peers[at].session.heard().is_none() => {
                plan_alone(job, control)
            }
            _ => Ok(None),
        }
    }

    fn coordinate(&self, job: &Job, control: &Control, is_overdue: bool) -> Result<Option<Plan>> {
        let told = |from: &str, to: &str| match control.find(from) {
            Some(peer) => control.peers[peer].said.rtts.get(to).copied(),
            None => control.rtts.get(to).copied(),
        };
        let mut samples: Vec<_> = (self.probes.iter().cloned())
            .map(|probe| match told(&probe.from, &probe.to).or(told(&probe.to, &probe.from)) {
                Some(rtt) => probe.answered(rtt),
                None => probe.lost(),
            })
            .collect();
        // A machine that missed an upgrade runs on, and needs its durable links to stay where they are.
        let is_durable = !Reach::of(&job.graph, &job.config.links).is_empty();
        let is_behind = |peer: &Peer| is_durable && matches!(peer.said.standing, Standing::Foreign);
        let names_one =
            |name: &str| control.find(name).is_some_and(|at| is_behind(&control.peers[at]));
        samples.retain(|it| {
            it.rtt.is_some() || !(names_one(&it.probe.from) || names_one(&it.probe.to))
        });
        let is_here = |peer: &Peer| {
            peer.only_copies || is_behind(peer) || peer.is_member() && peer.session.is_up()
        };
        let absent: Vec<_> =
            control.peers.iter().filter(|peer| !is_here(peer)).map(|peer| &*peer.name).collect();
        let is_complete = absent.is_empty() && samples.iter().all(|sample| sample.rtt.is_some());
        if !is_complete && !is_overdue {
            return Ok(None);
        }
        let mut distances = job.profiler.distances(&self.placeable, &samples);
        absent.iter().for_each(|name| distances.set_unreachable(name));
        // With no source in reach nothing could run, and waiting gives a better plan for free.
        if !absent.is_empty() && all_sources(job, &distances, |machine| absent.contains(&machine))?
        {
            return Ok(None);
        }
        for name in absent {
            tracing::warn!("planned without machine `{name}`: it gets only the nodes that need it");
        }
        job.planner.plan(&job.graph, &job.config, &distances).map(Some)
    }
}

/// The edges at which copies meet the rest, each with its machine. No measurement changes them.
pub(super) fn junctions(job: &Job, roles: &Roles) -> String {
    let describe = || {
        let plan = job.planner.draft(&job.graph, &job.config, &Distances::default()).ok()?;
        let graph = job.planner.replay(&job.graph, &plan).ok()?;
        let each = graph.fleet_edges().into_iter().map(|edge| {
            let [from, to] = [edge.from, edge.to].map(|id| &plan.assignments[&id].machine);
            format!("{} ({from} to {to})", graph.edge_name(edge))
        });
        Some(each.collect::<Vec<_>>().join(", "))
    };
    // If there is no plan, planning will say why.
    (!roles.skills.is_empty()).then(describe).flatten().unwrap_or_default()
}

/// The wait for machines and probes starts again whenever a new machine appears.
fn deadline(job: &Job, control: &Control) -> Duration {
    control.last_greeting.saturating_add(job.config.links.down_after)
}

/// A machine that has every source need not wait for the coordinator, which makes no plan until it
/// hears from that machine, and then adopts the one that runs.
fn plan_alone(job: &Job, control: &Control) -> Result<Option<Plan>> {
    let without = |absent: &mut dyn Iterator<Item = &str>| {
        let mut distances = job.profiler.distances(&job.config, &[]);
        absent.for_each(|name| distances.set_unreachable(name));
        distances
    };
    let as_seen_from_afar = without(&mut [&*control.name].into_iter());
    if !all_sources(job, &as_seen_from_afar, |machine| machine == control.name)? {
        return Ok(None);
    }
    let coordinator = &job.config.coordinator;
    tracing::info!("the coordinator `{coordinator}` is away, so this machine starts without it");
    let absent = control.peers.iter().filter(|peer| !peer.is_member() && peer.name != *coordinator);
    let distances = without(&mut absent.map(|peer| &*peer.name));
    job.planner.plan(&job.graph, &job.config, &distances).map(Some)
}

fn all_sources(job: &Job, distances: &Distances, are_on: impl Fn(&str) -> bool) -> Result<bool> {
    let plan = job.planner.draft(&job.graph, &job.config, distances)?;
    let graph = job.planner.replay(&job.graph, &plan)?;
    plan.check(&graph)?;
    let mut sources = graph.ids().filter(|&id| graph.inputs(id).is_empty());
    Ok(sources.all(|id| are_on(&plan.assignments[&id].machine)))
}
