//! `around`: the items before and after each trigger.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entry, Keyed};
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::pool::Router;
use crate::state::{Backlog, Extent, Queue, State};
use crate::time::readable;
use crate::{Data, Error, Key, Moment, Progress, Result, Stream};

/// The two inputs.
const ITEMS: usize = 0;
const TRIGGERS: usize = 1;

/// The items around one trigger. See [`Stream::around`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clip<C, T> {
    /// The trigger.
    pub trigger: C,
    /// The items, in order of arrival.
    pub items: Vec<T>,
}

impl<T: Data> Stream<T> {
    /// Emits a clip for each item of `triggers`: the items that came from `before` ahead of it until
    /// `after` behind it on the machine's clock, bounds included. Clips may overlap.
    /// ```text
    /// self:     -a-b-c-d-e-f-|
    /// triggers: ------!------|
    /// out:      ---------[b,c,d,e]|
    /// ```
    /// - **Completion:** completes after the last trigger's clip. Once the items have completed, a
    ///   clip waits for no more.
    /// - **Errors:** the first of either input. It fails if its ring of recent items would pass
    ///   `max_queue_bytes`.
    /// - **Backpressure:** holds the ring, in memory only: a restart begins with an empty one.
    /// ```
    /// # use rhea_core::{secs, testing::{Script, items}};
    /// let frames = Script::new((1..=9).map(|n| (secs(n), n))).complete(secs(9)).live();
    /// let clips = frames.around(frames.filter(|n| *n == 5), secs(2), secs(1));
    /// assert_eq!(items(&clips.map(|clip| clip.items)), [[3, 4, 5, 6]]);
    /// ```
    #[track_caller]
    pub fn around<C: Data>(
        &self,
        triggers: impl Into<Stream<C>>,
        before: Duration,
        after: Duration,
    ) -> Stream<Clip<C, T>> {
        let triggers = triggers.into().key_by(|_| ());
        self.key_by(|_| ()).clips(&triggers, before, after, |(), clip| clip)
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// [`Stream::around`] for each key: a clip has the items of its trigger's key.
    #[track_caller]
    pub fn around<C: Data>(
        &self,
        triggers: impl Into<Keyed<K, C>>,
        before: Duration,
        after: Duration,
    ) -> Keyed<K, Clip<C, T>> {
        let entries = self.clips(&triggers.into(), before, after, Entry::Item);
        Keyed { entries, key_lateness: None, time_to_live: self.time_to_live }
    }

    #[track_caller]
    fn clips<C: Data, U: Data>(
        &self,
        triggers: &Keyed<K, C>,
        before: Duration,
        after: Duration,
        wrap: fn(K, Clip<C, T>) -> U,
    ) -> Stream<U> {
        let node = Node::new("around", move || Around {
            before,
            after,
            wrap,
            ring: Queue::default(),
            ring_stored: 0..0,
            ring_bytes: 0,
            triggers: Backlog::new(),
            ended: [false; 2],
        });
        let node = node.params(format!("{} before, {} after", readable(before), readable(after)));
        let node = node.per_key_of([Router::of::<K, T>(), Router::of::<K, C>()]);
        Stream::from_node(node, vec![self.port().clone(), triggers.port().clone()])
    }
}

struct Around<K, T, C, U> {
    before: Duration,
    after: Duration,
    wrap: fn(K, Clip<C, T>) -> U,
    /// Each item with when it came and its size.
    ring: Queue<(Moment, usize, K, T)>,
    ring_stored: Extent,
    ring_bytes: usize,
    /// The triggers whose clips are not complete, and when each came.
    triggers: Backlog<(K, C, Moment)>,
    ended: [bool; 2],
}

impl<K: Key, T: Data, C: Data, U: Data> Around<K, T, C, U> {
    /// When the oldest waiting trigger came.
    fn first_trigger(&self) -> Option<Moment> {
        self.triggers.get(0).map(|((.., moment), _)| *moment)
    }

    fn record(&mut self, batch: &mut Batch, cx: &Context<'_>) -> Result<()> {
        let oldest_needed = self.first_trigger().unwrap_or(cx.now()) - self.before;
        while let Some((_, bytes, ..)) = self.ring.pop_front_if(|(at, ..)| *at < oldest_needed) {
            self.ring_bytes -= bytes;
        }
        let bytes = batch.bytes() / batch.len() + size_of::<(Moment, usize)>();
        for (entry, _) in batch.drain_timed() {
            if let Entry::Item(key, item) = entry {
                self.ring.push_back((cx.now(), bytes, key, item));
                self.ring_bytes += bytes;
            }
        }
        match cx.limits().max_queue_bytes {
            cap if self.ring_bytes <= cap => Ok(()),
            cap => Err(Error::cap("the bytes of its recent items", "max_queue_bytes", cap)),
        }
    }
}

impl<K: Key, T: Data, C: Data, U: Data> RawOperator for Around<K, T, C, U> {
    fn holds_time(&self, input: usize) -> bool {
        input == TRIGGERS
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if input == ITEMS {
            return self.record(batch, cx);
        }
        for (entry, time) in batch.drain_timed() {
            if let Entry::Item(key, trigger) = entry {
                self.triggers.push_capped((key, trigger, cx.now()), time, cx.limits().max_held)?;
            }
        }
        Ok(())
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        end?;
        self.ended[input] = true;
        cx.keep_open();
        if self.ended[TRIGGERS] && self.triggers.is_empty() {
            cx.complete();
        }
        Ok(())
    }

    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.triggers.earliest())
    }

    fn deadline(&self) -> Option<Moment> {
        let wait = if self.ended[ITEMS] { Duration::ZERO } else { self.after };
        self.first_trigger().map(|moment| moment + wait)
    }

    /// Emits one clip, since each may be as large as the ring.
    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if let Some(((key, trigger, moment), time)) = self.triggers.pop() {
            let first = self.ring.partition_point(|(at, ..)| *at < moment - self.before);
            let span = self.ring.range(first..).take_while(|(at, ..)| *at <= moment + self.after);
            let items = span.filter(|(_, _, own, _)| *own == key).map(|(.., item)| item.clone());
            let clip = Clip { trigger, items: items.collect() };
            cx.typed().push_at((self.wrap)(key, clip), time);
        }
        if self.ended[TRIGGERS] && self.triggers.is_empty() {
            cx.complete();
        }
        Ok(())
    }

    fn held(&self) -> usize {
        self.triggers.len()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.queue("recent", &mut self.ring, &mut self.ring_stored)?;
        state.value("recent_bytes", &mut self.ring_bytes)?;
        state.value("ended", &mut self.ended)?;
        state.backlog("triggers", &mut self.triggers)
    }
}
