//! `cache`.
//!
//! Every copy of the node reads one log. The copy in the flow's graph fills it from its input.
//! Copies in inner streams have no input: if nothing fills the log, they share one nested executor
//! that does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Wake, Waker};

use crate::batch::Batch;
use crate::executor::{Detached, End, Nested, Turn};
use crate::graph::{Factory, Node, Port};
use crate::operator::{Context, RawOperator};
use crate::state::{Backlog, State};
use crate::sync::lock;
use crate::{Clock, Data, Moment, Progress, Result, Stream};

impl<T: Data> Stream<T> {
    /// Remembers its items and its end, and replays them to whatever starts it later on the same
    /// machine: an inner stream, or a `retry`. So its upstream runs once, not once for each.
    /// ```text
    /// in:      --a--b------c--|
    /// started:        ^
    /// out:            (a,b)c--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** replays them too. Fails past `max_held` items.
    /// - **Backpressure:** reads its input as fast as its fastest reader asks.
    /// ```
    /// # use rhea_core::{Stream, secs, testing::timed};
    /// let map = Stream::just("map".to_owned()).delay(secs(5)).cache();
    /// let uses = Stream::range(0..3).concat_map(move |_| map.map(|map| map.len()));
    /// assert_eq!(timed(&uses), [(secs(5), 3); 3]);
    /// ```
    #[doc(alias = "shareReplay")]
    #[track_caller]
    pub fn cache(&self) -> Self {
        let is_live = Port::walk([self.port()]).iter().any(|port| port.node().traits.live);
        let shared =
            Arc::new(Shared::<T> { upstream: self.port().clone(), is_live, log: Mutex::default() });
        let factory: Factory = Arc::new(move || Box::new(Cache::new(shared.clone())));
        let node = Node::from_factory("cache", factory.clone()).with_facet(Detached(factory));
        self.then(node.with(|traits| traits.absorbs = true))
    }
}

type SharedLog<T> = Arc<Mutex<Log<T>>>;

/// The log of the latest run, and the clock that tells that run from others.
type LatestRun<T> = (Weak<dyn Clock>, SharedLog<T>);

struct Shared<T> {
    upstream: Port,
    is_live: bool,
    log: Mutex<Option<LatestRun<T>>>,
}

struct Log<T> {
    items: Backlog<T>,
    end: Option<Result<()>>,
    filler: Option<Filler>,
    /// How many items to come are in the log already, after an upstream was started again.
    repeats: usize,
    readers: u64,
    waiting: Arc<Waiting>,
}

enum Filler {
    Input(Waker),
    Nested(Box<Nested>),
}

/// The readers that have reached the end of the log.
#[derive(Default)]
struct Waiting(Mutex<BTreeMap<u64, Waker>>);

impl Wake for Waiting {
    fn wake(self: Arc<Self>) {
        let wakers = std::mem::take(&mut *lock(&self.0));
        wakers.into_values().for_each(Waker::wake);
    }
}

impl<T: Data> Log<T> {
    fn record(&mut self, batch: &mut Batch, max_held: usize) {
        let repeats = self.repeats.min(batch.len());
        self.repeats -= repeats;
        batch.skip(repeats);
        let mut items = batch.drain_timed();
        match items.try_for_each(|(item, time)| self.items.push_capped(item, time, max_held)) {
            Ok(()) => self.waiting.wake_by_ref(),
            full => self.finish(full),
        }
    }

    fn finish(&mut self, end: Result<()>) {
        self.end.get_or_insert(end);
        self.filler = None;
        self.waiting.wake_by_ref();
    }
}

struct Cache<T> {
    shared: Arc<Shared<T>>,
    log: SharedLog<T>,
    id: u64,
    next: usize,
    fills: bool,
    deadline: Option<Moment>,
}

impl<T: Data> Cache<T> {
    fn new(shared: Arc<Shared<T>>) -> Self {
        let (items, end, filler, repeats, readers, waiting) = Default::default();
        let log = Arc::new(Mutex::new(Log { items, end, filler, repeats, readers, waiting }));
        Self { shared, log, id: 0, next: 0, fills: false, deadline: None }
    }

    /// Has whoever fills the log go on, starting the upstream if nobody does.
    fn ask_for_more(&self, log: &mut Log<T>, cx: &mut Context<'_>) -> Result<Option<Moment>> {
        let was_waiting = lock(&log.waiting.0).insert(self.id, cx.waker().clone()).is_some();
        cx.wait();
        let mut nested = match log.filler.take() {
            Some(Filler::Input(waker)) => {
                if !was_waiting {
                    waker.wake_by_ref();
                }
                log.filler = Some(Filler::Input(waker));
                return Ok(None);
            }
            Some(Filler::Nested(nested)) => nested,
            None => {
                log.repeats = if self.shared.is_live { 0 } else { log.items.len() };
                Box::new(Nested::new(&self.shared.upstream, cx.environment(), None)?)
            }
        };
        let (waker, max_held) = (Waker::from(log.waiting.clone()), cx.limits().max_held);
        let turn = nested
            .turn(&waker, &cx.node.counters, &mut |mut batch| log.record(&mut batch, max_held));
        log.filler = log.end.is_none().then_some(Filler::Nested(nested));
        match turn {
            Turn::Wait(deadline) => return Ok(deadline),
            Turn::Again => cx.poll_soon(),
            Turn::Ended(End::Error(error)) => log.finish(Err(error)),
            Turn::Ended(End::Complete | End::Stop) => log.finish(Ok(())),
        }
        Ok(None)
    }
}

impl<T: Data> RawOperator for Cache<T> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let clock = Arc::downgrade(&cx.environment().clock);
        let mut known = lock(&self.shared.log);
        let joins = known.as_ref().is_some_and(|(run, _)| run.ptr_eq(&clock));
        match &*known {
            Some((_, log)) if joins => self.log = log.clone(),
            _ => *known = Some((clock, self.log.clone())),
        }
        let mut log = lock(&self.log);
        log.readers += 1;
        self.id = log.readers;
        self.fills = cx.input_count() > 0 && log.filler.is_none() && (!joins || log.end.is_none());
        if self.fills {
            log.filler = Some(Filler::Input(cx.waker().clone()));
            log.repeats = if joins && !self.shared.is_live { log.items.len() } else { 0 };
        } else if cx.input_count() > 0 {
            cx.cancel_input(0);
        }
        cx.keep_open();
        cx.poll_soon();
        Ok(())
    }

    fn wants(&self, _: usize) -> bool {
        let log = lock(&self.log);
        log.end.is_none() && (self.next == log.items.len() || !lock(&log.waiting.0).is_empty())
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        lock(&self.log).record(batch, cx.limits().max_held);
        cx.poll_soon();
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        lock(&self.log).finish(end);
        cx.poll_soon();
        Ok(())
    }

    fn progress(&self, input: Progress) -> Progress {
        if self.next < lock(&self.log).items.len() { Progress::START } else { input }
    }

    fn deadline(&self) -> Option<Moment> {
        self.deadline
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let mut log = lock(&self.log);
        let needs_more = !self.fills && log.end.is_none() && self.next == log.items.len();
        self.deadline = if needs_more { self.ask_for_more(&mut log, cx)? } else { None };
        let mut out = cx.typed();
        while out.has_room()
            && !out.is_full()
            && let Some((item, time)) = log.items.get(self.next)
        {
            out.push_at(item.clone(), if self.fills { *time } else { out.time() });
            self.next += 1;
        }
        match &log.end {
            _ if self.next < log.items.len() => out.poll_soon(),
            Some(end) => return end.clone().map(|()| out.complete()),
            None if !self.fills && !needs_more => out.poll_soon(),
            None => {}
        }
        Ok(())
    }

    fn held(&self) -> usize {
        lock(&self.log).items.len() - self.next
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.backlog("items", &mut lock(&self.log).items)?;
        state.optional("end", &mut lock(&self.log).end)?;
        state.value("next", &mut self.next)
    }
}

impl<T> Drop for Cache<T> {
    fn drop(&mut self) {
        let mut log = lock(&self.log);
        lock(&log.waiting.0).remove(&self.id);
        if self.fills {
            log.filler = None;
            log.waiting.wake_by_ref();
        }
    }
}
