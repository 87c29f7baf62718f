//! Opens a store's file, to write it or only to look.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use redb::{Builder, ConcurrencyMode, Database, DatabaseError, ReadableDatabase};
use rhea_core::durable::{Commit, Entry, Store};
use rhea_core::{Error, Result};

use super::fault::{Fault, guarded};
use super::overlay::Overlay;
use super::table;

pub(super) const FILE: &str = "state.redb";
const DRAFT: &str = "state.redb.new";
const LOCK: &str = "state.lock";

/// redb's own default is 1 GiB, which a backlog would fill.
const CACHE_BYTES: usize = 16 << 20;
/// A file up to this size has every page checked when it is opened. In a larger one, which would
/// keep a robot waiting, each entry is checked as it is read.
const CHECKED_BYTES: u64 = 64 << 20;

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// Lets another process read the file while one writes it.
fn sharing() -> Builder {
    let mut builder = builder();
    builder.set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

/// The database, and the lock that keeps other writers out.
pub(super) fn for_writing(directory: &Path, afresh: bool) -> Result<(Database, File), Fault> {
    fs::create_dir_all(directory)?;
    let held = File::options().create(true).append(true).open(directory.join(LOCK))?;
    held.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Fault::InUse,
        TryLockError::Error(error) => Fault::Io(error),
    })?;
    let path = directory.join(FILE);
    if afresh || !path.try_exists()? {
        create(directory)?;
    } else {
        rehearse(&path)?;
    }
    Ok((sharing().open(path)?, held))
}

/// Under another name first, so that a crash leaves no store rather than half of one.
fn create(directory: &Path) -> Result<(), Fault> {
    let draft = directory.join(DRAFT);
    File::create(&draft)?;
    let database = builder().create(&draft)?;
    table::initialise(&database)?;
    database.close()?;
    fs::rename(draft, directory.join(FILE))?;
    let directory = std::path::absolute(directory)?;
    // Not every system can sync a directory, and the parent may be closed to this user.
    for made in directory.ancestors().take(2) {
        drop(File::open(made).and_then(|made| made.sync_all()));
    }
    Ok(())
}

/// Opens the file as if to write it, which repairs it after a crash, and changes none of its bytes.
fn rehearse(path: &Path) -> Result<Database, Fault> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    if len == 0 {
        return Err(Fault::Damaged("it is empty".into()));
    }
    let mut builder = builder();
    builder.set_check_integrity_on_open(len <= CHECKED_BYTES);
    let database = builder.create_with_backend(Overlay::new(file, len))?;
    table::check_format(&database)?;
    Ok(database)
}

/// A store that is only read, whether or not a process is writing it.
pub struct Snapshot {
    path: PathBuf,
    database: Box<dyn ReadableDatabase + Send + Sync>,
}

impl Snapshot {
    /// That of the store in `directory`, if there is one.
    pub fn open(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(FILE);
        let database = guarded(&path, || {
            let len = match path.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                about => about?.len(),
            };
            let mut builder = sharing();
            builder.set_check_integrity_on_open(len <= CHECKED_BYTES);
            let database: Box<dyn ReadableDatabase + Send + Sync> =
                match builder.open_read_only(&path) {
                    Ok(database) => Box::new(database),
                    Err(error @ DatabaseError::DatabaseAlreadyOpen) => return Err(error.into()),
                    // Its writer has crashed, or it is damaged.
                    Err(_) => Box::new(rehearse(&path)?),
                };
            table::check_format(&*database).map(|()| Some(database))
        })?;
        Ok(database.map(|database| Self { path, database }))
    }
}

impl Store for Snapshot {
    fn commit(&self, commit: Commit) {
        (commit.done)(Err(Error::new("the store was opened only to be read")));
    }

    fn read(&self, from: &[u8], to: &[u8], max_bytes: usize) -> Result<Vec<Entry>> {
        guarded(&self.path, || table::read(&*self.database, from, to, max_bytes))
    }
}
