//! A store in memory, whose commits advance only when told to.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Included};
use std::sync::Mutex;

use bytes::Bytes;

use super::{Commit, Entry, Store, Write};
use crate::sync::lock;
use crate::{Error, Result};

/// The disk of a simulated machine. A commit takes three [steps](Self::step): it is prepared,
/// written and reported. A [crash](Self::crash) may come between any two.
#[derive(Default)]
pub struct MemoryStore(Mutex<Disk>);

#[derive(Default)]
struct Disk {
    table: Table,
    waiting: VecDeque<Commit>,
    under_way: Option<Stage>,
    fault: Option<Error>,
    steps: u64,
    written: usize,
}

type Done = Box<dyn FnOnce(Result<()>) + Send>;

enum Stage {
    Prepared(Vec<Write>, Done),
    Ended(Result<()>, Done),
}

impl MemoryStore {
    /// Takes the oldest commit one step further. Says whether there was one.
    pub fn step(&self) -> bool {
        let mut disk = lock(&self.0);
        let stage = disk.under_way.take();
        disk.steps += u64::from(stage.is_some() || !disk.waiting.is_empty());
        match stage {
            None => {
                let Some(commit) = disk.waiting.pop_front() else { return false };
                drop(disk);
                lock(&self.0).under_way = Some(match (commit.prepare)() {
                    Ok(()) => Stage::Prepared(commit.writes, commit.done),
                    Err(error) => Stage::Ended(Err(error), commit.done),
                });
            }
            Some(Stage::Prepared(writes, done)) => {
                let outcome = disk.fault.clone().map_or(Ok(()), Err);
                if outcome.is_ok() {
                    disk.written += writes.iter().map(Write::size).sum::<usize>();
                    disk.table.apply(writes);
                }
                disk.under_way = Some(Stage::Ended(outcome, done));
            }
            Some(Stage::Ended(outcome, done)) => {
                drop(disk);
                done(outcome);
            }
        }
        true
    }

    /// Whether a commit waits for a step.
    pub fn is_busy(&self) -> bool {
        let disk = lock(&self.0);
        disk.under_way.is_some() || !disk.waiting.is_empty()
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        lock(&self.0).steps
    }

    /// The bytes of every write so far.
    pub fn written(&self) -> usize {
        lock(&self.0).written
    }

    /// The bytes of its keys and values.
    pub fn size(&self) -> usize {
        lock(&self.0).table.0.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    /// Forgets the commits that are not reported, and keeps what was written.
    pub fn crash(&self) {
        let mut disk = lock(&self.0);
        let lost = (std::mem::take(&mut disk.waiting), disk.under_way.take());
        drop(disk);
        drop(lost);
    }

    /// Has every write fail with `fault`, as on a full disk, or none.
    pub fn set_fault(&self, fault: Option<Error>) {
        lock(&self.0).fault = fault;
    }
}

impl Store for MemoryStore {
    fn commit(&self, commit: Commit) {
        lock(&self.0).waiting.push_back(commit);
    }

    fn read(&self, from: &[u8], to: &[u8], max_bytes: usize) -> Result<Vec<Entry>> {
        Ok(lock(&self.0).table.read(from, to, max_bytes))
    }

    fn close(&self) {
        while self.step() {}
    }
}

/// The contents of a store.
#[derive(Default)]
pub(crate) struct Table(BTreeMap<Vec<u8>, Bytes>);

impl Table {
    pub fn apply(&mut self, writes: impl IntoIterator<Item = Write>) {
        for write in writes {
            match write {
                Write::Put(key, value) => drop(self.0.insert(key, value)),
                Write::Delete(key) => drop(self.0.remove(&key)),
                Write::DeleteRange(from, to) if from < to => {
                    self.0.extract_if(from..to, |_, _| true).for_each(drop);
                }
                Write::DeleteRange(..) => {}
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&[u8]) -> bool) {
        self.0.retain(|key, _| keep(key));
    }

    pub fn read(&self, from: &[u8], to: &[u8], max_bytes: usize) -> Vec<Entry> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (key, value) in self.0.range::<[u8], _>((Included(from), Excluded(to.max(from)))) {
            entries.push((key.clone(), value.clone()));
            bytes += key.len() + value.len();
            if bytes >= max_bytes {
                break;
            }
        }
        entries
    }
}
