//! The handle on a flow that runs.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use rhea_core::Error;
use rhea_core::status::Status;
use rhea_core::strategy::Run;
use tokio::task::JoinHandle;

use super::dashboard::Dashboard;
use super::launch::{Launched, launch};
use super::report::Report;
use super::{RunError, Setup};
use crate::Flow;

/// A flow that runs. Dropping it stops the flow.
#[must_use = "dropping it stops the flow"]
pub struct Running {
    handle: FlowHandle,
    outcome: JoinHandle<Result<Status, RunError>>,
    ui_address: Option<SocketAddr>,
}

rhea_core::brief_debug!(Running { handle, ui_address });

/// Watches and stops a flow from any thread or task.
#[derive(Clone)]
pub struct FlowHandle {
    pub(crate) control: Arc<dyn Run>,
    started: Instant,
}

rhea_core::brief_debug!(FlowHandle { started });

impl FlowHandle {
    /// Stops the sources. What they emitted is still delivered, within `stop_deadline`.
    pub fn stop(&self) {
        self.control.stop();
    }

    /// This machine's variables, or the coordinator's if every machine runs in this process.
    pub fn variables(&self) -> rhea_core::replica::Replicas {
        self.control.variables()
    }

    /// Where every machine runs inside this process, starts one more, as `--like` would.
    ///
    /// # Errors
    /// If the machines are separate processes, the name is taken, or there is no table `like`.
    pub async fn join(&self, machine: &str, like: &str) -> Result<(), Error> {
        self.control.join(machine, like).await
    }

    /// Stops a machine that [joined](Self::join), and waits until it has gone. It may join again.
    ///
    /// # Errors
    /// If `machine` has not joined inside this process.
    pub async fn leave(&self, machine: &str) -> Result<(), Error> {
        self.control.leave(machine).await
    }

    /// The machines, nodes and links as they are now.
    pub fn status(&self) -> Status {
        let mut status = self.control.status();
        status.seconds = self.started.elapsed().as_secs_f64();
        status
    }
}

impl Running {
    pub(crate) async fn start(flow: Flow) -> Result<Self, RunError> {
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| {
            let cause = Error::new("`Flow::start` was called outside a tokio runtime");
            RunError::refused(cause.help("call it inside one, or use `Flow::run`"))
        })?;
        let report = flow.args.report.as_deref().map(Report::prepare).transpose();
        let report = report.map_err(RunError::refused)?;
        let started = Instant::now();
        let launched = async {
            let setup = Setup::new(&flow)?;
            let dashboard = Dashboard::prepare(&flow.args, &setup).await;
            Ok::<_, RunError>((dashboard.map_err(RunError::refused)?, launch(setup).await?))
        };
        match launched.await {
            Ok((dashboard, Launched { control, finished })) => {
                let ui_address = dashboard.address();
                let handle = FlowHandle { control, started };
                let watched = handle.clone();
                let socket = crate::control::serve(&flow, &handle);
                let outcome = runtime.spawn(async move {
                    let _open = socket;
                    let failure = dashboard.serve_during(watched.clone(), finished).await.err();
                    conclude(watched.status(), failure, report.as_ref())
                });
                Ok(Self { handle, outcome, ui_address })
            }
            Err(failure) => {
                let mut status = Status::default();
                status.flow = flow.name;
                Err(conclude(status, Some(failure.clone()), report.as_ref())
                    .err()
                    .unwrap_or(failure))
            }
        }
    }

    /// See [`FlowHandle::stop`].
    pub fn stop(&self) {
        self.handle.stop();
    }

    /// See [`FlowHandle::status`].
    pub fn status(&self) -> Status {
        self.handle.status()
    }

    /// Where the dashboard listens, if `--ui` asked for it.
    pub fn ui_address(&self) -> Option<SocketAddr> {
        self.ui_address
    }

    /// A handle that stays usable while [`wait`](Self::wait) has this one.
    pub fn handle(&self) -> FlowHandle {
        self.handle.clone()
    }

    /// Waits for the flow to end or to finish stopping, and returns the final counters.
    ///
    /// # Errors
    /// If the flow failed, here or on another machine.
    pub async fn wait(mut self) -> Result<Status, RunError> {
        (&mut self.outcome).await.unwrap_or_else(|lost| Err(RunError::failed(Error::new(lost))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Writes the report, and puts the outcome and the final status together.
fn conclude(
    mut status: Status,
    failure: Option<RunError>,
    report: Option<&Report>,
) -> Result<Status, RunError> {
    status.output_closed = failure.as_ref().is_some_and(|it| it.error().is_output_closed());
    let mut failure = failure.filter(|_| !status.output_closed);
    status.error = failure.as_ref().map(RunError::to_string);
    if let Some(Err(error)) = report.map(|report| report.write(&status)) {
        match failure {
            Some(_) => tracing::error!("{error}"),
            None => failure = Some(RunError::failed(error)),
        }
    }
    match failure {
        Some(failure) => Err(failure.with_status(status)),
        None => Ok(status),
    }
}
