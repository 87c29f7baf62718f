//! What the nodes upstream of a port say about its times.

use std::time::Duration;

use crate::graph::Port;

/// The facet of an `event_time` node that keeps one time for the whole stream.
pub(super) struct Lateness(pub Duration);

/// Operators that emit at once, in order, with the time of the item in hand.
const KEEP_ORDER: [&str; 13] = [
    "distinct",
    "distinct_until_changed",
    "enumerate",
    "filter",
    "filter_map",
    "flat_map",
    "inspect",
    "key_by",
    "map",
    "pairwise",
    "partitioned",
    "scan",
    "try_map",
];

/// Whether the items at `port` still have their times of arrival.
pub(crate) fn has_arrival_times(port: &Port) -> bool {
    Port::walk([port]).iter().all(|port| !port.node().traits.sets_time)
}

/// Whether the progress at `port` is the clock of sources that can all be idle.
pub(super) fn is_live_in_arrival_time(port: &Port) -> bool {
    let is_replayable = |port: &&Port| port.inputs().is_empty() && !port.node().traits.live;
    has_arrival_times(port) && !Port::walk([port]).iter().any(is_replayable)
}

/// Whether the items at `port` come from one source, with their times of arrival and in that order.
pub(crate) fn is_in_order_of_arrival(mut port: &Port) -> bool {
    loop {
        let node = port.node();
        match port.inputs() {
            _ if port.output() != 0 || node.traits.sets_time || node.traits.nests => return false,
            // The argument of a cycle's body has no inputs either.
            [] => return node.op != "feedback",
            [input] if KEEP_ORDER.contains(&node.op) => port = input,
            _ => return false,
        }
    }
}

/// How much older than an item at `port` a later one can be, if one `event_time` alone decides it.
pub(crate) fn known_lateness(mut port: &Port) -> Option<Duration> {
    loop {
        let node = port.node();
        match (node.facet::<Lateness>(), port.inputs()) {
            _ if port.output() != 0 => return None,
            (Some(lateness), _) => return Some(lateness.0),
            (None, [input]) if KEEP_ORDER.contains(&node.op) => port = input,
            _ => return None,
        }
    }
}
