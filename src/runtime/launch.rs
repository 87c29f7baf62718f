//! Hands a flow to its distribution.

use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::BoxFuture;
use rhea_core::executor::Environment;
use rhea_core::plan::Plan;
use rhea_core::share::Share;
use rhea_core::status::Status;
use rhea_strategies::SystemClock;

use super::{RunError, Setup};

/// Watches and stops what was launched, from any thread.
pub(super) trait Control: Send + Sync {
    fn stop(&self);
    fn status(&self) -> Status;
}

pub(super) struct Launched {
    pub control: Arc<dyn Control>,
    /// Drives the flow to its end.
    pub finished: BoxFuture<'static, Result<(), RunError>>,
}

impl Control for (rhea_core::share::ShareHandle, String) {
    fn stop(&self) {
        self.0.stop();
    }

    fn status(&self) -> Status {
        let mut status = Status::default();
        (status.flow, status.epoch, status.nodes) = (self.1.clone(), 1, self.0.nodes());
        status
    }
}

/// Runs the whole graph in one fragment on the coordinator.
pub(super) async fn launch(setup: Setup) -> Result<Launched, RunError> {
    let Setup { name, graph, config, registry, version, machine } = setup;
    let _ = (version, machine);
    let environment = Environment::new(Arc::new(SystemClock::new()), &config);
    let plan = Plan::whole(&graph, &config.coordinator);
    let share =
        Share::new(&graph, &plan, &config.coordinator, &environment).map_err(RunError::refused)?;
    let evaluation =
        registry.evaluations.get(&config.strategies.evaluation).map_err(RunError::refused)?;
    evaluation.spawn(share.fragments).map_err(RunError::failed)?;
    let handle = share.handle.clone();
    let finished = std::future::poll_fn(move |cx| {
        handle.watch(cx.waker());
        if !handle.is_done() {
            return Poll::Pending;
        }
        Poll::Ready(handle.error().map_or(Ok(()), |error| Err(RunError::failed(error))))
    });
    Ok(Launched { control: Arc::new((share.handle, name)), finished: finished.boxed() })
}
