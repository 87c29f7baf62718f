//! Where a unit's commits go: to its machine's store, or to the coordinator's if it may move.

use std::sync::{Arc, Mutex};

use super::keys::{Kind, Space};
use super::letter::{FromVault, Lease, Letter, Post, ToVault};
use super::mailbox::{Mailbox, News};
use super::memory::Table;
use super::{Commit, Entry, Store, Write};
use crate::Result;
use crate::state::CommitTasks;
use crate::sync::lock;

/// A commit travels in letters of about this size.
const PIECE: usize = 1 << 20;

pub(crate) enum Keeping {
    Local(Arc<dyn Store>),
    Leased(Box<Leased>),
}

pub(crate) struct Leased {
    lease: Lease,
    coordinator: String,
    /// All that the unit has committed while it loads, and after that only its backlogs.
    mirror: Mirror,
    snapshot: Snapshot,
    /// The number of the last commit, with its contents while it is under way.
    number: u64,
    under_way: Option<(Vec<Write>, CommitTasks)>,
}

/// How much has come of what the unit has committed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Snapshot {
    Awaited,
    Begun,
    Whole,
}

/// What the coordinator's letter means for the unit.
pub(super) enum Answer {
    Nothing,
    Loaded,
    Stored,
}

impl Keeping {
    /// Commits are numbered from `seed`, so that no answer to a former run passes for one to this.
    pub fn leased(lease: Lease, coordinator: String, seed: u64) -> Self {
        let (mirror, number) = (Mirror::default(), seed >> 1);
        let leased = Leased {
            lease,
            coordinator,
            mirror,
            snapshot: Snapshot::Awaited,
            number,
            under_way: None,
        };
        Self::Leased(Box::new(leased))
    }

    /// What is committed, to be read.
    pub(super) fn store(&self) -> &dyn Store {
        match self {
            Self::Local(store) => &**store,
            Self::Leased(leased) => &leased.mirror,
        }
    }

    /// The machine without which it cannot commit.
    pub(super) fn coordinator(&self) -> Option<&str> {
        if let Self::Leased(leased) = self { Some(&leased.coordinator) } else { None }
    }

    /// Asks to be told when what is committed can be read.
    pub(super) fn open(&self, mailbox: &Arc<Mailbox>, post: &mut Post) {
        let Self::Local(store) = self else { return self.announce(post) };
        let mailbox = mailbox.clone();
        store.commit(Commit::new(Vec::new(), move |outcome| mailbox.tell(News::Stored(outcome))));
    }

    /// Starts a commit. No other may be under way.
    pub(super) fn commit(
        &mut self,
        (writes, mut tasks): (Vec<Write>, CommitTasks),
        traffic: Vec<(String, u64)>,
        mailbox: &Arc<Mailbox>,
        post: &mut Post,
    ) -> Result<()> {
        match self {
            Self::Local(store) => {
                let tasks = Arc::new(Mutex::new(tasks));
                let (before, mailbox) = (tasks.clone(), mailbox.clone());
                let mut commit = Commit::new(writes, move |outcome| {
                    if outcome.is_ok() {
                        std::mem::take(&mut *lock(&tasks)).stored();
                    }
                    mailbox.tell(News::Stored(outcome));
                });
                commit.prepare = Box::new(move || lock(&before).prepare());
                store.commit(commit);
            }
            Self::Leased(leased) => {
                tasks.prepare()?;
                (leased.number, leased.under_way) = (leased.number + 1, Some((writes, tasks)));
                leased.send(traffic, post);
            }
        }
        Ok(())
    }

    /// Asks again for whatever a new run of the coordinator has not heard of. Applying a commit
    /// twice in a row changes nothing.
    pub(super) fn announce(&self, post: &mut Post) {
        match self {
            Self::Local(_) => {}
            Self::Leased(leased) if leased.snapshot == Snapshot::Whole => {
                leased.send(Vec::new(), post)
            }
            Self::Leased(leased) => leased.tell(ToVault::Load, post),
        }
    }

    pub(super) fn handle(&mut self, lease: &Lease, letter: FromVault) -> Answer {
        let leased = match self {
            Self::Leased(leased) if leased.lease == *lease => leased,
            _ => return Answer::Nothing,
        };
        let mut table = lock(&leased.mirror.0);
        match letter {
            FromVault::Snapshot { entries, is_first, is_last }
                if leased.snapshot != Snapshot::Whole =>
            {
                if is_first {
                    *table = Table::default();
                } else if leased.snapshot == Snapshot::Awaited {
                    // The rest of one that a former run asked for.
                    return Answer::Nothing;
                }
                table.apply(entries);
                leased.snapshot = if is_last { Snapshot::Whole } else { Snapshot::Begun };
                if is_last { Answer::Loaded } else { Answer::Nothing }
            }
            FromVault::Stored { number } if number == leased.number => {
                let Some((writes, tasks)) = leased.under_way.take() else { return Answer::Nothing };
                table.apply(writes.into_iter().filter(|write| is_of_journal(write.key())));
                tasks.stored();
                Answer::Stored
            }
            _ => Answer::Nothing,
        }
    }

    /// Lets go of what was only needed to resume.
    pub(super) fn handle_resumed(&mut self) {
        if let Self::Leased(leased) = self {
            lock(&leased.mirror.0).retain(is_of_journal);
        }
    }
}

impl Leased {
    fn tell(&self, letter: ToVault, post: &mut Post) {
        post.push((self.coordinator.clone(), Letter::ToVault(self.lease.clone(), letter)));
    }

    fn send(&self, traffic: Vec<(String, u64)>, post: &mut Post) {
        let Some((writes, _)) = &self.under_way else { return };
        let mut size = 0;
        let fits = |_: &Write, next: &Write| {
            size += next.size();
            size < PIECE || std::mem::take(&mut size) == 0
        };
        writes.chunk_by(fits).for_each(|piece| self.tell(ToVault::Writes(piece.to_vec()), post));
        self.tell(ToVault::Commit { number: self.number, traffic }, post);
    }
}

fn is_of_journal(key: &[u8]) -> bool {
    Space::parse(key).is_some_and(|(kind, ..)| kind == Kind::Journal)
}

#[derive(Default)]
struct Mirror(Mutex<Table>);

impl Store for Mirror {
    fn commit(&self, commit: Commit) {
        let outcome = (commit.prepare)().map(|()| lock(&self.0).apply(commit.writes));
        (commit.done)(outcome);
    }

    fn read(&self, from: &[u8], to: &[u8], max_bytes: usize) -> Result<Vec<Entry>> {
        Ok(lock(&self.0).read(from, to, max_bytes))
    }
}
