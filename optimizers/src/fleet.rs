//! A flow with copies, as the passes see it: each fleet is one machine.
//!
//! Members plan for themselves, so the place of a `gather` or a `broadcast` and the rewrites of
//! the copies follow from the graph and the configuration alone, and from no measurement.

use std::collections::{BTreeSet, VecDeque};

use rhea_core::config::{Config, Machine};
use rhea_core::fleet::{Junction, Roles, place};
use rhea_core::graph::{FlowGraph, Node, NodeId};
use rhea_core::strategy::Distances;
use rhea_core::{Error, Result};

use crate::units::{is_constrained, needed_skills, offers, unit_of, units};

/// `config` with one machine for each fleet of `graph`, in place of those that run only copies.
pub(crate) fn as_machines(graph: &FlowGraph, config: &Config) -> Result<Config> {
    for id in graph.order() {
        check_members(&graph[id], config)?;
    }
    let roles = Roles::of(graph, config);
    let mut seen = roles.without_members(config);
    for skill in &roles.skills {
        // The copies must fit the weakest member, and are priced by the dearest.
        let tables = || members(config, skill).map(|(_, table)| table);
        let mut fleet = Machine::default();
        fleet.threads = tables().filter_map(|table| table.threads).min();
        fleet.cpu = tables().filter_map(|table| table.cpu).reduce(f64::min);
        fleet.metered = tables().filter_map(|table| table.metered).reduce(f64::max);
        seen.machines.insert(place(skill), fleet);
    }
    Ok(seen)
}

/// Pins each `gather` and `broadcast` to its machine, among those `seen`, and has a `gather`
/// emit as much as all the members of `config` together.
pub(crate) fn settle_junctions(
    graph: &mut FlowGraph,
    config: &Config,
    seen: &Config,
) -> Result<()> {
    let junctions: Vec<_> = graph.ids().filter(|&id| is_junction(&graph[id])).collect();
    if junctions.is_empty() {
        return Ok(());
    }
    let units = units(graph, seen, &Distances::default())?;
    let (unit_of, names) = (unit_of(&units), Vec::from_iter(seen.machines.keys()));
    let home = |&id: &NodeId| names[units[unit_of[&companion(graph, seen, id)]].allowed[0]].clone();
    for (&id, home) in junctions.iter().zip(Vec::from_iter(junctions.iter().map(home))) {
        graph[id].constraints.machine = Some(home);
        if let Some(skill) = &graph[graph.inputs(id)[0].from].constraints.each {
            graph[id].hints.selectivity = Some(members(config, skill).count() as f64);
        }
    }
    Ok(())
}

pub(crate) fn is_junction(node: &Node) -> bool {
    node.facet::<Junction>().is_some()
}

/// The machines and templates that offer `skill`.
fn members<'a>(config: &'a Config, skill: &str) -> impl Iterator<Item = (&'a String, &'a Machine)> {
    config.machines.iter().chain(&config.templates).filter(move |(_, table)| table.offers(skill))
}

/// The nearest node with a place of its own: after a `gather`, or before a `broadcast`.
fn companion(graph: &FlowGraph, config: &Config, junction: NodeId) -> NodeId {
    let gathers = matches!(graph[junction].facet(), Some(Junction::Gather(_)));
    let (mut pending, mut seen) = (VecDeque::from([junction]), BTreeSet::new());
    while let Some(id) = pending.pop_front() {
        let node = &graph[id];
        if node.constraints.each.is_some() || !seen.insert(id) {
            continue;
        }
        let is_anchored = node.traits.effect && !is_junction(node);
        if is_constrained(node) || is_anchored || !needed_skills(node, config).is_empty() {
            return id;
        }
        match gathers {
            true => pending.extend(graph.outputs(id).iter().map(|edge| edge.to)),
            false => pending.extend(graph.inputs(id).iter().map(|edge| edge.from)),
        }
    }
    junction
}

fn check_members(node: &Node, config: &Config) -> Result<()> {
    let Some(skill) = &node.constraints.each else { return Ok(()) };
    let refuse = |cause: String, help: String| {
        Err(Error::new(format!("cannot place node `{}`: {cause}", node.name)).help(help))
    };
    if members(config, skill).next().is_none() {
        return refuse(
            format!("it runs on each `{skill}`, which no machine offers ({})", offers(config)),
            format!(
                "add `{skill}` to the skills of a machine or a template, or change the skill after {}",
                node.site
            ),
        );
    }
    // An adapter's own skill comes with the program.
    let needs = node.constraints.skills.iter().filter(|need| Some(&***need) != node.hints.skill);
    for need in needs {
        if let Some((name, _)) = members(config, skill).find(|(_, table)| !table.offers(need)) {
            return refuse(
                format!("it runs on each `{skill}` and needs `{need}`, which `{name}` lacks"),
                format!(
                    "add `{need}` to the skills of `{name}`, or remove `.needs(..)` at {}",
                    node.site
                ),
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rhea_core::Stream;

    use super::*;
    use crate::ExplainFormat;
    use crate::testing::*;

    fn robots() -> Config {
        let mut config = fleet(&["r1", "r2", "store"], &[]);
        for (name, skill) in [("r1", "robot"), ("r2", "robot"), ("store", "disk")] {
            machine(&mut config, name).skills = vec![skill.into()];
        }
        config
    }

    fn machine_of(sink: &rhea_core::Terminal, node: &str) -> String {
        crate::testing::place(&plan(std::slice::from_ref(sink), &robots()), node).machine.clone()
    }

    #[test]
    fn a_junction_runs_with_its_nearest_placed_neighbour() {
        let gathered = || numbers().on_each("robot").gather();
        let coordinator = robots().coordinator;
        assert_eq!(machine_of(&sink(&gathered()), "gather"), coordinator);
        assert_eq!(machine_of(&sink(&gathered().skip(1)).needs("disk"), "gather"), "store");
        assert_eq!(machine_of(&sink(&gathered().on("r2")), "gather"), "r2");
        let sent = numbers().needs("disk").skip(1).broadcast("robot");
        assert_eq!(machine_of(&sink(&sent), "broadcast"), "store");
        assert_eq!(machine_of(&sink(&sent), "receive"), "each:robot");
    }

    #[test]
    fn the_explanation_shows_a_fleet_as_one_machine_and_warns_of_a_stalled_brake() {
        let speeds = Stream::interval(rhea_core::secs(1)).on_each("robot");
        let sinks = [sink(&speeds).name("brake"), sink(&speeds.gather())];
        let text = plan(&sinks, &robots()).explain(ExplainFormat::Text);
        assert!(text.contains("Machine each:robot, fragment 0"), "{text}");
        assert!(text.contains("a copy runs on each machine that offers `robot`"), "{text}");
        assert!(text.contains("it stalls `interval` and so `brake`"), "{text}");
        let sinks = [sink(&speeds), sink(&speeds.drop_when_busy().gather())];
        assert_eq!(plan(&sinks, &robots()).warnings(), [""; 0]);
    }

    #[test]
    fn a_fleet_with_no_member_or_with_an_unfit_one_is_refused() {
        let refusal = |stream: Stream<u64>| {
            let graph = FlowGraph::new([sink(&stream).port()]).unwrap();
            planner().plan(&graph, &robots(), &Distances::default()).unwrap_err().to_string()
        };
        assert!(refusal(numbers().on_each("drone")).contains("which no machine offers"));
        assert!(refusal(numbers().on_each("robot").needs("gpu")).contains("which `r1` lacks"));
    }
}
