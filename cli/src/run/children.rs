//! Runs processes side by side, until all have ended.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use crate::error::Error;
use crate::output::Format;
use crate::text::Labels;

/// A longer line of stderr is shown in pieces.
const MAX_LOG_LINE: u64 = 64 << 10;
/// How long to wait for output that a program's own children keep open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// How long the others have to learn of a failure and end by themselves.
const FOLLOW_SUIT: Duration = Duration::from_secs(1);

struct Running {
    machine: String,
    child: Child,
}

/// Returns the first machine that failed, and how.
pub(super) fn run(
    commands: Vec<(String, Command)>,
    format: Format,
) -> Result<Option<(String, ExitStatus)>, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(watch(commands, format)));
    outcome.map_err(|cause| Error::usage(cause.to_string(), "check the program's path"))
}

async fn watch(
    commands: Vec<(String, Command)>,
    format: Format,
) -> io::Result<Option<(String, ExitStatus)>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (mut hangup, mut child_ended) =
        (signal(SignalKind::hangup())?, signal(SignalKind::child())?);
    let labels = Arc::new(Labels::new(commands.iter().map(|it| it.0.clone()).collect(), format));
    let (mut running, mut results, mut logs) = (Vec::<Running>::new(), Vec::new(), Vec::new());
    for (machine, mut command) in commands {
        // In a group of its own, or Ctrl-C would reach it twice and cut its drain short.
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| {
            stop_all(&running);
            io::Error::other(format!("cannot run {}: {cause}", command.get_program().display()))
        })?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let (stdout, stderr) = stdout.zip(stderr).expect("both are piped");
        let (labels, name) = (labels.clone(), machine.clone());
        results.push(std::thread::spawn(move || pass_results(stdout)));
        logs.push(std::thread::spawn(move || pass_log(stderr, &labels, &name)));
        running.push(Running { machine, child });
    }

    let (mut failure, mut is_stopping, mut stop_at) = (None, false, None);
    while !running.is_empty() {
        let is_to_stop = tokio::select! {
            _ = child_ended.recv() => false,
            _ = interrupt.recv() => true,
            _ = terminate.recv() => true,
            _ = hangup.recv() => !is_stopping,
            () = tokio::time::sleep_until(stop_at.unwrap_or(Instant::now()).into()),
                if stop_at.is_some() && !is_stopping => true,
        };
        if is_to_stop {
            is_stopping = true;
            stop_all(&running);
        }
        running.retain_mut(|Running { machine, child }| {
            let Ok(Some(status)) = child.try_wait() else { return true };
            // Our own signal, which came before the program listened for it.
            let was_told = is_stopping && status.signal() == Some(Signal::TERM.as_raw());
            if !status.success() && !was_told {
                let _ = labels.write(io::stderr(), machine, &format!("ended with {status}"));
                failure.get_or_insert((machine.clone(), status));
                // The others would wait for it for ever. One that was killed may be a fault on trial.
                if status.code().is_some() {
                    stop_at.get_or_insert(Instant::now() + FOLLOW_SUIT);
                }
            }
            false
        });
    }

    // Results are waited for however slow their reader is.
    while !results.iter().all(|thread| thread.is_finished()) {
        tokio::select! {
            () = tokio::time::sleep(Duration::from_millis(10)) => {}
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
        }
    }
    let ended = Instant::now();
    while !logs.iter().all(|thread| thread.is_finished()) && ended.elapsed() < LAST_OUTPUT {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(failure)
}

fn stop_all(running: &[Running]) {
    for Running { child, .. } in running {
        let _ = kill_process(Pid::from_child(child), Signal::TERM);
    }
}

/// Copies to stdout, which it holds from the start of a line to its end. If stdout is closed, so is
/// `pipe`, and the flow ends quietly.
fn pass_results(mut pipe: impl Read) -> io::Result<()> {
    let (mut buffer, mut held) = (vec![0; 64 << 10], None);
    while let length @ 1.. = pipe.read(&mut buffer)? {
        let stdout = held.get_or_insert_with(|| io::stdout().lock());
        stdout.write_all(&buffer[..length])?;
        stdout.flush()?;
        held.take_if(|_| buffer[length - 1] == b'\n');
    }
    Ok(())
}

fn pass_log(pipe: impl Read, labels: &Labels, machine: &str) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    while let Ok(1..) = (&mut pipe).take(MAX_LOG_LINE).read_until(b'\n', &mut line) {
        let text = String::from_utf8_lossy(&line);
        let _ = labels.write(io::stderr(), machine, text.trim_end_matches(['\n', '\r']));
        line.clear();
    }
}
