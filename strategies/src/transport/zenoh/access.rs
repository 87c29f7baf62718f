//! Zenoh's access rules, which tie the names in a key to the certificate of the link it is on.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Keys;
use crate::transport::names::escape;
use crate::transport::security::CertDir;
use crate::transport::topology::Topology;

/// The machines that have access: those of rhea.toml, and those with a certificate here.
pub(super) struct Access {
    certs: PathBuf,
    listed: BTreeSet<String>,
    /// Those that the last rules were made for.
    admitted: RefCell<BTreeSet<String>>,
}

impl Access {
    pub fn new(certs: PathBuf, listed: BTreeSet<String>) -> Self {
        Self { certs, listed, admitted: RefCell::default() }
    }

    /// The rules for a new session. Zenoh cannot change those of an open one.
    pub fn rules(&self, keys: &Keys, topology: &Topology) -> Value {
        self.admitted.replace(self.machines());
        rules(keys, topology, &self.admitted.borrow())
    }

    /// Whether a certificate has been added since.
    pub fn has_newcomer(&self) -> bool {
        !self.machines().is_subset(&self.admitted.borrow())
    }

    fn machines(&self) -> BTreeSet<String> {
        &CertDir(&self.certs).machines() | &self.listed
    }
}

/// The `access_control` table under which each of `machines` sends only as itself and is sent only
/// what is its own. The one exception is a relay. Any other certificate may do nothing.
fn rules(keys: &Keys, topology: &Topology, machines: &BTreeSet<String>) -> Value {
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
        let (mut ingress, mut egress) =
            (vec![keys.frames("*", &name)], vec![keys.frames(&name, "*")]);
        let mut grants = Vec::<(&str, &str, Vec<String>)>::new();
        if topology.is_hub(peer) && !topology.is_hub(me) {
            // A relay vouches for every machine without an address, those that join later too.
            ingress.push(keys.frames(&keys.me, "*"));
            egress.push(keys.frames("*", &keys.me));
            let direct =
                machines.iter().filter(|it| *it != peer && !topology.may_relay(it, peer, me));
            let (from, to) = (direct.map(|other| escape(other)))
                .map(|other| (keys.frames(&keys.me, &other), keys.frames(&other, &keys.me)))
                .unzip();
            grants.extend([("deny", "ingress", from), ("deny", "egress", to)]);
        }
        grants.extend([("allow", "ingress", ingress), ("allow", "egress", egress)]);
        let mut ids = vec!["routing".to_owned()];
        for (permission, flow, keys) in grants {
            let id = format!("{permission} {flow} {name}");
            rules.push(json!({
                "id": id,
                "permission": permission,
                "flows": [flow],
                "messages": ["put"],
                "key_exprs": keys,
            }));
            ids.push(id);
        }
        subjects.push(json!({ "id": name, "cert_common_names": [name] }));
        policies.push(json!({ "subjects": [name], "rules": ids }));
    }
    json!({
        "enabled": true,
        "default_permission": "deny",
        "rules": rules,
        "subjects": subjects,
        "policies": policies,
    })
}
