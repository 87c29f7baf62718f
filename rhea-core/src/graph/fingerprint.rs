//! Tells whether two machines built the same graph, and where they did not.

use serde::{Deserialize, Serialize};

use super::FlowGraph;

/// How many operators with other parameters a message names.
const SHOWN: usize = 4;

/// All that machines must agree on: topology, operators, declared parameters, constraints and the
/// program's version. Source and sink settings, hints, call sites and type names are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    version: String,
    nodes: Vec<NodePrint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct NodePrint {
    name: String,
    operator: String,
    wiring: String,
}

impl Fingerprint {
    /// The fingerprint of `graph`, built by the program of this `version`.
    pub fn of(graph: &FlowGraph, version: &str) -> Self {
        let nodes = graph.ids().map(|id| {
            let (node, demands) = (&graph[id], &graph[id].constraints);
            let inputs = graph.inputs(id).into_iter().map(|edge| graph.edge_name(edge));
            let wiring: Vec<_> = inputs
                .chain(demands.machine.iter().map(|machine| format!("on {machine}")))
                .chain(demands.skills.iter().map(|skill| format!("needs {skill}")))
                .chain(demands.each.iter().map(|skill| format!("on each {skill}")))
                .chain(demands.delivery.map(|delivery| format!("delivery {delivery:?}")))
                .chain(demands.group.map(|group| format!("together {group}")))
                .collect();
            NodePrint {
                name: node.name.clone(),
                operator: node.to_string(),
                wiring: wiring.join(", "),
            }
        });
        Self { version: version.to_owned(), nodes: nodes.collect() }
    }

    /// That of the same graph in a program with no version.
    pub(crate) fn of_no_version(self) -> Self {
        Self { version: String::new(), ..self }
    }

    /// A hash of it, the same on every platform.
    pub fn digest(&self) -> u64 {
        let bytes = postcard::to_stdvec(self).expect("strings and lists always encode");
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }

    /// How this on machine `here` differs from `other` on `there`, in words.
    pub fn difference(&self, here: &str, other: &Self, there: &str) -> Option<String> {
        let contrast = |what: &str, ours: &str, theirs: &str| {
            Some(format!("{what} is `{ours}` on `{here}` but `{theirs}` on `{there}`"))
        };
        let differing = self.nodes.iter().zip(&other.nodes).find(|(ours, theirs)| ours != theirs);
        match differing {
            Some((ours, theirs)) if ours.operator != theirs.operator => {
                // One flag may set several nodes, and the first need not be the one that shows it.
                let pairs = self.nodes.iter().zip(&other.nodes).skip_while(|(a, b)| a == b);
                let further = pairs
                    .skip(1)
                    .take_while(|(a, b)| a.name == b.name)
                    .filter(|(a, b)| a.operator != b.operator);
                let each = [(ours, theirs)].into_iter().chain(further).take(SHOWN).map(|(a, b)| {
                    contrast(&format!("node `{}`", a.name), &a.operator, &b.operator)
                });
                Some(each.flatten().collect::<Vec<_>>().join(";\n  "))
            }
            Some((ours, theirs)) if ours.name != theirs.name => {
                contrast(&format!("the name of `{}`", ours.operator), &ours.name, &theirs.name)
            }
            Some((ours, theirs)) => {
                contrast(&format!("the wiring of `{}`", ours.name), &ours.wiring, &theirs.wiring)
            }
            None if self.nodes.len() != other.nodes.len() => {
                let [ours, theirs] = [self, other].map(|print| print.nodes.len().to_string());
                contrast("the number of nodes", &ours, &theirs)
            }
            None if self.version != other.version => {
                contrast("the program's version", &self.version, &other.version)
            }
            None => None,
        }
    }
}
