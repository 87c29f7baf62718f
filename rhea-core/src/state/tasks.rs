//! What has to happen outside the store, just before and just after a commit.

use crate::Result;

/// The work that operators attached to one commit while they were saved.
#[derive(Default)]
#[must_use = "operators wait for these to be run"]
pub struct CommitTasks {
    pub(super) before: Vec<Box<dyn FnOnce() -> Result<()> + Send>>,
    pub(super) after: Vec<Box<dyn FnOnce() + Send>>,
}

impl CommitTasks {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Takes over the work of a later commit that is stored together with this one.
    pub fn append(&mut self, later: Self) {
        self.before.extend(later.before);
        self.after.extend(later.after);
    }

    /// Makes safe what the commit refers to. It may block. If it fails, the commit must not be stored.
    pub fn prepare(&mut self) -> Result<()> {
        self.before.drain(..).try_for_each(|task| task())
    }

    /// Tells the operators that the commit is stored.
    pub fn stored(self) {
        self.after.into_iter().for_each(|task| task());
    }
}
