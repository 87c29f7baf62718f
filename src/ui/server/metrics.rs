//! The status in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use rhea_core::status::{LinkStatus, NodeStatus, Status};

pub(super) const KIND: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A name, its meaning, and its value. A name that ends in `_total` is a counter.
type Family<T> = (&'static str, &'static str, fn(&T) -> u64);

const OF_NODES: [Family<NodeStatus>; 9] = [
    ("node_items_in_total", "Items that the node took in.", |node| node.items_in),
    ("node_items_out_total", "Items that the node emitted.", |node| node.items_out),
    ("node_out_bytes_total", "Estimated size in memory of its items.", |node| node.bytes_out),
    ("node_dropped_total", "Items that the node dropped.", |node| node.dropped),
    ("node_late_total", "Items that came after their time.", |node| node.late),
    ("node_rejected_total", "Rows or messages that it could not accept.", |node| node.rejected),
    ("node_queued_items", "Items in the queues in front of the node.", |node| node.queued),
    ("node_held_items", "Items that the node holds.", |node| node.held),
    ("node_done", "Whether the node has ended.", |node| node.done.into()),
];

const OF_LINKS: [Family<LinkStatus>; 5] = [
    ("link_down", "Whether the link is down.", |link| (link.state == "down").into()),
    ("link_items_total", "Items that the link carried.", |link| link.items),
    ("link_bytes_total", "Encoded bytes that the link carried.", |link| link.bytes),
    ("link_backlog_items", "Items that wait to be acknowledged.", |link| link.backlog),
    ("link_dropped_total", "Items that the link dropped.", |link| link.dropped),
];

pub(super) fn render(status: &Status) -> String {
    let mut page = Page { flow: &status.flow, text: String::new() };
    page.family(
        "uptime_seconds",
        "How long this process has run the flow.",
        [([], status.seconds)],
    );
    page.family("plan_epoch", "The number of the plan, or 0.", [([], status.epoch as f64)]);
    let machines = status.machines.iter();
    let states = machines.clone().map(|it| ([("machine", &*it.name)], f64::from(it.state == "up")));
    page.family("machine_up", "Whether the machine takes part.", states);
    let versions =
        machines.clone().map(|it| ([("machine", &*it.name), ("version", &it.version)], 1.0));
    page.family("machine_info", "The version that the machine runs.", versions);
    let rtts = machines.flat_map(|machine| {
        let rtts = machine.rtt_ms.iter();
        rtts.map(|(peer, ms)| ([("machine", &*machine.name), ("peer", peer)], ms / 1e3))
    });
    page.family("rtt_seconds", "The round-trip time between two machines.", rtts);
    for (name, meaning, value) in OF_NODES {
        let samples = status.nodes.iter().map(|node| {
            let labels = [("machine", &*node.machine), ("node", &node.name), ("op", &node.op)];
            (labels, value(node) as f64)
        });
        page.family(name, meaning, samples);
    }
    for (name, meaning, value) in OF_LINKS {
        let samples = status.links.iter().map(|link| {
            ([("from", &*link.from), ("to", &link.to), ("link", &link.name)], value(link) as f64)
        });
        page.family(name, meaning, samples);
    }
    // Two links into one node may be down, and a series must appear once.
    let mut stalls = BTreeMap::<_, f64>::new();
    for stall in status.stalls.iter().filter(|stall| stall.reason.is_fault()) {
        let reason = serde_json::json!(stall.reason).as_str().unwrap_or_default().to_owned();
        *stalls.entry((&stall.machine, &stall.node, reason)).or_default() += 1.0;
    }
    let stalls = stalls.iter().map(|((machine, node, reason), count)| {
        ([("machine", machine.as_str()), ("node", node), ("reason", reason)], *count)
    });
    page.family("stalls", "Root causes of why nothing comes out.", stalls);
    page.text
}

struct Page<'a> {
    flow: &'a str,
    text: String,
}

impl<'a> Page<'a> {
    fn family<const N: usize>(
        &mut self,
        name: &str,
        meaning: &str,
        samples: impl IntoIterator<Item = ([(&'static str, &'a str); N], f64)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.text, "# HELP rhea_{name} {meaning}\n# TYPE rhea_{name} {kind}");
        for (labels, value) in samples {
            let labels = [("flow", self.flow)].into_iter().chain(labels).map(|(label, text)| {
                let text = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                format!("{label}=\"{text}\"")
            });
            let labels = labels.collect::<Vec<_>>().join(",");
            let _ = writeln!(self.text, "rhea_{name}{{{labels}}} {value}");
        }
    }
}
