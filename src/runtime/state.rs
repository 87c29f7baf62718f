//! `--check-state`: whether a program fits what its machines have stored.

use std::sync::Arc;

use rhea_core::Result;
use rhea_core::cluster::saved_plan;
use rhea_core::durable::fit::reconcile;
use rhea_core::durable::manifest::Manifest;
use rhea_core::durable::{Reach, check_plan};
use rhea_strategies::SystemClock;
use rhea_strategies::store::Snapshot;

use super::Setup;

/// Fails as a start would, under the saved plan or else the one that `--explain` shows, and changes nothing.
pub(super) fn check(setup: Setup) -> Result<()> {
    let plan = setup.planned()?.plan;
    let job = setup.into_job(Arc::new(SystemClock::new()))?;
    let graph = job.planner.replay(&job.graph, &plan)?;
    check_plan(&graph, &plan, &job.config)?;
    #[cfg(any(feature = "quic", feature = "zenoh"))]
    if let Some(machine) = &job.machine {
        let identity = rhea_core::strategy::Identity::new(&job.flow, machine, &job.config);
        rhea_strategies::transport::security::check(identity)
            .map_err(|error| rhea_core::Error::new(error.cause).help(error.help))?;
    }
    if job.discard.is_all() || Reach::of(&job.graph, &job.config.links).is_empty() {
        return Ok(());
    }
    for (name, machine) in &job.config.machines {
        if job.machine.as_ref().is_none_or(|own| own == name)
            && let Some(directory) = &machine.state_dir
            && let Some(snapshot) = Snapshot::open(directory)?
        {
            let plan = saved_plan(&snapshot, &job)?.unwrap_or_else(|| plan.clone());
            let graph = job.planner.replay(&job.graph, &plan)?;
            reconcile(&snapshot, &Manifest::of(&job, name, &graph, &plan)?, &job.discard)?;
        }
    }
    Ok(())
}
