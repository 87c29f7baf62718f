//! The planner that a flow's configuration and flags describe.

use std::path::Path;

use rhea_core::config::Config;
use rhea_core::graph::FlowGraph;
use rhea_core::plan::Plan;
use rhea_core::status::Status;
use rhea_core::strategy::{Distances, PlanMaker};
use rhea_core::{Error, Result};
use rhea_optimizers::{Planned, Planner};

use super::Setup;
use super::report::Report;

impl Setup {
    /// A planner with the passes that the configuration names.
    pub fn passes(&self) -> Result<Planner> {
        let names = self.config.strategies.optimizers.iter();
        let passes = names.map(|name| Ok((name.clone(), self.registry.optimizers.get(name)?)));
        Ok(Planner::new(passes.collect::<Result<Vec<_>>>()?))
    }

    /// The same, with the report to plan from.
    pub fn planner(&self) -> Result<Planner> {
        let planner = self.passes()?;
        let report = match (&self.plan_from, &self.config.strategies.plan_from) {
            _ if self.machine.as_ref().is_some_and(|own| *own != self.config.coordinator) => None,
            (Some(path), _) => Some(self.earlier_report(path)?),
            // The first run has no report yet, and a damaged one must not keep a fleet from booting.
            (None, Some(path)) => (self.earlier_report(path))
                .inspect_err(|error| tracing::warn!("{}; planning from hints", error.cause()))
                .ok(),
            (None, None) => None,
        };
        Ok(report.into_iter().fold(planner, Planner::with_report))
    }

    /// The plan that follows from the configuration alone, with nothing measured.
    pub fn planned(&self) -> Result<Planned> {
        let profiler = self.registry.profilers.get(&self.config.strategies.profiler)?;
        self.planner()?.plan(&self.graph, &self.config, &profiler.distances(&self.config, &[]))
    }

    fn earlier_report(&self, path: &Path) -> Result<Status> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::new(format!("cannot plan from {}: {cause}", path.display()))
                .help("name a file that an earlier run of this flow wrote with --report")
        };
        let report = Report::read(path).map_err(|cause| refuse(&cause))?;
        if report.flow != self.name {
            return Err(refuse(&format!("it is not a report of the flow `{}`", self.name)));
        }
        Ok(report)
    }
}

/// The passes, as a distribution sees them.
pub(super) struct Passes(pub Planner);

impl PlanMaker for Passes {
    fn plan(&self, graph: &FlowGraph, config: &Config, distances: &Distances) -> Result<Plan> {
        let planned = self.0.plan(graph, config, distances)?;
        planned.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(planned.plan)
    }

    fn draft(&self, graph: &FlowGraph, config: &Config, distances: &Distances) -> Result<Plan> {
        Ok(self.0.plan(graph, config, distances)?.plan)
    }

    fn replay(&self, graph: &FlowGraph, plan: &Plan) -> Result<FlowGraph> {
        self.0.replay(graph, plan)
    }
}
