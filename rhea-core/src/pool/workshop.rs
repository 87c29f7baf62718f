//! What the head and every worker of a pool know about its stretch.

use std::sync::Arc;
use std::time::Duration;

use super::partitioned::Partitioned;
use super::{PerKey, Pool, Router, Stretch};
use crate::batch::ItemType;
use crate::codec::Codec;
use crate::executor::{Demand, Environment};
use crate::graph::{Analysis, Edge, FlowGraph, NodeId};

/// The weight that a worker may have sent on one outlet before it hears from the head.
const CREDIT: usize = 64;

pub(super) struct Workshop {
    pub graph: FlowGraph,
    pub stretch: Stretch,
    pub environment: Environment,
    pub codec: Codec,
    pub inlets: Vec<Inlet>,
    pub outlets: Vec<Outlet>,
}

#[derive(Clone, Copy)]
pub(super) struct Inlet {
    pub edge: Edge,
    pub item_type: ItemType,
    /// What is wanted of it at the start.
    pub demand: Demand,
    pub router: Router,
    pub lateness: Option<Duration>,
    /// Whether a node upstream would rather drop items than have them wait.
    pub is_fresh: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Outlet {
    pub edge: Edge,
    pub item_type: ItemType,
    /// What is wanted of it at the start.
    pub demand: Demand,
    pub credit: usize,
}

impl Workshop {
    pub fn new(
        graph: &FlowGraph,
        stretch: Stretch,
        environment: &Environment,
        codec: &Codec,
    ) -> Arc<Self> {
        let (analysis, behind_pool) = (Analysis::of(graph), Pool::nodes_behind(graph, environment));
        let demand =
            |edge| if analysis.is_open(graph, edge) { Demand::Open } else { Demand::Dormant };
        let inlet = |edge: Edge| {
            let node = &graph[edge.to];
            let (router, lateness) = match (node.facet::<Partitioned>(), node.facet::<PerKey>()) {
                (Some(start), _) => {
                    (start.router, start.lateness.filter(|_| !behind_pool.contains(&edge.to)))
                }
                (None, routers) => {
                    (routers.expect("a stretch can route its inlets").0[edge.input], None)
                }
            };
            let (item_type, is_fresh) =
                (graph.item_type(edge), analysis.is_behind_shedding(edge.from));
            Inlet { edge, item_type, demand: demand(edge), router, lateness, is_fresh }
        };
        let outlet = |edge: Edge| {
            let credit = if analysis.is_behind_shedding(edge.from) { 1 } else { CREDIT };
            Outlet { edge, item_type: graph.item_type(edge), demand: demand(edge), credit }
        };
        Arc::new(Self {
            inlets: stretch.inlets(graph).into_iter().map(inlet).collect(),
            outlets: stretch.outlets(graph).into_iter().map(outlet).collect(),
            graph: graph.clone(),
            stretch,
            environment: environment.clone(),
            codec: codec.clone(),
        })
    }

    /// Says at which node a message could not be decoded.
    pub fn blame(&self, id: NodeId) -> impl Fn(crate::Error) -> crate::Error {
        move |error| error.at(&self.graph[id].name, self.graph[id].site)
    }
}
