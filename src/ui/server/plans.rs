//! The graph before and after the passes, for the page.

use rhea_core::Result;
use rhea_core::graph::{FlowGraph, Fused, NodeId};
use rhea_core::plan::Plan;
use rhea_core::status::EdgeStatus;
use rhea_optimizers::Planner;
use serde_json::{Value, json};

use crate::runtime::Setup;

/// What it takes to replay the plan that runs.
pub(crate) struct Plans {
    written: FlowGraph,
    planner: Planner,
}

impl Plans {
    pub fn of(setup: &Setup) -> Result<Self> {
        Ok(Self { written: setup.graph.clone(), planner: setup.passes()? })
    }

    pub(super) fn describe(&self, plan: &Plan) -> Option<Value> {
        let mut rewrites = Vec::new();
        let after = self.planner.replay_watched(&self.written, plan, &mut |graph, rewrite| {
            let names: Vec<_> = rewrite.nodes.iter().map(|&id| &graph[id].name).collect();
            rewrites.push(json!({"pass": rewrite.pass, "rule": rewrite.rule, "nodes": names}));
        });
        let (before, after) = (sketch(&self.written, &Plan::default()), sketch(&after.ok()?, plan));
        Some(json!({"before": before, "after": after, "rewrites": rewrites}))
    }
}

fn sketch(graph: &FlowGraph, plan: &Plan) -> Value {
    let node = |id: NodeId| {
        let (node, place) = (&graph[id], plan.assignments.get(&id));
        json!({
            "name": node.name,
            "op": node.op,
            "params": node.params,
            "site": format!("{}:{}", node.site.file(), node.site.line()),
            "machine": place.map_or("", |place| &place.machine),
            "fragment": place.map(|place| place.fragment),
            "fused": node.facet::<Fused>().is_some(),
        })
    };
    let nodes: Vec<_> = graph.order().into_iter().map(node).collect();
    json!({"nodes": nodes, "edges": EdgeStatus::all_of(graph)})
}
