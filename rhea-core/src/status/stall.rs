//! Finds the root causes of a silent flow, from what each node waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{NodeStatus, Reason, Status, Wait};
use crate::graph::reach;

/// One root cause of why nothing comes out. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stall {
    /// Its kind.
    pub reason: Reason,
    /// The node that waits. It is empty where a whole machine is meant.
    pub node: String,
    /// Where that runs.
    pub machine: String,
    /// The node that it waits on: the input that holds it back, or the far end of its link.
    pub on: Option<String>,
    /// The sentence.
    pub message: String,
    /// What to try.
    pub help: String,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Stall {
    fn of(node: &NodeStatus, reason: Reason, on: Option<&str>, message: String) -> Self {
        let (machine, on) = (node.machine.clone(), on.map(str::to_owned));
        Self { reason, node: node.name.clone(), machine, on, message, help: help(reason).into() }
    }

    fn of_machine(machine: &str, reason: Reason, message: String) -> Self {
        let (node, machine) = (String::new(), machine.to_owned());
        Self { reason, node, machine, on: None, message, help: help(reason).into() }
    }
}

fn help(reason: Reason) -> &'static str {
    match reason {
        Reason::NoPlan | Reason::MachineDown => {
            "start the program there with the same rhea.toml, and read its log"
        }
        Reason::LinkDown => "check that both machines run, and the network between them",
        Reason::Blocked => {
            "check what it writes to or calls; `drop_when_busy` before it lets the rest go on"
        }
        Reason::HeldBack => {
            "if that input may be quiet, give its `event_time` an `idle_after`; if not, see why \
             its time stands still"
        }
        Reason::SilentSource => "check its topic or path, and that something writes there",
        _ => "a window emits when it closes, and a filter when an item passes",
    }
}

/// Fills in `status.stalls`, and corrects the waits that only the whole fleet can explain.
#[doc(hidden)]
pub fn diagnose(status: &mut Status) {
    let mut stalls = absences(status);
    let flow = Neighbours::of(status);
    let awaited = reach(flow.quiet_sinks(), |name| flow.inputs_of(name));
    for node in &status.nodes {
        let Some(wait) = &node.wait else { continue };
        let place = format!("`{}` on `{}`", node.name, node.machine);
        let is_sink = !flow.producers.contains(&*node.name);
        let held_back = || flow.laggard(node).filter(|_| node.held > 0 && !is_sink);
        let (reason, on, message) = match (wait.reason, held_back()) {
            (Reason::SilentSource, _) if node.items_out == 0 => {
                let rejects = match node.rejected {
                    0 => String::new(),
                    count => format!(", and has rejected {count}"),
                };
                (
                    wait.reason,
                    None,
                    format!("source {place} {wait}: it has emitted no item{rejects}"),
                )
            }
            (Reason::SilentSource, _) => (wait.reason, None, format!("source {place} {wait}")),
            (Reason::Blocked, _) => {
                let kind = if is_sink { "sink" } else { "node" };
                (wait.reason, None, format!("{kind} {place} {wait}"))
            }
            (Reason::NoOutput | Reason::Input | Reason::HeldBack, Some((meeting, input))) => {
                let holds = format!("{} {place} holds {}", node.op, items(node.held));
                let why = format!("held back by `{input}`, whose time stands still at `{meeting}`");
                (Reason::HeldBack, Some(input), format!("{holds}{}: it is {why}", wait.span()))
            }
            (Reason::NoOutput, None) if awaited.contains(&*node.name) => {
                (wait.reason, None, format!("{} {place} {wait}", node.op))
            }
            _ => continue,
        };
        stalls.push(Stall::of(node, reason, on, message));
    }
    for stall in stalls.iter().filter(|stall| stall.reason == Reason::HeldBack) {
        let mut nodes = status.nodes.iter_mut();
        let node = nodes.find(|node| node.name == stall.node && node.machine == stall.machine);
        if let Some(wait) = node.and_then(|node| node.wait.as_mut()) {
            (wait.reason, wait.on) = (stall.reason, stall.on.clone());
        }
    }
    stalls.sort_by_key(|stall| stall.reason);
    status.stalls = stalls;
}

fn items(count: u64) -> String {
    if count == 1 { "1 item".into() } else { format!("{count} items") }
}

/// The stalls for want of a plan, a link or a machine. What an absent machine last said is void.
fn absences(status: &mut Status) -> Vec<Stall> {
    let away = status.machines.iter().filter(|machine| machine.state != "up");
    let mut away: BTreeMap<_, _> = away.map(|it| (it.name.as_str(), it.state.as_str())).collect();
    if status.epoch == 0 {
        let stall = |(name, state)| {
            let message = format!("there is no plan yet, and machine `{name}` is {state}");
            Stall::of_machine(name, Reason::NoPlan, message)
        };
        return away.into_iter().map(stall).collect();
    }
    let mut stalls = Vec::new();
    let edges: BTreeMap<_, _> = status.edges.iter().map(|edge| (&edge.name, edge)).collect();
    let down: Vec<_> = status.links.iter().filter(|link| link.state == "down").collect();
    for link in &down {
        let Some(edge) = edges.get(&link.name) else { continue };
        let absent = [&link.from, &link.to].into_iter().find_map(|end| away.get_key_value(&**end));
        let why = match absent {
            Some((name, state)) => format!("machine `{name}` is {state}"),
            None => "the two machines do not hear each other".into(),
        };
        let message = format!(
            "`{}` on `{}` gets nothing from `{}` on `{}`: the link is down, since {why}",
            edge.to, link.to, edge.from, link.from
        );
        let mut nodes = status.nodes.iter_mut();
        let node = nodes.find(|node| node.name == edge.to && node.machine == link.to);
        if let Some(wait) = node.and_then(|node| node.wait.as_mut())
            && wait.reason == Reason::Input
        {
            (wait.reason, wait.on) = (Reason::LinkDown, Some(edge.from.clone()));
        }
        let stall = Stall::of_machine(&link.to, Reason::LinkDown, message);
        stalls.push(Stall { node: edge.to.clone(), on: Some(edge.from.clone()), ..stall });
    }
    let mut missed = BTreeMap::new();
    for node in status.nodes.iter_mut().filter(|node| !node.done) {
        if let Some((name, state)) = away.get_key_value(&*node.machine) {
            node.wait = Some(Wait::new(Reason::MachineDown, None, Duration::ZERO));
            node.behind = None;
            missed.insert(*name, *state);
        }
    }
    away = missed;
    away.retain(|name, _| !down.iter().any(|link| link.from == *name || link.to == *name));
    stalls.extend(away.into_iter().map(|(name, state)| {
        Stall::of_machine(name, Reason::MachineDown, format!("machine `{name}` is {state}"))
    }));
    stalls
}

/// The graph of a status, by name.
#[derive(Default)]
struct Neighbours<'a> {
    /// Copies of a node share its name.
    nodes: BTreeMap<&'a str, Vec<&'a NodeStatus>>,
    inputs: BTreeMap<&'a str, Vec<&'a str>>,
    producers: BTreeSet<&'a str>,
}

impl<'a> Neighbours<'a> {
    fn of(status: &'a Status) -> Self {
        let mut flow = Self::default();
        status.nodes.iter().for_each(|node| flow.nodes.entry(&node.name).or_default().push(node));
        for edge in &status.edges {
            flow.inputs.entry(&edge.to).or_default().push(&edge.from);
            flow.producers.insert(&edge.from);
        }
        flow
    }

    fn inputs_of(&self, name: &str) -> Vec<&'a str> {
        self.inputs.get(name).cloned().unwrap_or_default()
    }

    fn quiet_sinks(&self) -> impl Iterator<Item = &'a str> {
        let quiet = self.nodes.iter().filter(|(_, all)| all.iter().any(|it| it.wait.is_some()));
        quiet.map(|(name, _)| *name).filter(|name| !self.producers.contains(name))
    }

    /// The node where the inputs of `node` meet, and the one of them that keeps its time still.
    /// Where several meetings lag in a row, the first of them names the input.
    fn laggard(&self, node: &'a NodeStatus) -> Option<(&'a str, &'a str)> {
        let (mut found, mut at) = (None, Some(node));
        // Bounded, since inputs may form a cycle.
        for _ in 0..self.nodes.len() {
            let Some(node) = at.filter(|node| node.awaits_time) else { break };
            let next = match (&node.behind, &self.inputs_of(&node.name)[..]) {
                (Some(input), _) => found.insert((node.name.as_str(), input.as_str())).1,
                (None, &[only]) => only,
                (None, _) => break,
            };
            at = match self.nodes.get(next).map(Vec::as_slice) {
                Some(&[only]) => Some(only),
                copies => {
                    copies.into_iter().flatten().copied().find(|it| it.machine == node.machine)
                }
            };
        }
        found
    }
}
