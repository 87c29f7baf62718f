//! What a machine's variables need of its process: a file, and a transport that spans a namespace.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rhea_core::config::{Config, Machine};
use rhea_core::replica::Replicas;
use rhea_core::strategy::Job;
use rhea_core::{Error, Result};
use tokio::sync::oneshot;

const FILE: &str = "variables.rhea";
/// How soon a change is saved, unless a save has just been made.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The least time between two saves, which spares a robot's flash memory.
const REST: Duration = Duration::from_secs(1);

/// The name under which the transport is opened, and the machines that it must reach.
pub(super) fn reach(job: &Job) -> (&str, Config) {
    let (replication, mut config) = (&job.config.replication, job.config.clone());
    for (name, peer) in &replication.peers {
        let mut machine = Machine::default();
        machine.address.clone_from(&peer.address);
        config.machines.entry(name.clone()).or_insert(machine);
    }
    (replication.namespace.as_ref().unwrap_or(&job.flow), config)
}

/// A thread that keeps a machine's variables saved. It makes the last save when this is dropped.
pub(super) struct Saver {
    running: mpsc::Sender<()>,
    last_save: oneshot::Receiver<Result<()>>,
}

impl Saver {
    /// Restores `replicas` from `state_dir`. A file that cannot be read is left as it is.
    pub fn start(replicas: Replicas, state_dir: Option<&Path>) -> Result<Option<Self>> {
        let Some(state_dir) = state_dir.filter(|_| !replicas.ids().is_empty()) else {
            return Ok(None);
        };
        let path = state_dir.join(FILE);
        let mut guard = reserve(state_dir, &path)?;
        let sealed = take_seal(&mut guard).map_err(|cause| cannot_save(&path, &cause))?;
        let is_newest = seal_of(&path).is_some_and(|seal| seal.as_bytes() == sealed);
        let restored = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            read => read.map_err(Error::from).and_then(|saved| replicas.restore(&saved, is_newest)),
        };
        restored.map_err(|error| {
            Error::new(format!("cannot restore {}: {}", path.display(), error.cause())).help(
                "run the program that wrote it, or move it away: the other machines then supply \
                 what they have heard",
            )
        })?;
        let saved = replicas.changes_to_save();
        save(&replicas, &path, false)?;
        let ((running, stopped), (done, last_save)) = (mpsc::channel(), oneshot::channel());
        let keep = move || {
            let outcome = keep_saving(&replicas, &path, saved, &stopped);
            // Without a seal the next run is a new replica, which is always safe.
            if let Some(seal) = seal_of(&path).filter(|_| outcome.is_ok()) {
                let _ = guard.write_all(seal.as_bytes());
            }
            drop(guard);
            done.send(outcome)
        };
        std::thread::Builder::new().name("rhea-variables".into()).spawn(keep)?;
        Ok(Some(Self { running, last_save }))
    }

    /// Makes the last save.
    pub async fn finish(self) -> Result<()> {
        drop(self.running);
        self.last_save.await.unwrap_or_else(|_| Err("saving the variables panicked".into()))
    }
}

/// Keeps a second process away from `path` for as long as the file that it returns is open.
fn reserve(state_dir: &Path, path: &Path) -> Result<File> {
    let guard = fs::create_dir_all(state_dir)
        .and_then(|()| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(path.with_extension("lock"))
        })
        .map_err(|cause| cannot_save(path, &cause))?;
    match guard.try_lock() {
        Err(fs::TryLockError::WouldBlock) => {
            Err(Error::new(format!("another process is using {}", path.display()))
                .help("stop it first, or give each machine a `state_dir` of its own"))
        }
        // A file system without locks is no reason not to run.
        _ => Ok(guard),
    }
}

/// Tells the file at `path` from any copy of it, since no program can set the time at which an
/// inode changed. The lock file holds it from a clean exit to the next start. A copy that is put
/// back must not hand its replica id on: that replica may have written since.
#[cfg(unix)]
fn seal_of(path: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let file = path.metadata().ok()?;
    Some(format!("{} {}.{}", file.ino(), file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn seal_of(_: &Path) -> Option<String> {
    None
}

fn take_seal(lock: &mut File) -> io::Result<Vec<u8>> {
    let mut seal = Vec::new();
    lock.read_to_end(&mut seal)?;
    lock.set_len(0)?;
    lock.rewind().map(|()| seal)
}

fn cannot_save(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot save the variables in {}: {cause}", path.display()))
        .help("free some space, or set `state_dir` to a directory that this user can write")
}

/// A full disk must not stop a robot, so a failed save is logged and tried again.
fn keep_saving(
    replicas: &Replicas,
    path: &Path,
    mut saved: u64,
    stopped: &mpsc::Receiver<()>,
) -> Result<()> {
    let (mut pause, mut was_failing) = (LOOK_EVERY, false);
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let (changes, started) = (replicas.changes_to_save(), Instant::now());
        pause = LOOK_EVERY;
        if changes != saved {
            let outcome = save(replicas, path, false);
            match &outcome {
                Ok(()) => saved = changes,
                Err(error) if !was_failing => tracing::error!("{error}"),
                Err(_) => {}
            }
            (pause, was_failing) = (REST.max(started.elapsed() * 4), outcome.is_err());
        }
    }
    save(replicas, path, true)
}

fn save(replicas: &Replicas, path: &Path, is_last: bool) -> Result<()> {
    replace(path, &replicas.save(is_last)?).map_err(|cause| cannot_save(path, &cause))
}

/// After a power cut the file holds either its former bytes or these.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (directory, draft) = (path.parent().unwrap_or(path), path.with_extension("tmp"));
    let mut file = File::create(&draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
