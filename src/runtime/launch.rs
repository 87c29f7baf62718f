//! Hands a flow to its distribution.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rhea_core::strategy::{Distribution, Failure, Job, Run};
use rhea_core::{Clock, Result};
use rhea_strategies::SystemClock;
use rhea_strategies::distribution::Local;

use super::planning::Passes;
use super::{RunError, Setup};

pub(super) struct Launched {
    pub control: Arc<dyn Run>,
    /// Waits for the flow's end.
    pub finished: BoxFuture<'static, Result<(), RunError>>,
}

pub(super) async fn launch(setup: Setup) -> Result<Launched, RunError> {
    let distribution = setup.registry.distributions.get(&setup.config.strategies.distribution);
    let distribution = distribution.map_err(RunError::refused)?;
    let job = setup.into_job(Arc::new(SystemClock::new())).map_err(RunError::refused)?;
    let run = match job.machine {
        Some(_) => distribution.start(job).await,
        None => Local::default().start(job).await,
    };
    let control: Arc<dyn Run> = run.map_err(RunError::refused)?.into();
    let run = control.clone();
    let finished = async move { run.wait().await.map_err(RunError::of) };
    Ok(Launched { control, finished: finished.boxed() })
}

impl Setup {
    /// The flow with each strategy that its configuration names.
    pub fn into_job(self, clock: Arc<dyn Clock>) -> Result<Job> {
        let planner = Arc::new(Passes(self.planner()?));
        let Self { name, version, graph, mut config, registry, machine, discard, plan_from } = self;
        config.strategies.plan_from = plan_from.or(config.strategies.plan_from);
        let profiler = registry.profilers.get(&config.strategies.profiler)?;
        let mut job = Job::new(name, graph, config, planner, profiler, clock);
        job.codec = registry.serializers.get(&job.config.strategies.serializer)?;
        for (name, settings) in &job.config.machines {
            if machine.as_ref().is_none_or(|own| own == name) {
                let chosen =
                    settings.evaluation.as_ref().unwrap_or(&job.config.strategies.evaluation);
                job.evaluations.insert(name.clone(), registry.evaluations.get(chosen)?);
            }
        }
        (job.version, job.machine, job.discard) = (version, machine, discard);
        Ok(job)
    }
}

impl RunError {
    pub(crate) fn of(failure: Failure) -> Self {
        match failure {
            Failure::Setup(error) => Self::refused(error),
            Failure::Flow(error) => Self::failed(error),
        }
    }
}
