//! The status of the whole flow, from what each machine has reported.

use std::collections::BTreeMap;
use std::time::Duration;

use super::notice::{Report, Tally};
use super::work::Work;
use crate::status::{LinkStatus, MachineStatus, NodeStatus, Status};

/// What is known of one machine.
pub(super) struct Account<'a> {
    pub state: &'a str,
    pub version: &'a str,
    pub rtts: &'a BTreeMap<String, Duration>,
    pub report: Report,
}

/// Fills in the machines, nodes and links of `status`.
pub(super) fn describe(
    status: &mut Status,
    work: Option<&Work>,
    accounts: &BTreeMap<&str, Account>,
) {
    let machines = accounts.iter().map(|(name, account)| MachineStatus {
        name: (*name).to_owned(),
        state: account.state.to_owned(),
        version: account.version.to_owned(),
        rtt_ms: account
            .rtts
            .iter()
            .map(|(to, rtt)| (to.clone(), rtt.as_secs_f64() * 1e3))
            .collect(),
    });
    status.machines = machines.collect();
    let Some(Work { graph, plan, links, .. }) = work else { return };
    let machine_of = |id| plan.assignments[&id].machine.as_str();

    let reported = accounts.values().flat_map(|account| &account.report.nodes);
    let reported: BTreeMap<_, _> = reported.map(|node| (node.name.as_str(), node)).collect();
    let nodes = graph.order().into_iter().map(|id| NodeStatus {
        name: graph[id].name.clone(),
        op: graph[id].op.to_owned(),
        machine: machine_of(id).to_owned(),
        ..reported.get(graph[id].name.as_str()).copied().cloned().unwrap_or_default()
    });
    status.nodes = nodes.collect();

    let links = links.iter().map(|(edge, id)| {
        let (from, to) = (machine_of(edge.from), machine_of(edge.to));
        let [sent, received]: [Tally; 2] =
            [from, to].map(|end| accounts[end].report.links.get(id).copied().unwrap_or_default());
        let state = match [from, to].map(|end| accounts[end].state) {
            _ if received.closed => "closed",
            ["up", "up"] => "up",
            _ => "down",
        };
        LinkStatus {
            from: from.to_owned(),
            to: to.to_owned(),
            name: graph.edge_name(*edge),
            state: state.to_owned(),
            items: sent.items.saturating_sub(received.dropped),
            bytes: sent.bytes,
            backlog: sent.backlog,
            dropped: sent.dropped.saturating_add(received.dropped),
        }
    });
    status.links = links.collect();
}
