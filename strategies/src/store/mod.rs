//! The store of a machine's durable state: one redb file in its `state_dir`.

mod fault;
mod open;
mod overlay;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

pub use open::Snapshot;
use redb::Database;
use rhea_core::durable::{Commit, Entry, Reach, Store, check_program};
use rhea_core::strategy::Job;
use rhea_core::sync::lock;
use rhea_core::{Error, Result};

use self::fault::guarded;

/// The store of `machine`, if it has a `state_dir` and something in `job` is durable.
pub(crate) fn for_machine(job: &Job, machine: &str) -> Result<Option<Arc<dyn Store>>> {
    let directory = job.config.machines.get(machine).and_then(|own| own.state_dir.as_deref());
    let Some(directory) = directory else { return Ok(None) };
    if Reach::of(&job.graph, &job.config.links).is_empty() {
        if directory.join(open::FILE).exists() {
            tracing::warn!(
                "nothing in this program is durable, so the state and backlog in `{}` are left unused",
                directory.display()
            );
        }
        return Ok(None);
    }
    // A program that is refused must not discard anything.
    check_program(&job.graph, &job.config)?;
    Ok(Some(Arc::new(DiskStore::open(directory, job.discard.is_all())?)))
}

/// A [`Store`] on disk. A thread of its own writes, and the commits that wait share one sync.
pub struct DiskStore {
    shared: Arc<Shared>,
    /// Each unit of a flow has one commit under way at most, which bounds this queue.
    commits: Mutex<Option<Sender<Commit>>>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    path: PathBuf,
    /// With the lock on its directory, until it is closed.
    database: Mutex<Option<(Arc<Database>, File)>>,
}

impl DiskStore {
    /// Opens the store in `directory`, making both if need be. With `afresh`, what it held is
    /// discarded. A store that cannot be used is left as it is.
    pub fn open(directory: &Path, afresh: bool) -> Result<Self> {
        let path = directory.join(open::FILE);
        let (database, held) = guarded(&path, || open::for_writing(directory, afresh))?;
        let shared = Arc::new(Shared { path, database: Mutex::new(Some((database.into(), held))) });
        let (commits, waiting) = mpsc::channel();
        let writing = shared.clone();
        let writer = std::thread::Builder::new().name("store".into());
        let writer = writer.spawn(move || writing.write_all(&waiting))?;
        Ok(Self { shared, commits: Mutex::new(Some(commits)), writer: Mutex::new(Some(writer)) })
    }
}

impl Shared {
    fn database(&self) -> Result<Arc<Database>> {
        lock(&self.database).as_ref().map(|(open, _)| open.clone()).ok_or_else(|| self.closed())
    }

    fn closed(&self) -> Error {
        Error::new(format!("the store `{}` is closed", self.path.display()))
    }

    fn write_all(&self, waiting: &Receiver<Commit>) {
        let mut health = Ok(());
        while let Ok(first) = waiting.recv() {
            let group: Vec<_> = [first].into_iter().chain(waiting.try_iter()).collect();
            let (mut writes, mut reports) = (Vec::new(), Vec::new());
            for Commit { prepare, writes: own, done } in group {
                health = health.and_then(|()| fault::of_user(prepare));
                writes.extend(own);
                reports.push(done);
            }
            if health.is_ok() && !writes.is_empty() {
                health = (self.database())
                    .and_then(|database| guarded(&self.path, || table::write(&database, writes)));
            }
            for done in reports {
                let outcome = health.clone();
                let reported = fault::of_user(|| {
                    done(outcome);
                    Ok(())
                });
                health = health.and(reported);
            }
        }
        let open = lock(&self.database).take();
        drop(open);
    }
}

impl Store for DiskStore {
    fn commit(&self, commit: Commit) {
        let refused = match &*lock(&self.commits) {
            Some(commits) => commits.send(commit).err().map(|unsent| unsent.0),
            None => Some(commit),
        };
        if let Some(commit) = refused {
            (commit.done)(Err(self.shared.closed()));
        }
    }

    fn read(&self, from: &[u8], to: &[u8], max_bytes: usize) -> Result<Vec<Entry>> {
        let database = self.shared.database()?;
        guarded(&self.shared.path, || table::read(&*database, from, to, max_bytes))
    }

    fn close(&self) {
        lock(&self.commits).take();
        let is_another =
            |writer: &mut JoinHandle<()>| writer.thread().id() != std::thread::current().id();
        let writer = lock(&self.writer).take_if(is_another);
        // It catches every panic but those of redb's own closing, which loses nothing.
        drop(writer.map(JoinHandle::join));
    }
}

impl Drop for DiskStore {
    fn drop(&mut self) {
        self.close();
    }
}
