//! What planning refuses for `durable` delivery, and what each machine stores.

use std::collections::BTreeSet;

use super::{Layout, Reach, UnitPlan};
use crate::config::{Config, Delivery};
use crate::fleet::{Junction, skill_at};
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::plan::Plan;
use crate::state::layout_of;
use crate::{Error, Result};

/// Fails, naming a node, unless all that is durable in the program's `graph` can be stored.
pub fn check_program(graph: &FlowGraph, config: &Config) -> Result<()> {
    if let Some(name) = config.links.from.keys().find(|name| graph.find(name).is_none()) {
        return Err(Error::new(format!("[links.from.{name}] in rhea.toml names no node"))
            .help(format!("give the stream whose links it is for a `.name({name:?})`")));
    }
    let reach = Reach::of(graph, &config.links);
    if config.links.failover && reach.is_empty() {
        return Err(Error::new("`failover` needs durable delivery, and no stream has it").help(
            "set `delivery = \"durable\"` under [links] in rhea.toml, or `failover = false`",
        ));
    }
    let at = |id: NodeId| move |error: Error| error.at(&graph[id].name, graph[id].site);
    graph.ids().try_for_each(|id| check_node(graph, &reach, id).map_err(at(id)))
}

fn check_node(graph: &FlowGraph, reach: &Reach, id: NodeId) -> Result<()> {
    let node = &graph[id];
    let asks = node.constraints.delivery == Some(Delivery::Durable);
    if asks && matches!(node.facet(), Some(Junction::Broadcast)) {
        return Err(Error::new("a `broadcast` cannot be durable, since its members come and go"));
    }
    if !reach.nodes.contains(&id) {
        return Ok(());
    }
    const HELP: &str = "keep it out of the durable part: behind a `.delivery(Delivery::Reliable)`, \
                        or ahead of a `.buffer(..)` or `.drop_when_busy()`";
    layout_of(node).map_err(|error| error.help(HELP))?;
    if graph.inputs(id).into_iter().any(|edge| graph.item_type(edge).name().contains("::Local<")) {
        return Err(Error::new(
            "the items that wait for it cannot be saved, because they are `Local`",
        )
        .help(HELP));
    }
    if lacks_name(graph, id) {
        // All at once, since each refusal costs its reader a build.
        let others = reach.nodes.iter().filter(|&&it| it != id && lacks_name(graph, it));
        let others =
            others.map(|&it| format!("; so must `{}` ({})", graph[it].name, graph[it].site));
        return Err(Error::new(
            "it has durable state, which is saved under its name, and it has none",
        )
        .help(format!(
            "it must have a `.name(\"...\")` that stays when the program changes{}",
            String::from_iter(others)
        )));
    }
    Ok(())
}

fn lacks_name(graph: &FlowGraph, id: NodeId) -> bool {
    let node = &graph[id];
    // The only source, sink or `event_time` of its kind is told by that alone.
    let is_plumbing = node.traits.effect || node.traits.sets_time;
    let has_namesake =
        graph.ids().any(|it| it != id && !graph[it].named && graph[it].op == node.op);
    let has_state = || layout_of(node).is_ok_and(|fields| !fields.is_empty());
    !node.named && (has_namesake || !is_plumbing) && has_state()
}

/// Fails unless every machine that `plan` has store something has a `state_dir`. `graph` is the
/// graph after the plan's rewrites.
pub fn check_plan(graph: &FlowGraph, plan: &Plan, config: &Config) -> Result<()> {
    let layout = Layout::of(graph, plan, &config.links);
    let mut bare =
        config.machines.iter().chain(&config.templates).filter(|it| it.1.state_dir.is_none());
    bare.try_for_each(|(name, _)| {
        let Some(unit) = layout.units.iter().find(|unit| is_stored_on(unit, config, name)) else {
            return Ok(());
        };
        let what = match unit.relays {
            Some(_) => format!("the backlog of the durable link `{}`", unit.name),
            None if unit.is_movable => format!("the commits of `{}`, which may move", unit.name),
            None => format!("the state of the durable node `{}`", unit.name),
        };
        Err(Error::new(format!("machine `{name}` has no `state_dir` for {what}")).help(format!(
            "add `state_dir = \"state/{name}\"` under [machines.{name}] in rhea.toml"
        )))
    })
}

/// The nodes whose state the store of `machine` holds under `plan`, and the edges whose backlog.
pub fn stored_on(
    graph: &FlowGraph,
    plan: &Plan,
    config: &Config,
    machine: &str,
) -> (BTreeSet<NodeId>, BTreeSet<Edge>) {
    let layout = Layout::of(graph, plan, &config.links);
    let is_stored = |unit: &UnitPlan| is_stored_on(unit, config, machine);
    let nodes = layout.units.iter().filter(|unit| is_stored(unit)).flat_map(|unit| &unit.nodes);
    let journals =
        layout.channels.iter().filter(|edge| is_stored(layout.unit_at(**edge, edge.from)));
    (nodes.copied().collect(), journals.copied().collect())
}

fn is_stored_on(unit: &UnitPlan, config: &Config, machine: &str) -> bool {
    let settings = config.machines.get(machine).or(config.templates.get(machine));
    match skill_at(&unit.machine) {
        _ if unit.is_movable => machine == config.coordinator,
        Some(skill) => settings.is_some_and(|settings| settings.offers(skill)),
        None => machine == unit.machine,
    }
}
