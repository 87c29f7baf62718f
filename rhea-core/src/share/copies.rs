//! What a share must know of a plan's copies.

use std::collections::BTreeMap;

use crate::config::Delivery;
use crate::fleet::skill_at;
use crate::graph::FlowGraph;
use crate::plan::{Assignment, Plan};

/// `plan` as `machine` sees it: the copies of the skills that it `offers` are its own, in
/// fragments after its others.
pub(super) fn localise(plan: &Plan, machine: &str, offers: impl Fn(&str) -> bool) -> Plan {
    let mut plan = plan.clone();
    let first = plan.assignments.values().map(|place| place.fragment + 1).max().unwrap_or(0);
    let mut numbers = BTreeMap::new();
    for place in plan.assignments.values_mut() {
        if skill_at(&place.machine).is_some_and(&offers) {
            let next = first + numbers.len();
            let fragment = *numbers.entry(place.clone()).or_insert(next);
            *place = Assignment { machine: machine.to_owned(), fragment };
        }
    }
    plan
}

/// `graph` as the nodes that run once see it. A `latest` link keeps each member's newest item,
/// so the queue where those meet must not keep just one.
pub(super) fn seen_by_singles(graph: &FlowGraph) -> FlowGraph {
    let mut graph = graph.clone();
    for id in Vec::from_iter(graph.ids()) {
        let demands = &mut graph[id].constraints;
        if demands.each.is_some() && demands.delivery == Some(Delivery::Latest) {
            demands.delivery = Some(Delivery::Reliable);
        }
    }
    graph
}
