//! What an operator can see and ask for during one call.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::tally::count_rejected;
use super::{Output, Tally};
use crate::batch::Batch;
use crate::config::Limits;
use crate::executor::Environment;
use crate::status::Counters;
use crate::{Data, Moment, Timestamp};

/// What stays the same about a node while it runs.
pub(crate) struct NodeInfo {
    pub name: String,
    pub site: &'static Location<'static>,
    pub counters: Arc<Counters>,
    /// Whether something downstream reads times.
    pub timed: bool,
    /// If so, the step by which arrival time should advance.
    pub time_step: Option<Duration>,
    /// Whether a node upstream drops items rather than let them grow stale in a queue.
    pub fresh: bool,
    /// Whether the times of its items are those of their arrival.
    pub arrival_times: bool,
    /// Whether its items have come from a pool's workers, which do not keep in step.
    pub behind_pool: bool,
    /// Whether its state is committed to disk.
    pub durable: bool,
    pub(crate) input_count: usize,
}

/// What an operator has asked of the executor.
#[derive(Default)]
pub(crate) struct Control {
    pub complete: bool,
    pub keep_open: bool,
    pub paused: bool,
    pub poll_soon: bool,
    pub waiting: bool,
    pub(crate) watch_cycle: bool,
    pub(crate) restart_input: bool,
    /// Something waits for the next commit. The executor lowers it when it saves.
    pub wants_commit: bool,
    /// Set by the executor once it has been told to stop.
    pub stopping: bool,
    /// The time of the last item taken, if the operator left a batch part-way.
    pub taken_time: Option<Timestamp>,
    pub open: Vec<usize>,
    pub cancel: Vec<usize>,
}

/// An operator's view of the executor during one call.
pub struct Context<'a> {
    pub(crate) outputs: &'a mut [Batch],
    pub(crate) control: &'a mut Control,
    pub(crate) node: &'a NodeInfo,
    pub(crate) environment: &'a Environment,
    pub(crate) waker: &'a Waker,
    /// Read from the clock when first asked for.
    pub(crate) now: &'a Cell<Option<Moment>>,
    pub(crate) time: Timestamp,
    pub(crate) batch_size: usize,
    pub(crate) has_room: bool,
}

crate::brief_debug!(Context<'_> { time, batch_size });

impl Context<'_> {
    /// The batch that output `output` will send. If [`is_timed`](Self::is_timed), items put there
    /// without times get [`time`](Self::time).
    #[doc(hidden)]
    pub fn output(&mut self, output: usize) -> &mut Batch {
        &mut self.outputs[output]
    }

    /// The main output, typed. Panics unless its items are of type `T`.
    #[doc(hidden)]
    #[inline]
    pub fn typed<T: Data>(&mut self) -> Output<'_, T> {
        Output::new(Context { outputs: self.outputs, control: self.control, ..*self })
    }

    /// Emits one item on a side output, such as that of late items.
    pub(crate) fn push_side<T: Data>(&mut self, output: usize, item: T, time: Timestamp) {
        let (items, times) = self.outputs[output].parts();
        items.push(item);
        times.push(time);
    }

    /// How many items it should emit in one call, at most, where it has the choice.
    #[inline]
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// Whether its consumers have room. Only an operator that absorbs is called without.
    pub(crate) fn has_room(&self) -> bool {
        self.has_room
    }

    /// Whether something downstream reads the times of its items.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.node.timed
    }

    /// The time that an item emitted now gets: that of the item in hand, or in a source the
    /// arrival time, or else the latest time seen. It means nothing where times are not carried.
    #[inline]
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// The machine's monotonic clock. It stands still during one call.
    #[inline]
    pub fn now(&self) -> Moment {
        let now = self.now.get().unwrap_or_else(|| self.environment.clock.now());
        self.now.set(Some(now));
        now
    }

    /// The machine's wall clock, which may jump.
    pub fn wall(&self) -> Timestamp {
        self.environment.clock.wall()
    }

    /// The caps on what may grow.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.environment.limits
    }

    /// What the nodes of this machine share.
    pub fn environment(&self) -> &Environment {
        self.environment
    }

    pub(crate) fn is_behind_pool(&self) -> bool {
        self.node.behind_pool
    }

    /// Whether the node's state is committed to disk, so that it goes on from there after a crash.
    pub fn is_durable(&self) -> bool {
        self.node.durable
    }

    /// In a durable node: asks for a commit now rather than in due course, because something waits
    /// for [`State::after_commit`](crate::state::State::after_commit).
    pub fn request_commit(&mut self) {
        self.control.wants_commit = self.node.durable;
    }

    /// How many inputs the node has.
    pub(crate) fn input_count(&self) -> usize {
        self.node.input_count
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.node.name
    }

    /// Ends the node after what it has emitted, and cancels its inputs.
    pub fn complete(&mut self) {
        self.control.complete = true;
    }

    /// Keeps the node running after its inputs have ended, until it calls [`complete`](Self::complete).
    pub fn keep_open(&mut self) {
        self.control.keep_open = true;
    }

    /// It has more to emit: it is polled when there is room, and gets no input until then.
    pub fn pause(&mut self) {
        self.control.paused = true;
    }

    /// It is polled as soon as there is room, and goes on getting input.
    pub fn poll_soon(&mut self) {
        self.control.poll_soon = true;
    }

    /// It is polled once [`waker`](Self::waker) is woken, and perhaps before.
    pub fn wait(&mut self) {
        self.control.waiting = true;
    }

    /// The waker to poll futures with.
    pub fn waker(&self) -> &Waker {
        self.waker
    }

    /// Starts a dormant input.
    pub(crate) fn open_input(&mut self, input: usize) {
        self.control.open.push(input);
    }

    /// Gives up an input, which then counts as ended.
    pub(crate) fn cancel_input(&mut self, input: usize) {
        self.control.cancel.push(input);
    }

    /// Starts its whole upstream afresh. The node must have declared that it restarts its input.
    pub(crate) fn restart_input(&mut self) {
        self.control.restart_input = true;
    }

    /// For the head of a cycle: asks to be told, once, when nothing moves in the cycle.
    pub(crate) fn watch_cycle(&mut self) {
        self.control.watch_cycle = true;
    }

    /// Counts items that it dropped.
    pub fn count_dropped(&self, count: usize) {
        self.node.counters.dropped.add(count);
    }

    /// Counts a late item. The node's first is logged, with `details`.
    pub fn count_late(&self, details: impl Display) {
        if self.node.counters.late.add(1) == 0 {
            let NodeInfo { name, site, .. } = self.node;
            tracing::warn!(
                "node `{name}` ({site}): {details}; further late items are only counted"
            );
        }
    }

    /// Counts a rejected item. The node's first few are logged, with `details`.
    pub fn count_rejected(&self, details: impl Display) {
        count_rejected(&self.node.name, &self.node.counters, details);
    }

    /// A handle on the node's counters that outlives this call, for a writer or another thread.
    pub fn tally(&self) -> Tally {
        Tally::new(&self.node.name, &self.node.counters)
    }
}
