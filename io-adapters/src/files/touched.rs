//! The files that a durable `each` sink is writing, and how long each was at the latest commit.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::task::{Poll, Waker};

use rhea_core::Result;
use rhea_core::state::{CommitWatch, KeyedState, State};

use super::sink::explain;
use crate::disk::sync_name;

/// Past this many files it forgets those that are not in use. One that it does not know costs the
/// wait for a commit.
const MOST_KNOWN: usize = 4096;

pub(super) struct Touched {
    directory: PathBuf,
    lengths: KeyedState<String, u64>,
    unsynced: BTreeSet<String>,
    watch: CommitWatch,
}

impl Touched {
    pub fn new(directory: PathBuf) -> Self {
        let (lengths, unsynced, watch) = Default::default();
        Self { directory, lengths, unsynced, watch }
    }

    /// Ready once a commit has the length of each of these files, to cut it back to after a crash.
    pub fn poll_known(&mut self, names: &BTreeSet<String>, waker: &Waker) -> Poll<()> {
        if names.iter().any(|name| self.lengths.get(name).is_none()) {
            if self.lengths.len() > MOST_KNOWN {
                self.lengths
                    .keys()
                    .difference(names)
                    .for_each(|name| _ = self.lengths.remove(name));
            }
            for name in names {
                self.lengths.insert(name.clone(), self.length_of(name).unwrap_or(0));
            }
            self.watch.step();
        }
        self.watch.poll(waker)
    }

    fn length_of(&self, name: &str) -> Option<u64> {
        let path = self.directory.join(name);
        let mut own = path.ancestors().take(Path::new(name).components().count());
        let about = path.metadata().ok().filter(|about| about.is_file())?;
        (!own.any(Path::is_symlink)).then_some(about.len())
    }

    pub fn wrote(&mut self, name: &str) {
        let name = name.to_owned();
        if self.lengths.get(&name).is_some() {
            self.lengths.insert(name.clone(), self.length_of(&name).unwrap_or(0));
        }
        self.unsynced.insert(name);
    }

    /// Takes back what was appended after the commit that it was restored from.
    pub fn rewind(&self) -> Result<()> {
        for name in self.lengths.keys() {
            let (path, committed) = (self.directory.join(&name), self.lengths.get(&name).copied());
            if let Some(committed) = committed.filter(|it| self.length_of(&name) > Some(*it)) {
                let cut = File::options().write(true).open(&path).and_then(|file| {
                    file.set_len(committed)?;
                    file.sync_data()
                });
                cut.map_err(|error| explain(&path, error))?;
            }
        }
        Ok(())
    }

    /// The work of syncing what was written since the last call.
    pub fn take_sync(&mut self) -> impl FnOnce() -> Result<()> + use<> {
        let (directory, names) = (self.directory.clone(), std::mem::take(&mut self.unsynced));
        move || {
            let mut named = BTreeSet::new();
            for name in &names {
                let path = directory.join(name);
                match File::options().write(true).open(&path).and_then(|file| file.sync_data()) {
                    Err(error) if error.kind() != ErrorKind::NotFound => {
                        return Err(explain(&path, error));
                    }
                    _ => {}
                }
                let parts = Path::new(name).ancestors();
                parts
                    .filter(|part| named.insert(part.parent()))
                    .for_each(|part| sync_name(&directory.join(part)));
            }
            Ok(())
        }
    }

    pub fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if !self.unsynced.is_empty() {
            state.before_commit(self.take_sync());
        }
        self.watch.follow(state);
        state.keyed("lengths", &mut self.lengths)
    }
}
