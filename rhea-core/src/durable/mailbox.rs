//! All that passes between a unit's thread and its machine.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::task::Waker;

use futures::task::AtomicWaker;

use super::channel::Count;
use super::letter::{Letter, Owners, Post};
use crate::sync::lock;
use crate::{Moment, Result};

/// What a unit is told.
pub(crate) enum News {
    Letter(String, Letter),
    /// A run of this machine has appeared, which has had no letter yet.
    Met(String),
    Presence(String, Presence),
    Owners(Owners),
    Stop(Halting),
    /// The commit that was under way in this machine's store has ended.
    Stored(Result<()>),
}

/// How another machine takes part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    #[default]
    Away,
    Here,
    Stopping,
}

/// The steps of a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Halting {
    pub is_everywhere: bool,
    pub has_failed: bool,
    /// When only sinks may go on.
    pub freeze: Moment,
    /// When nothing is waited for any longer.
    pub give_up: Moment,
}

/// How a unit fares.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Standing {
    /// Whether it needs nothing more of this run. It still answers.
    pub is_finished: bool,
    /// Whether it had finished in an earlier run.
    pub was_finished: bool,
    /// Whether an input that is not durable has stopped.
    pub wants_stop: bool,
    /// By channel.
    pub counts: BTreeMap<String, Count>,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    news: Mutex<Vec<News>>,
    unit: AtomicWaker,
    outgoing: Mutex<(Post, Standing)>,
    machine: AtomicWaker,
}

impl Mailbox {
    pub fn tell(&self, news: News) {
        lock(&self.news).push(news);
        self.unit.wake();
    }

    /// For the unit.
    pub fn take_news(&self, waker: &Waker) -> Vec<News> {
        self.unit.register(waker);
        std::mem::take(&mut lock(&self.news))
    }

    /// For the unit. Counters alone do not wake the machine.
    pub fn publish(&self, post: &mut Post, standing: Standing) {
        let mut outgoing = lock(&self.outgoing);
        let flags = |it: &Standing| (it.is_finished, it.wants_stop);
        let is_news = !post.is_empty() || flags(&outgoing.1) != flags(&standing);
        outgoing.0.append(post);
        outgoing.1 = standing;
        drop(outgoing);
        if is_news {
            self.machine.wake();
        }
    }

    /// For the machine: the letters to send, and whether the unit had finished after writing them.
    pub fn collect(&self, post: &mut Post, waker: &Waker) -> bool {
        self.machine.register(waker);
        let mut outgoing = lock(&self.outgoing);
        post.append(&mut outgoing.0);
        outgoing.1.is_finished
    }

    pub fn standing<T>(&self, read: impl FnOnce(&Standing) -> T) -> T {
        read(&lock(&self.outgoing).1)
    }
}
