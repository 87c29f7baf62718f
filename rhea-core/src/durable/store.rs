//! Where a machine keeps what outlives a run.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;

/// Keys in order, each with a value, changed by commits that happen whole or not at all.
pub trait Store: Send + Sync {
    /// Queues `commit` and returns at once. Commits are written in the order they came, and those
    /// that wait together may share one write. Once a write has failed, every later commit fails.
    fn commit(&self, commit: Commit);

    /// The first entries with keys from `from` up to but not including `to`: as many as reach
    /// `max_bytes`, and one at least if there is any. It sees every commit that is done.
    fn read(&self, from: &[u8], to: &[u8], max_bytes: usize) -> Result<Vec<Entry>>;

    /// Finishes the commits that wait, and lets another process open it. Later calls fail.
    fn close(&self) {}
}

/// A key and its value.
pub type Entry = (Vec<u8>, Bytes);

/// Changes that are stored together.
pub struct Commit {
    /// Runs before the write, on the store's thread. If it fails, so does the commit.
    pub prepare: Box<dyn FnOnce() -> Result<()> + Send>,
    /// Applied in order.
    pub writes: Vec<Write>,
    /// Told once the changes would survive a power cut, or cannot be stored. The store must hold
    /// no lock meanwhile, since this may commit or read.
    pub done: Box<dyn FnOnce(Result<()>) + Send>,
}

impl Commit {
    /// A commit with nothing to prepare.
    pub fn new(writes: Vec<Write>, done: impl FnOnce(Result<()>) + Send + 'static) -> Self {
        Self { prepare: Box::new(|| Ok(())), writes, done: Box::new(done) }
    }
}

/// One change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Write {
    /// Sets the value of a key.
    Put(Vec<u8>, Bytes),
    /// Removes a key, if it is there.
    Delete(Vec<u8>),
    /// Removes the keys from the first up to but not including the second.
    DeleteRange(Vec<u8>, Vec<u8>),
}

impl Write {
    /// The first key that it may change.
    pub fn key(&self) -> &[u8] {
        let (Self::Put(key, _) | Self::Delete(key) | Self::DeleteRange(key, _)) = self;
        key
    }

    /// The bytes of that key and of its value.
    pub fn size(&self) -> usize {
        self.key().len() + if let Self::Put(_, value) = self { value.len() } else { 0 }
    }
}
