//! What `--explain` prints.

mod drawing;
mod pools;
mod reasons;
mod text;
mod warnings;

use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::strategy::{Basis, Survey};
use serde::Serialize;
pub(crate) use warnings::warnings;

use crate::estimate::{estimate, traffic};
use crate::granularity::step_of;
use crate::network::Network;
use crate::planned::{Planned, links};

/// The forms in which a plan can be explained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExplainFormat {
    /// For reading.
    #[default]
    Text,
    /// For scripts.
    Json,
    /// For Graphviz.
    Dot,
    /// For Markdown pages.
    Mermaid,
}

/// All that the formats show. As JSON it is written just as it stands.
#[derive(Serialize)]
pub(crate) struct Explanation {
    nodes: Vec<Placed>,
    edges: Vec<Carried>,
    rewrites: Vec<Rewritten>,
    pools: Vec<pools::Pooled>,
    /// The sum over links of bytes a second times weighted milliseconds.
    cost: f64,
    link_bytes_per_second: f64,
    unplanned_link_bytes_per_second: f64,
    before: Written,
    rtt: Vec<RoundTrip>,
    warnings: Vec<String>,
}

/// The graph that the program built. Its ids are its own: a rewrite may give one to another node.
#[derive(Serialize)]
struct Written {
    nodes: Vec<Vertex>,
    edges: Vec<Arrow>,
}

#[derive(Serialize)]
struct Vertex {
    id: NodeId,
    name: String,
    op: &'static str,
    params: String,
    site: String,
}

#[derive(Serialize)]
struct Placed {
    #[serde(flatten)]
    node: Vertex,
    machine: String,
    fragment: usize,
    /// The id of the node whose step runs it, which is its own unless it is fused.
    step: NodeId,
    reason: String,
    /// The skill of the pool whose workers run it. `machine` is then that pool's head.
    pool: Option<String>,
    items_per_second: f64,
    item_bytes: f64,
    cores: f64,
}

#[derive(Serialize)]
struct Arrow {
    from: NodeId,
    to: NodeId,
    output: usize,
    input: usize,
}

#[derive(Serialize)]
struct Carried {
    #[serde(flatten)]
    edge: Arrow,
    link: bool,
    bytes_per_second: f64,
}

#[derive(Serialize)]
struct Rewritten {
    pass: String,
    rule: String,
    nodes: Vec<NodeId>,
    names: Vec<String>,
}

#[derive(Serialize)]
struct RoundTrip {
    between: [String; 2],
    ms: f64,
    basis: Basis,
}

impl Explanation {
    pub fn of(planned: &Planned) -> Self {
        let Planned { graph, plan, config, distances, before, .. } = planned;
        let (estimates, network) = (estimate(graph), Network::new(config, distances));
        let survey = Survey::new(graph, config, distances, &estimates);
        let machine = |id: NodeId| plan.assignments[&id].machine.as_str();
        let mut reasons = reasons::reasons(survey, &network, &plan.assignments);
        let pools = pools::Pooled::all(planned);
        let placed = |node: Vertex| Placed {
            pool: pools.iter().find(|it| it.nodes.contains(&node.id)).map(|it| it.skill.clone()),
            machine: machine(node.id).to_owned(),
            fragment: plan.assignments[&node.id].fragment,
            step: step_of(graph, &plan.assignments, node.id),
            reason: reasons.remove(&node.id).unwrap_or_default(),
            items_per_second: estimates[&node.id].rate,
            item_bytes: estimates[&node.id].item_bytes,
            cores: estimates[&node.id].cores,
            node,
        };
        let carried = |(edge, arrow)| Carried {
            bytes_per_second: traffic(survey, edge),
            link: machine(edge.from) != machine(edge.to),
            edge: arrow,
        };
        let rewrites =
            plan.rewrites.iter().zip(&planned.rewritten_names).map(|(rewrite, names)| {
                let rewrite = rewrite.clone();
                Rewritten {
                    pass: rewrite.pass,
                    rule: rewrite.rule,
                    nodes: rewrite.nodes,
                    names: names.clone(),
                }
            });
        let links = links(graph, &plan.assignments);
        let mut pairs: Vec<_> =
            links.iter().map(|edge| [machine(edge.from), machine(edge.to)]).collect();
        let prices = links
            .iter()
            .zip(&pairs)
            .map(|(&edge, [a, b])| traffic(survey, edge) * network.between(a, b));
        let cost = prices.fold(0.0, |sum, price| sum + price);
        pairs.iter_mut().for_each(|pair| pair.sort_unstable());
        pairs.sort_unstable();
        pairs.dedup();
        let round_trip = |[a, b]: [&str; 2]| {
            let (rtt, basis) = distances.get(a, b)?;
            Some(RoundTrip { between: [a.into(), b.into()], ms: rtt.as_secs_f64() * 1e3, basis })
        };
        let (after, savings) = (Written::of(graph), planned.savings());
        Self {
            nodes: after.nodes.into_iter().map(placed).collect(),
            edges: graph.edges().into_iter().zip(after.edges).map(carried).collect(),
            rewrites: rewrites.collect(),
            pools,
            cost,
            link_bytes_per_second: savings.planned,
            unplanned_link_bytes_per_second: savings.unplanned,
            before: Written::of(before),
            rtt: pairs.into_iter().filter_map(round_trip).collect(),
            warnings: planned.warnings(),
        }
    }

    pub fn render(&self, format: ExplainFormat) -> String {
        match format {
            ExplainFormat::Text => text::render(self),
            ExplainFormat::Json => {
                serde_json::to_string_pretty(self)
                    .expect("it has no map with keys that are not text")
                    + "\n"
            }
            ExplainFormat::Dot => drawing::dot(self),
            ExplainFormat::Mermaid => drawing::mermaid(self),
        }
    }

    /// The nodes of each machine that has any, in order of the machines' first nodes.
    fn machines(&self) -> Vec<(&str, Vec<&Placed>)> {
        let mut machines: Vec<(&str, Vec<&Placed>)> = Vec::new();
        for node in &self.nodes {
            match machines.iter_mut().find(|(name, _)| *name == node.machine) {
                Some((_, nodes)) => nodes.push(node),
                None => machines.push((&node.machine, vec![node])),
            }
        }
        machines
    }
}

impl Written {
    fn of(graph: &FlowGraph) -> Self {
        let vertex = |id: NodeId| {
            let node = &graph[id];
            let site = format!("{}:{}", node.site.file(), node.site.line());
            Vertex { id, name: node.name.clone(), op: node.op, params: node.params.clone(), site }
        };
        let arrows = graph.edges().into_iter().map(|e| Arrow {
            from: e.from,
            to: e.to,
            output: e.output,
            input: e.input,
        });
        Self { nodes: graph.order().into_iter().map(vertex).collect(), edges: arrows.collect() }
    }
}

impl Vertex {
    /// Its name, and its operator where the name does not say it: `top: take(3)`, `take#2(3)`.
    fn label(&self) -> String {
        let params =
            if self.params.is_empty() { String::new() } else { format!("({})", self.params) };
        match self.name.split(['#', '/']).next() == Some(self.op) {
            true => format!("{}{params}", self.name),
            false => format!("{}: {}{params}", self.name, self.op),
        }
    }
}

impl Rewritten {
    fn label(&self) -> String {
        format!("{}: {} on {}", self.pass, self.rule, self.names.join(", "))
    }
}

/// A rate of bytes, such as `1.5 MB/s`.
fn bytes_per_second(mut rate: f64) -> String {
    let mut units = ["B", "kB", "MB", "GB", "TB"].into_iter();
    let mut unit = units.next().unwrap_or_default();
    while rate >= 999.5
        && let Some(larger) = units.next()
    {
        (rate, unit) = (rate / 1e3, larger);
    }
    format!("{rate:.*} {unit}/s", usize::from(rate < 9.95 && unit != "B"))
}

#[cfg(test)]
mod tests;
