//! The inner streams of one node, indexed so that an event costs the same however many there are.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Wake, Waker};

use crate::executor::{End, Nested, Turn};
use crate::operator::Context;
use crate::{Moment, Progress, Timestamp};

/// Where the items of an inner stream get their time.
#[derive(Clone, Copy)]
pub(super) enum Stamp {
    /// From the inner stream.
    Own,
    /// From the outer item, for which time waits.
    Outer(Timestamp),
    /// From the node, so that an inner stream that goes on for ever holds no window open.
    Current,
}

pub(super) struct Inner {
    nested: Nested,
    /// Dropped after the stream that uses it.
    _resource: Option<Box<dyn Send>>,
    stamp: Stamp,
    waker: Waker,
    is_ready: bool,
    deadline: Option<Moment>,
    /// Its entry in [`InnerSet::holds`].
    hold: Option<Hold>,
}

/// Whether it is idle, and its time. Active streams sort first.
type Hold = (bool, Timestamp);

#[derive(Default)]
pub(super) struct InnerSet {
    inners: BTreeMap<u64, Inner>,
    next_id: u64,
    ready: VecDeque<u64>,
    deadlines: BTreeSet<(Moment, u64)>,
    holds: BTreeSet<(Hold, u64)>,
    woken: Arc<Woken>,
}

#[derive(Default)]
struct Woken(Mutex<(BTreeSet<u64>, Option<Waker>)>);

impl Woken {
    fn lock(&self) -> MutexGuard<'_, (BTreeSet<u64>, Option<Waker>)> {
        crate::sync::lock(&self.0)
    }
}

struct InnerWaker(u64, Arc<Woken>);

impl Wake for InnerWaker {
    fn wake(self: Arc<Self>) {
        let mut woken = self.1.lock();
        woken.0.insert(self.0);
        let outer = woken.1.clone();
        drop(woken);
        outer.into_iter().for_each(Waker::wake);
    }
}

impl InnerSet {
    pub fn len(&self) -> usize {
        self.inners.len()
    }

    pub fn is_empty(&self) -> bool {
        self.inners.is_empty()
    }

    /// Adds a stream, which the caller must give its first turn.
    pub fn add(&mut self, nested: Nested, resource: Option<Box<dyn Send>>, stamp: Stamp) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        let waker = Waker::from(Arc::new(InnerWaker(id, self.woken.clone())));
        let (is_ready, deadline, hold) = Default::default();
        self.inners.insert(
            id,
            Inner { nested, _resource: resource, stamp, waker, is_ready, deadline, hold },
        );
        self.reindex(id, None);
        id
    }

    /// Cancels them all.
    pub fn clear(&mut self) {
        self.inners.clear();
        self.ready.clear();
        self.deadlines.clear();
        self.holds.clear();
    }

    pub fn stop(&mut self) {
        self.inners.values_mut().for_each(|inner| inner.nested.stop());
        let ids: Vec<_> = self.inners.keys().copied().collect();
        ids.into_iter().for_each(|id| self.make_ready(id));
    }

    /// Makes ready those that were woken or are due.
    pub fn collect_ready(&mut self, cx: &Context<'_>) {
        let mut woken = self.woken.lock();
        woken.1.get_or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
        let ids = std::mem::take(&mut woken.0);
        drop(woken);
        ids.into_iter().for_each(|id| self.make_ready(id));
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline <= cx.now()
        {
            self.reindex(id, None);
            self.make_ready(id);
        }
    }

    pub fn make_ready(&mut self, id: u64) {
        if let Some(inner) = self.inners.get_mut(&id)
            && !std::mem::replace(&mut inner.is_ready, true)
        {
            self.ready.push_back(id);
        }
    }

    pub fn next_ready(&mut self) -> Option<u64> {
        let id = self.ready.pop_front()?;
        self.inners.entry(id).and_modify(|inner| inner.is_ready = false);
        Some(id)
    }

    /// Gives one stream a turn, and emits its items. One that ends is removed.
    pub fn turn(&mut self, id: u64, cx: &mut Context<'_>) -> Turn {
        let Some(inner) = self.inners.get_mut(&id) else { return Turn::Ended(End::Complete) };
        let time = match inner.stamp {
            Stamp::Outer(time) => time,
            Stamp::Own | Stamp::Current => cx.time(),
        };
        let (node, output) = (cx.node, cx.output(0));
        let turn = inner.nested.turn(&inner.waker, &node.counters, &mut |mut batch| {
            let timed_len = if node.timed { batch.len() } else { 0 };
            batch.times_mut().resize(timed_len, time);
            output.append(&mut batch);
        });
        match turn {
            Turn::Again => self.reindex(id, None),
            Turn::Wait(deadline) => self.reindex(id, deadline),
            Turn::Ended(_) => {
                self.release_time(id);
                self.inners.remove(&id);
            }
        }
        turn
    }

    /// Stops a stream from holding time back at that of its outer item.
    pub fn release_time(&mut self, id: u64) {
        if let Some(inner) = self.inners.get_mut(&id) {
            inner.stamp = Stamp::Current;
            self.reindex(id, None);
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// The progress of them all together, if any holds time back.
    pub fn progress(&self) -> Option<Progress> {
        let active = self.holds.first().filter(|((idle, _), _)| !idle);
        active.or(self.holds.last()).map(|&((idle, time), _)| Progress { time, idle })
    }

    pub fn held(&self) -> usize {
        self.inners.values().map(|inner| inner.nested.held()).sum()
    }

    fn reindex(&mut self, id: u64, deadline: Option<Moment>) {
        let Some(inner) = self.inners.get_mut(&id) else { return };
        let hold = match inner.stamp {
            Stamp::Own => Some((inner.nested.progress().idle, inner.nested.progress().time)),
            Stamp::Outer(time) => Some((false, time)),
            Stamp::Current => None,
        };
        replace_entry(&mut self.holds, id, &mut inner.hold, hold);
        replace_entry(&mut self.deadlines, id, &mut inner.deadline, deadline);
    }
}

fn replace_entry<K: Ord + Copy>(
    index: &mut BTreeSet<(K, u64)>,
    id: u64,
    key: &mut Option<K>,
    new: Option<K>,
) {
    if *key != new {
        if let Some(old) = std::mem::replace(key, new) {
            index.remove(&(old, id));
        }
        index.extend(new.map(|new| (new, id)));
    }
}
