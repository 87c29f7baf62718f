//! Takes a flow from its description to its end.

mod dashboard;
mod error;
mod heap;
mod launch;
mod logging;
mod planning;
mod report;
mod running;
mod setup;
mod signals;
mod state;

use std::io::Write;
use std::sync::Arc;

pub use error::RunError;
use rhea_core::Error;
use rhea_core::status::Status;
pub use running::{FlowHandle, Running};
pub(crate) use setup::Setup;
use tokio::sync::Notify;

use crate::Flow;

pub(crate) fn run_as_program(flow: Flow) -> Result<Status, RunError> {
    logging::install(flow.args.log_format);
    if let Some(format) = flow.args.explain {
        return match std::io::stdout().write_all(flow.explain(format)?.as_bytes()) {
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(RunError::failed(Error::new(format!("cannot print the plan: {cause}"))))
            }
            _ => Ok(Status::default()),
        };
    }
    if flow.args.check_state {
        dashboard::Dashboard::check(&flow.args).map_err(RunError::refused)?;
        state::check(Setup::new(&flow)?).map_err(RunError::refused)?;
        let _ = writeln!(std::io::stderr(), "the saved state fits this program");
        return Ok(Status::default());
    }
    let is_one_machine = flow.args.machine.is_some();
    if is_one_machine {
        heap::limit_arenas();
    }
    let signalled = Arc::new(Notify::new());
    let notifier = signalled.clone();
    let _listening = signals::on_signal(move || notifier.notify_one());
    let stop = async {
        tokio::select! {
            () = signalled.notified() => {}
            never = heap::keep_trimmed(), if is_one_machine => match never {},
        }
    };
    let outcome = run_until(flow, stop);
    warn_of_drops(outcome.as_ref().unwrap_or_else(|failure| failure.status()));
    outcome
}

/// Blocks until `flow` ends, stopping it when `stop` is ready.
pub(crate) fn run_until(
    flow: Flow,
    stop: impl Future<Output = ()> + Send,
) -> Result<Status, RunError> {
    let run = || {
        // Fragments have threads of their own, so this runtime carries only I/O.
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("io").enable_all().build();
        let runtime = runtime.map_err(|cause| RunError::failed(cause.into()))?;
        let outcome = runtime.block_on(async {
            let running = flow.start().await?;
            let handle = running.handle();
            let mut ended = std::pin::pin!(running.wait());
            tokio::select! {
                outcome = &mut ended => return outcome,
                () = stop => handle.stop(),
            }
            ended.await
        });
        // A user's blocking task must not keep a finished flow from returning.
        runtime.shutdown_background();
        outcome
    };
    if tokio::runtime::Handle::try_current().is_err() {
        return run();
    }
    // One runtime cannot be entered from inside another.
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn warn_of_drops(status: &Status) {
    for node in status.nodes.iter().filter(|node| node.dropped > 0) {
        tracing::warn!(
            "items dropped by node `{}` on `{}`: {}",
            node.name,
            node.machine,
            node.dropped
        );
    }
    for link in status.links.iter().filter(|link| link.dropped > 0) {
        tracing::warn!(
            "items dropped by the link from `{}` to `{}`: {}",
            link.from,
            link.to,
            link.dropped
        );
    }
}
