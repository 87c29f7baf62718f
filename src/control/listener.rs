//! Answers the `rhea` command.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rhea_core::{Error, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{AbortHandle, JoinSet};

use super::place::{Sockets, is_abandoned};
use super::{Answer, MAX_REQUEST, Request, SOCKET_VARIABLE, log};
use crate::{Flow, FlowHandle};

/// Further callers wait their turn.
const MAX_CALLERS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(30);

/// Removes the socket when dropped.
pub(crate) struct Serving {
    path: PathBuf,
    task: AbortHandle,
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
        self.task.abort();
    }
}

/// Opens the socket of `flow`. A flow runs without one rather than not at all.
pub(crate) fn serve(flow: &Flow, handle: &FlowHandle) -> Option<Serving> {
    let chosen = std::env::var_os(SOCKET_VARIABLE).filter(|path| !path.is_empty());
    // Such as the flow behind `to_vec`, which no rhea.toml describes.
    let is_private = flow.config.is_some() && flow.args.machine.is_none();
    if is_private || chosen.as_ref().is_some_and(|path| path == "off") {
        return None;
    }
    let config = flow.args.config.as_deref().unwrap_or(Path::new("rhea.toml"));
    let (path, listener) = bind(chosen.map(PathBuf::from), config)
        .inspect_err(|cause| {
            tracing::warn!(
                "`rhea status` will not reach this process: {cause}\n\
                 help: set {SOCKET_VARIABLE} to another path for its socket, or to `off`"
            );
        })
        .ok()?;
    let task = tokio::spawn(listen(listener, handle.clone(), flow.args.machine.clone()));
    Some(Serving { path, task: task.abort_handle() })
}

fn bind(chosen: Option<PathBuf>, config: &Path) -> io::Result<(PathBuf, UnixListener)> {
    let path = match chosen {
        Some(path) => path,
        None => Sockets::of(config).inspect(Sockets::sweep)?.fresh(),
    };
    if is_abandoned(&path) {
        std::fs::remove_file(&path)?;
    }
    let listener = UnixListener::bind(&path)?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
    Ok((std::path::absolute(path)?, listener))
}

async fn listen(listener: UnixListener, handle: FlowHandle, machine: Option<String>) {
    let mut callers = JoinSet::new();
    loop {
        while callers.try_join_next().is_some() {}
        if callers.len() >= MAX_CALLERS {
            callers.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                let talk = converse(stream, handle.clone(), machine.clone());
                callers.spawn(tokio::time::timeout(PATIENCE, talk));
            }
            // Out of file descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn converse(
    mut stream: UnixStream,
    handle: FlowHandle,
    machine: Option<String>,
) -> io::Result<()> {
    // A chosen path may lie in a directory that others can enter.
    if ![0, rustix::process::geteuid().as_raw()].contains(&stream.peer_cred()?.uid()) {
        return Ok(());
    }
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(MAX_REQUEST)).read_until(b'\n', &mut line).await?;
    let request = serde_json::from_slice(&line).map_err(|cause| {
        Error::new(format!("the program does not understand the request: {cause}"))
            .help("use the `rhea` command of the version that the program was built with")
    });
    let result = request.and_then(|request| answer(request, &handle));
    let result = result.map_err(|error| error.to_string());
    let mut line = serde_json::to_vec(&Answer { pid: std::process::id(), machine, result })?;
    line.push(b'\n');
    stream.write_all(&line).await
}

fn answer(request: Request, handle: &FlowHandle) -> Result<Value> {
    Ok(match request {
        Request::Identity => Value::Null,
        Request::Status => json!(handle.status()),
        Request::Stop => {
            tracing::info!("stopping, as `rhea stop` asks");
            handle.stop();
            Value::Null
        }
        Request::Logs { from } => json!(log::since(from)),
        Request::Variables => json!(handle.variables().ids()),
        Request::Get { id } => json!(handle.variables().get_json(&id)?),
        Request::Set { id, value } => json!(handle.variables().set_json(&id, &value)?),
    })
}
