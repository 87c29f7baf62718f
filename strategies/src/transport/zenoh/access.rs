//! Zenoh's access rules, which tie the names in a key to the certificate of the link it is on.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Keys;
use crate::transport::names::escape;
use crate::transport::topology::Topology;

/// The `access_control` table under which each of `machines` sends only as itself and is sent only
/// what is its own. The one exception is a relay. Any other certificate may do nothing.
pub(super) fn rules(keys: &Keys, topology: &Topology, machines: &BTreeSet<String>) -> Value {
    let me = topology.me.as_str();
    let mut rules = vec![json!({
        "id": "routing",
        "permission": "allow",
        "flows": ["ingress", "egress"],
        "messages": [
            "declare_subscriber", "declare_liveliness_subscriber",
            "liveliness_token", "liveliness_query",
        ],
        "key_exprs": [format!("{}**", keys.flow)],
    })];
    let (mut subjects, mut policies) = (Vec::new(), Vec::new());
    for peer in machines {
        let name = escape(peer);
        // No escaped name holds a space, so these cannot clash.
        let ids = [format!("from {name}"), format!("to {name}")];
        let relayed = machines.iter().filter(|other| topology.may_relay(other, peer, me));
        let (mut ingress, mut egress) =
            (vec![keys.frames("*", &name)], vec![keys.frames(&name, "*")]);
        for other in relayed.map(|other| escape(other)) {
            ingress.push(keys.frames(&keys.me, &other));
            egress.push(keys.frames(&other, &keys.me));
        }
        for (id, flow, keys) in [(&ids[0], "ingress", ingress), (&ids[1], "egress", egress)] {
            rules.push(json!({
                "id": id,
                "permission": "allow",
                "flows": [flow],
                "messages": ["put"],
                "key_exprs": keys,
            }));
        }
        subjects.push(json!({ "id": name, "cert_common_names": [name] }));
        policies.push(json!({ "subjects": [name], "rules": ["routing", ids[0], ids[1]] }));
    }
    json!({
        "enabled": true,
        "default_permission": "deny",
        "rules": rules,
        "subjects": subjects,
        "policies": policies,
    })
}
