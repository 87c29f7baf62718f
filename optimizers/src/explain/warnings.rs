//! What may go wrong with a plan that is valid.

use std::collections::{BTreeMap, BTreeSet};

use rhea_core::config::{Delivery, WhenFull};
use rhea_core::graph::{Edge, NodeId};
use rhea_core::pool::Pool;

use crate::estimate::estimate;
use crate::fragments::is_decoupled;
use crate::placement::cores;
use crate::planned::{Planned, links};

pub(crate) fn warnings(planned: &Planned) -> Vec<String> {
    let mut warnings = stalls(planned);
    warnings.extend(machines(planned));
    warnings
}

fn machines(planned: &Planned) -> Vec<String> {
    let pools = Pool::all(&planned.graph, &planned.config).expect("planning has checked them");
    let mut loads = BTreeMap::<&str, f64>::new();
    for (id, estimate) in estimate(&planned.graph) {
        let sharing: Vec<&str> = match pools.iter().find(|pool| pool.stretch.nodes.contains(&id)) {
            Some(pool) => pool.members.iter().map(|member| &*member.name).collect(),
            None => vec![&planned.plan.assignments[&id].machine],
        };
        let share = estimate.cores / sharing.len() as f64;
        sharing.into_iter().for_each(|machine| *loads.entry(machine).or_default() += share);
    }
    let mut warnings = Vec::new();
    for (name, load) in loads {
        if let Some(cores) =
            cores(&planned.config.machines[name]).filter(|&cores| load > cores * (1.0 + 1e-6))
        {
            warnings.push(format!(
                "machine `{name}` is given an estimated {load:.2} cores of work, and has {cores}\n\
                 help: let other machines take some of its nodes, raise its `cpu`, or correct the hints"
            ));
        }
    }
    warnings
}

/// A control path runs from a source with a pace of its own to a sink, all on one machine. A link
/// stalls it if the link blocks when full, and backpressure can reach the path from there.
fn stalls(planned: &Planned) -> Vec<String> {
    let Planned { graph, plan, config, .. } = planned;
    let is_local =
        |edge: &Edge| plan.assignments[&edge.from].machine == plan.assignments[&edge.to].machine;
    let order = graph.order();
    let mut fed = BTreeSet::new();
    for &id in &order {
        let paced = graph[id].traits.live || graph[id].op == "interval";
        if paced
            || graph
                .inputs(id)
                .iter()
                .any(|e| e.output == 0 && is_local(e) && fed.contains(&e.from))
        {
            fed.insert(id);
        }
    }
    // For each node on a control path, a sink that the path ends in.
    let mut sink_of = BTreeMap::<NodeId, NodeId>::new();
    for &id in order.iter().rev().filter(|id| fed.contains(id)) {
        let mut onward =
            graph.outputs(id).into_iter().filter(|edge| edge.output == 0 && is_local(edge));
        let sink = onward.find_map(|edge| sink_of.get(&edge.to).copied());
        // A sink with no effect only shows items, so it controls nothing.
        let acts = graph[id].outputs.is_empty() && graph[id].traits.effect;
        sink_of.extend(sink.or(acts.then_some(id)).map(|sink| (id, sink)));
    }
    let blocks = |edge: &Edge| {
        let delivery = graph[edge.from].constraints.delivery.unwrap_or(config.links.delivery);
        delivery != Delivery::Latest && config.links.when_full == WhenFull::Block
    };
    let stalled_by = |link: Edge| {
        let (mut pending, mut seen) = (vec![link], BTreeSet::new());
        while let Some(edge) = pending.pop() {
            if is_decoupled(graph, edge) || !seen.insert(edge.from) {
                continue;
            }
            if let Some(&sink) = sink_of.get(&edge.from) {
                return Some(format!(
                    "when the link `{}` is slow or down, it stalls `{}` and so `{}`, on machine `{}`\n\
                     help: put `.drop_when_busy()` or `.latest_when_busy()` on the branch that leaves \
                     the machine, or give it `latest` delivery",
                    graph.edge_name(link),
                    graph[edge.from].name,
                    graph[sink].name,
                    plan.assignments[&sink].machine,
                ));
            }
            pending.extend(graph.inputs(edge.from).into_iter().filter(is_local));
        }
        None
    };
    links(graph, &plan.assignments).into_iter().filter(blocks).filter_map(stalled_by).collect()
}
