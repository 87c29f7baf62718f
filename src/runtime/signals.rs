//! The first SIGINT or SIGTERM stops the flows that run, and a second ends the process.
//!
//! A signal handler belongs to the process and cannot be taken back. So one thread listens for as
//! long as the process lives, and while no flow runs it does what the default handler would.

use std::sync::{Arc, Mutex, Once, Weak, mpsc};
use std::time::{Duration, Instant};

use rhea_core::sync::lock;

type Stop = dyn Fn() + Send + Sync;

/// What a second signal leaves of the time since the first. `timeout` and launchers signal a process
/// and then its group, which must not cost a robot the command that halts it.
const GRACE: Duration = Duration::from_secs(1);

/// The flows that have not been told to stop yet.
static LISTENERS: Mutex<Vec<Weak<Stop>>> = Mutex::new(Vec::new());

/// Has `stop` called at the first signal, for as long as the returned guard lives.
pub(super) fn on_signal(stop: impl Fn() + Send + Sync + 'static) -> Arc<Stop> {
    static LISTENING: Once = Once::new();
    let stop: Arc<Stop> = Arc::new(stop);
    let mut listeners = lock(&LISTENERS);
    listeners.retain(|listener| listener.strong_count() > 0);
    listeners.push(Arc::downgrade(&stop));
    drop(listeners);
    LISTENING.call_once(|| {
        let (installing, installed) = mpsc::channel::<()>();
        let thread = std::thread::Builder::new().name("signals".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
            if let Err(cause) = runtime.and_then(|runtime| runtime.block_on(listen(installing))) {
                tracing::warn!("a signal will end the flow without draining it: {cause}");
            }
        });
        if thread.is_ok() {
            // Returns when the sender is dropped, which is once the handlers are in place.
            let _ = installed.recv();
        }
    });
    stop
}

#[cfg(unix)]
async fn listen(installing: mpsc::Sender<()>) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
    let (mut interrupt, mut terminate) = (signal(kinds[0])?, signal(kinds[1])?);
    drop(installing);
    let mut stopped = None;
    loop {
        let kind = tokio::select! {
            _ = interrupt.recv() => kinds[0],
            _ = terminate.recv() => kinds[1],
        };
        react(kind.as_raw_value(), &mut stopped);
    }
}

#[cfg(not(unix))]
async fn listen(installing: mpsc::Sender<()>) -> std::io::Result<()> {
    const SIGINT: i32 = 2;
    drop(installing);
    let mut stopped = None;
    loop {
        tokio::signal::ctrl_c().await?;
        react(SIGINT, &mut stopped);
    }
}

fn react(signal: i32, stopped: &mut Option<Instant>) {
    let listeners = std::mem::take(&mut *lock(&LISTENERS));
    let running: Vec<_> = listeners.iter().filter_map(Weak::upgrade).collect();
    if running.is_empty() {
        std::thread::sleep(stopped.map_or(Duration::ZERO, |at| GRACE.saturating_sub(at.elapsed())));
        std::process::exit(128 + signal);
    }
    *stopped = Some(Instant::now());
    running.iter().for_each(|stop| stop());
    tracing::info!("stopping: delivering what was emitted; a second signal exits at once");
}
