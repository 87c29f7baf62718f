//! What all kinds of window do with time, ends and a full output.

use std::time::Duration;

use crate::batch::Batch;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Error, Progress, Result, Timestamp};

/// The output of late items.
pub(super) const LATE: usize = 1;

/// One kind of window.
pub(super) trait Assigner: Send + 'static {
    /// Takes entries from the front of `batch`, when the stream's time is `time`. It may pause.
    fn take(&mut self, batch: &mut Batch, time: Timestamp, cx: &mut Context<'_>) -> Result<()>;

    /// Emits the windows that are due at `time`. Returns false if it stopped for lack of room.
    fn fire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> Result<bool>;

    /// No more entries come. All that is open is due at [`Timestamp::MAX`].
    fn end(&mut self);

    /// Whether it must hand on all that it has as soon as its input is idle or fails.
    fn is_partial(&self) -> bool {
        false
    }

    fn held(&self) -> usize;

    fn state(&mut self, state: &mut State<'_>) -> Result<()>;
}

pub(super) struct Driver<W> {
    windows: W,
    /// The lateness of the one `event_time` that feeds it, if there is such a one.
    lateness: Option<Duration>,
    time: Timestamp,
    /// The greatest time of an item. Only kept where `lateness` is known.
    greatest: Timestamp,
    /// Whether everything is to be fired, whatever the time.
    flushing: bool,
    ended: bool,
    /// An error that waits behind the windows that were due before it.
    failure: Option<Error>,
    /// Whether it is handing on its last partials after a stop.
    is_stopping: bool,
}

impl<W: Assigner> Driver<W> {
    pub fn new(windows: W, lateness: Option<Duration>) -> Self {
        let (time, greatest) = (Timestamp::MIN, Timestamp::MIN);
        Self {
            windows,
            lateness,
            time,
            greatest,
            flushing: false,
            ended: false,
            failure: None,
            is_stopping: false,
        }
    }
}

impl<W: Assigner> RawOperator for Driver<W> {
    /// Goes on with what was due when its state was saved.
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if let Some(lateness) = self.lateness {
            let candidates = if lateness.is_zero() { batch.len() - 1 } else { 0 };
            let times = batch.times().iter().skip(candidates);
            self.greatest = times.fold(self.greatest, |greatest, &time| greatest.max(time));
        }
        self.windows.take(batch, self.time, cx)?;
        if self.windows.is_partial() { self.poll(cx) } else { Ok(()) }
    }

    fn on_time(&mut self, progress: Progress, cx: &mut Context<'_>) -> Result<()> {
        self.time = self.time.max(progress.time);
        self.flushing |= progress.idle && self.windows.is_partial();
        self.poll(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        self.flushing = end.is_ok() || self.windows.is_partial();
        if self.flushing {
            self.ended = true;
            self.windows.end();
        } else if let Some(lateness) = self.lateness.filter(|_| !cx.is_behind_pool()) {
            // An error in mid-batch loses the progress behind that batch. The windows that the
            // items ahead of it closed must fire all the same, wherever batches were cut. Behind a
            // pool the newest item may be far ahead of a worker that failed.
            self.time = self.time.max(self.greatest - lateness);
        }
        self.failure = end.err();
        self.poll(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if !self.windows.fire(if self.flushing { Timestamp::MAX } else { self.time }, cx)? {
            cx.pause();
            return Ok(());
        }
        self.flushing = false;
        if self.is_stopping {
            cx.complete();
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Partials stand for items that were emitted, which a stop delivers.
    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if !self.windows.is_partial() {
            cx.count_dropped(self.windows.held());
            return Ok(());
        }
        (self.flushing, self.is_stopping) = (true, true);
        cx.keep_open();
        self.poll(cx)
    }

    fn held(&self) -> usize {
        self.windows.held()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("time", &mut self.time)?;
        state.value("greatest", &mut self.greatest)?;
        state.value("flushing", &mut self.flushing)?;
        state.value("failure", &mut self.failure)?;
        state.value("ended", &mut self.ended)?;
        if state.is_restoring() && self.ended {
            self.windows.end();
        }
        self.windows.state(state)
    }
}

/// Counts an item whose window has closed.
#[cold]
pub(super) fn count_late(time: Timestamp, reached: Timestamp, cx: &Context<'_>) {
    cx.count_late(format_args!("an item stamped {time} came after time had reached {reached}"));
}

/// Sets aside an item whose window has closed.
#[cold]
pub(super) fn late<T: Data>(item: &T, time: Timestamp, reached: Timestamp, cx: &mut Context<'_>) {
    count_late(time, reached, cx);
    cx.push_side(LATE, item.clone(), time);
}
