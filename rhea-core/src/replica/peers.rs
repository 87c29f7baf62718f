//! Whom a machine gossips with.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

/// Past this, a new name takes the place of a random one that was not configured.
const MAX_KNOWN: usize = 1 << 14;
const MAX_NAME: usize = 240;
/// How many of the machines that were heard last get the deltas.
const RECENT: usize = 16;
/// One of those is dropped after this many digests in a row without an answer.
const CHANCES: u8 = 3;

pub(super) struct Peers {
    pub rng: fastrand::Rng,
    /// The configured ones first.
    known: Vec<Arc<str>>,
    configured: usize,
    names: BTreeSet<Arc<str>>,
    /// Newest last, each with its unanswered digests.
    recent: VecDeque<(Arc<str>, u8)>,
}

impl Peers {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            known: Vec::new(),
            configured: 0,
            names: BTreeSet::new(),
            recent: VecDeque::new(),
        }
    }

    pub fn all(&self) -> &BTreeSet<Arc<str>> {
        &self.names
    }

    pub fn recent(&self) -> impl Iterator<Item = &str> {
        self.recent.iter().map(|(name, _)| &**name)
    }

    /// Keeps those that it knows now for good.
    pub fn keep_all(&mut self) {
        self.configured = self.known.len();
    }

    /// A silent machine is not forgotten: after a long outage, it may be the only one left.
    pub fn learn(&mut self, name: &str) {
        if self.names.contains(name) || !(1..=MAX_NAME).contains(&name.len()) {
            return;
        }
        if self.known.len() >= self.configured + MAX_KNOWN {
            let forgotten = self.rng.usize(self.configured..self.known.len());
            self.names.remove(&self.known.swap_remove(forgotten));
        }
        let name = Arc::<str>::from(name);
        self.known.push(name.clone());
        self.names.insert(name);
    }

    pub fn heard(&mut self, name: &str) {
        self.learn(name);
        self.recent.retain(|(known, _)| **known != *name);
        self.recent.extend(self.names.get(name).map(|name| (name.clone(), 0)));
        if self.recent.len() > RECENT {
            self.recent.pop_front();
        }
    }

    /// Up to `count` machines that are likely to be there.
    pub fn some_recent(&mut self, count: usize) -> Vec<Arc<str>> {
        let chosen = self.rng.choose_multiple(&self.recent, count);
        chosen.into_iter().map(|(name, _)| name.clone()).collect()
    }

    /// Whom to send a digest: any machine at all, which finds the other side of a partition that
    /// has healed, and a recent one if that may well be away.
    pub fn for_repair(&mut self) -> Vec<Arc<str>> {
        let mut chosen = Vec::from_iter(self.rng.choice(&self.known).cloned());
        let is_answering = |(name, missed): &(_, u8)| *missed == 0 && chosen.contains(name);
        let is_most_there = self.recent.len() == RECENT && self.known.len() > RECENT;
        if !self.recent.iter().any(is_answering) && (!is_most_there || self.rng.u8(..4) == 0) {
            chosen.extend(self.some_recent(1));
            chosen.dedup();
        }
        self.recent.retain_mut(|(name, missed)| {
            *missed += u8::from(chosen.contains(name));
            *missed <= CHANCES
        });
        chosen
    }
}
