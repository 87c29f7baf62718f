//! A flow with its graph built and its configuration read and checked.

use rhea_core::config::Config;
use rhea_core::durable::fit::Discard;
use rhea_core::graph::FlowGraph;
use rhea_core::{Error, Result, Terminal};
use rhea_strategies::distribution::join;

use super::RunError;
use crate::suggest::nearest;
use crate::{ExplainFormat, Flow, Registry, config};

pub(crate) struct Setup {
    pub name: String,
    pub version: String,
    pub graph: FlowGraph,
    pub config: Config,
    pub registry: Registry,
    /// `None` runs every machine inside this process.
    pub machine: Option<String>,
    pub plan_from: Option<std::path::PathBuf>,
    pub discard: Discard,
}

impl Setup {
    pub fn new(flow: &Flow) -> Result<Self, RunError> {
        Self::checked(flow).map_err(RunError::refused)
    }

    fn checked(flow: &Flow) -> Result<Self> {
        let mut config = match &flow.config {
            Some(config) => config.clone(),
            None => {
                let file = flow.args.config.as_deref();
                config::load_for_flow(file, &flow.default_config, Some(&flow.registry))?
            }
        };
        let listed = flow.args.machine.as_ref().filter(|_| flow.args.like.is_none());
        if let Some(name) = listed.filter(|name| config.templates.contains_key(*name)) {
            return Err(Error::new(format!("`{name}` is a template, not a machine"))
                .help(format!("give this machine a name: `--machine {name}-1 --like {name}`")));
        }
        let machines: Vec<_> = config.machines.keys().map(String::as_str).collect();
        for name in listed.into_iter().chain([&config.coordinator]) {
            if !machines.contains(&name.as_str()) {
                let cause = format!("the configuration has no machine named `{name}`");
                let mut help = nearest(name, &machines);
                if let Some(template) = config.templates.keys().next() {
                    help += &format!(". To join the fleet, add `--like {template}`");
                }
                return Err(Error::new(cause).help(help));
            }
        }
        if flow.sinks.is_empty() {
            return Err(Error::new(format!("the flow `{}` has no sink", flow.name)).help(
                "end a stream with `.sink(..)` or `.for_each(..)`, and list it in `Flow::new`",
            ));
        }
        #[cfg_attr(not(feature = "ui"), expect(unused_mut))]
        let mut graph = FlowGraph::new(flow.sinks.iter().map(Terminal::port))?;
        #[cfg(feature = "ui")]
        crate::ui::keep_out_of_the_way(&mut graph);
        match (&flow.args.machine, &flow.args.like) {
            (Some(machine), Some(like)) => join(&mut config, &graph, machine, like)?,
            (None, Some(like)) => {
                return Err(Error::new(format!("a machine like `{like}` needs a name of its own"))
                    .help(format!("add `--machine {like}-1`")));
            }
            // With every machine in this process, one stands in for each template.
            (None, None) => config.machines.append(&mut config.templates),
            (Some(_), None) => {}
        }
        Ok(Self {
            name: flow.name.clone(),
            version: flow.version.clone(),
            graph,
            config,
            registry: flow.registry.clone(),
            machine: flow.args.machine.clone(),
            plan_from: flow.args.plan_from.clone(),
            discard: Discard::new(flow.args.discard_state.clone()),
        })
    }

    pub fn explain(&self, format: ExplainFormat) -> Result<String, RunError> {
        use rhea_optimizers::ExplainFormat as As;
        Ok(self.planned().map_err(RunError::refused)?.explain(match format {
            ExplainFormat::Text => As::Text,
            ExplainFormat::Json => As::Json,
            ExplainFormat::Dot => As::Dot,
            ExplainFormat::Mermaid => As::Mermaid,
        }))
    }
}
