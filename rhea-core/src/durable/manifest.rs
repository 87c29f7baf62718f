//! What a store says of the program that wrote it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Store, Write, stored_on};
use crate::codec::{Codec, from_msgpack};
use crate::graph::{Edge, FlowGraph, NodeId};
use crate::plan::Plan;
use crate::schema::Schema;
use crate::state::{Layout, layout_of};
use crate::strategy::Job;
use crate::{Error, Result};

const KEY: &[u8] = b"vmanifest";

/// The nodes and edges whose state one machine's store holds, with the shape of each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) flow: String,
    pub(super) machine: String,
    pub(super) serializer: String,
    /// Whether the serializer names the fields that it writes.
    pub(super) by_name: bool,
    pub(super) nodes: BTreeMap<String, NodeEntry>,
    pub(super) edges: BTreeMap<String, EdgeEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NodeEntry {
    pub op: String,
    pub params: String,
    /// For a node that the user did not name: how many of its kind share a numbering with it.
    pub numbered_among: Option<usize>,
    pub inputs: Vec<String>,
    pub layout: Layout,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct EdgeEntry {
    pub from: String,
    pub to: String,
    pub items: Schema,
    pub has_queue: bool,
    pub has_journal: bool,
}

impl Manifest {
    /// That of `machine`, under `plan`, whose rewrites `graph` has had.
    pub fn of(job: &Job, machine: &str, graph: &FlowGraph, plan: &Plan) -> Result<Self> {
        let (nodes, journals) = stored_on(graph, plan, &job.config, machine);
        let mut unnamed = BTreeMap::<_, usize>::new();
        for node in job.graph.ids().map(|id| &job.graph[id]).filter(|node| !node.named) {
            *unnamed.entry(node.op).or_default() += 1;
        }
        let node_entry = |&id: &NodeId| {
            let node = &graph[id];
            let entry = NodeEntry {
                op: node.op.to_owned(),
                params: node.params.clone(),
                numbered_among: (!node.named).then(|| unnamed.get(node.op).copied().unwrap_or(0)),
                inputs: graph.inputs(id).into_iter().map(|edge| graph.edge_name(edge)).collect(),
                layout: layout_of(node)?,
            };
            Ok((node.name.clone(), entry))
        };
        let edge_entry = |edge: Edge| {
            let entry = EdgeEntry {
                from: graph[edge.from].name.clone(),
                to: graph[edge.to].name.clone(),
                items: graph[edge.from].outputs[edge.output].schema(),
                has_queue: nodes.contains(&edge.to),
                has_journal: journals.contains(&edge),
            };
            (graph.edge_name(edge), entry)
        };
        let edges = nodes.iter().flat_map(|&id| graph.inputs(id)).chain(journals.iter().copied());
        Ok(Self {
            flow: job.flow.clone(),
            machine: machine.to_owned(),
            serializer: job.config.strategies.serializer.clone(),
            by_name: !matches!(job.codec, Codec::Postcard),
            nodes: nodes.iter().map(node_entry).collect::<Result<_>>()?,
            edges: edges.map(edge_entry).collect(),
        })
    }

    pub(super) fn load(store: &dyn Store) -> Result<Option<Self>> {
        let found = store.read(KEY, &[KEY, &[0]].concat(), 0)?.pop();
        found.map(|(_, bytes)| from_msgpack(&bytes)).transpose().map_err(|cause| {
            Error::new(format!("the manifest of the saved state cannot be read: {cause}"))
                .help("restore `state_dir` from a copy, or start afresh with `--discard-state all`")
        })
    }

    pub(super) fn save(&self) -> Write {
        let bytes = rmp_serde::to_vec_named(self).expect("a manifest is plain data");
        Write::Put(KEY.to_vec(), bytes.into())
    }
}

/// What a store on disk keeps with each value, to notice damage.
pub fn checksum(key: &[u8], value: &[u8]) -> [u8; 8] {
    use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
    xxh3_64_with_seed(value, xxh3_64(key)).to_be_bytes()
}
