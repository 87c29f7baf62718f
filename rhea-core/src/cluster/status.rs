//! The status of the whole flow, from what each machine has reported.

use std::collections::BTreeMap;
use std::time::Duration;

use super::notice::{Report, Tally};
use super::work::Work;
use crate::config;
use crate::fleet::skill_at;
use crate::status::{LinkStatus, MachineStatus, NodeStatus, Status};

/// What is known of one machine.
pub(super) struct Account<'a> {
    pub state: &'a str,
    pub version: &'a str,
    pub rtts: &'a BTreeMap<String, Duration>,
    pub report: Report,
    pub settings: Option<&'a config::Machine>,
}

/// Fills in the machines, nodes and links of `status`. A copy is listed once for each member.
/// A member hears no counters but its own, so it lists `only` its part.
pub(super) fn describe(
    status: &mut Status,
    work: Option<&Work>,
    accounts: &BTreeMap<&str, Account>,
    only: Option<&str>,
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
    let Some(work @ Work { graph, links, .. }) = work else { return };
    let machines_of = |id| -> Vec<&str> {
        let place = work.place_of(id);
        let Some(skill) = skill_at(place) else { return vec![place] };
        let offers = |account: &Account| account.settings.is_some_and(|it| it.offers(skill));
        accounts.iter().filter(|(_, account)| offers(account)).map(|(name, _)| *name).collect()
    };
    let is_listed = |machine: &str| only.is_none_or(|own| own == machine);

    let reported = accounts.iter().flat_map(|(&machine, account)| {
        account.report.nodes.iter().map(move |node| ((node.name.as_str(), machine), node))
    });
    let reported: BTreeMap<_, _> = reported.collect();
    for id in graph.order() {
        let name = graph[id].name.as_str();
        let machines = machines_of(id).into_iter().filter(|machine| is_listed(machine));
        status.nodes.extend(machines.map(|machine| NodeStatus {
            name: name.to_owned(),
            op: graph[id].op.to_owned(),
            machine: machine.to_owned(),
            ..reported.get(&(name, machine)).copied().cloned().unwrap_or_default()
        }));
    }

    for (edge, &id) in links {
        let receivers = machines_of(edge.to);
        let senders = machines_of(edge.from).into_iter();
        let pairs = senders.flat_map(|from| receivers.iter().map(move |&to| (from, to)));
        let pairs = pairs.filter(|&(from, to)| from != to && (is_listed(from) || is_listed(to)));
        status.links.extend(pairs.map(|ends| link(graph.edge_name(*edge), id, ends, accounts)));
    }
}

fn link(
    name: String,
    id: u32,
    (from, to): (&str, &str),
    accounts: &BTreeMap<&str, Account>,
) -> LinkStatus {
    let [sent, received]: [Tally; 2] = [(from, to), (to, from)].map(|(end, other)| {
        let Report { links, spokes, .. } = &accounts[end].report;
        spokes.get(&(id, other.to_owned())).or(links.get(&id)).copied().unwrap_or_default()
    });
    let hears = |end: &str, other: &str| !accounts[end].report.unheard.iter().any(|it| it == other);
    let state = match [from, to].map(|end| accounts[end].state) {
        _ if received.closed => "closed",
        ["up", "up"] if hears(from, to) && hears(to, from) => "up",
        _ => "down",
    };
    LinkStatus {
        from: from.to_owned(),
        to: to.to_owned(),
        name,
        state: state.to_owned(),
        items: sent.items.saturating_sub(received.dropped),
        bytes: sent.bytes,
        backlog: sent.backlog,
        dropped: sent.dropped.saturating_add(received.dropped),
    }
}
