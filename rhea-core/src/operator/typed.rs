//! The thin layer for operators with one input and one item at a time.

use std::marker::PhantomData;

use super::{Context, Output, RawOperator};
use crate::batch::Batch;
use crate::state::State;
use crate::{Data, Error, Moment, Progress, Result, Timestamp};

/// An operator with one input, for [`Stream::apply`](crate::Stream::apply).
///
/// It sees one item at a time, so its result cannot depend on batches; the loop around it is
/// compiled for its types. A returned error follows the items already emitted and ends the stream.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operator on `{T}`",
    note = "implement `Operator<{T}>` for it; for a closure, use `map`, or `scan` to keep state"
)]
pub trait Operator<T>: Send + 'static {
    /// What it emits.
    type Out: Data;

    /// Handles one item.
    fn on_item(&mut self, item: T, out: &mut Output<'_, Self::Out>) -> Result<()>;

    /// Called once, before any item.
    fn on_start(&mut self, _out: &mut Output<'_, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// The input completed. So does the output after this, unless it calls [`Context::keep_open`].
    fn on_complete(&mut self, _out: &mut Output<'_, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// The input failed. Returning `Ok` handles the error, and completes the output.
    fn on_error(&mut self, error: Error, _out: &mut Output<'_, Self::Out>) -> Result<()> {
        Err(error)
    }

    /// Whether [`on_error`](Self::on_error) may handle an error. A durable flow must know: an error
    /// that nothing handles fails it at once and is not committed, so that a restart tries again.
    fn handles_errors(&self) -> bool {
        false
    }

    /// No item older than `time` is to come. See [`reads_time`](Self::reads_time).
    fn on_time(&mut self, _time: Timestamp, _out: &mut Output<'_, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// `Some` if it reads item times, which are otherwise not carried. Where they are arrival
    /// times, time advances at each multiple of the given step.
    fn reads_time(&self) -> Option<std::time::Duration> {
        None
    }

    /// When, on the machine's clock, it wants [`on_deadline`](Self::on_deadline) to be called.
    fn deadline(&self) -> Option<Moment> {
        None
    }

    /// The deadline has come.
    fn on_deadline(&mut self, _out: &mut Output<'_, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// Called after [`Context::pause`], [`Context::poll_soon`] or [`Context::wait`].
    fn poll(&mut self, _out: &mut Output<'_, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// Whether it can take another item now. If not, its producer is slowed.
    fn is_ready(&self) -> bool {
        true
    }

    /// How many items it has taken whose result it has not emitted.
    fn held(&self) -> usize {
        0
    }

    /// The earliest time that it may still give to [`Output::push_at`]. Time downstream waits for it.
    fn earliest_held(&self) -> Option<Timestamp> {
        None
    }

    /// Whether it will emit something without further input, which keeps a cycle alive.
    fn is_busy(&self) -> bool {
        self.deadline().is_some() && self.held() > 0
    }

    /// The flow is stopping. By default, what it holds is counted as dropped.
    fn on_stop(&mut self, out: &mut Output<'_, Self::Out>) -> Result<()> {
        out.count_dropped(self.held());
        Ok(())
    }

    /// Lists its state, to be saved or restored.
    fn state(&mut self, _state: &mut State<'_>) -> Result<()> {
        Ok(())
    }
}

/// An [`Operator`] as a [`RawOperator`].
pub struct Typed<T, O>(O, PhantomData<fn(T)>);

impl<T, O> Typed<T, O> {
    /// Wraps `operator`.
    pub fn new(operator: O) -> Self {
        Self(operator, PhantomData)
    }
}

impl<T: Data, O: Operator<T>> RawOperator for Typed<T, O> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.0.on_start(&mut cx.typed())
    }

    fn wants(&self, _: usize) -> bool {
        self.0.is_ready()
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let (items, times) = batch.parts::<T>();
        let (mut rest, stamps) = (items.drain(..), times.as_slice());
        let mut out = cx.typed();
        let mut taken = 0;
        let mut outcome = Ok(());
        for item in rest.by_ref() {
            if let Some(&time) = stamps.get(taken) {
                out.set_time(time);
            }
            taken += 1;
            if let Err(error) = self.0.on_item(item, &mut out) {
                outcome = Err(error);
                break;
            }
            let interrupted = out.control.complete | out.control.paused;
            if interrupted || out.is_full() || !self.0.is_ready() {
                break;
            }
        }
        out.control.taken_time = Some(out.time());
        let mut left = Vec::from_iter(rest);
        items.append(&mut left);
        times.drain(..taken.min(times.len()));
        outcome
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        match end {
            Ok(()) => self.0.on_complete(&mut cx.typed()),
            Err(error) => self.0.on_error(error, &mut cx.typed()),
        }
    }

    fn on_time(&mut self, progress: Progress, cx: &mut Context<'_>) -> Result<()> {
        self.0.on_time(progress.time, &mut cx.typed())
    }

    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.0.earliest_held())
    }

    fn deadline(&self) -> Option<Moment> {
        self.0.deadline()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.0.on_deadline(&mut cx.typed())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.0.poll(&mut cx.typed())
    }

    fn held(&self) -> usize {
        self.0.held()
    }

    fn is_busy(&self) -> bool {
        self.0.is_busy()
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.0.on_stop(&mut cx.typed())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.0.state(state)
    }
}
