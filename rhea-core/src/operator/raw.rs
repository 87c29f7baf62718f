//! The full operator trait: numbered inputs and outputs, time, timers, errors and state.

use super::Context;
use crate::batch::Batch;
use crate::state::State;
use crate::{Moment, Progress, Result};

/// An operator as the executor sees it. Most implement the simpler [`Operator`](super::Operator).
///
/// The executor calls it only while its consumers have room, and sends on what it has put in its
/// outputs after each call. A returned error, or a panic, follows those items and ends the node.
/// It completes when all its inputs have ended, unless it calls [`Context::keep_open`] or
/// [`Context::complete`]. When nobody needs it any more it is simply dropped.
pub trait RawOperator: Send + 'static {
    /// Called once, when the node is first needed.
    fn start(&mut self, _cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether it will take the next message of `input`. What it does not take waits there, ends
    /// and errors too, and slows the producer.
    fn wants(&self, _input: usize) -> bool {
        true
    }

    /// Whether an item on `input` could make it emit, with nothing more from its other inputs. A
    /// cycle stays alive while one of its nodes awaits an input from outside.
    fn awaits(&self, input: usize) -> bool {
        self.wants(input)
    }

    /// Whether `input` can hold its time back. One whose times never come out, such as a signal,
    /// should not.
    fn holds_time(&self, _input: usize) -> bool {
        true
    }

    /// Takes items from the front of `batch`. Those it leaves are offered again, so it must take
    /// at least one, or pause, or stop wanting this input.
    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()>;

    /// `input` completed or failed. Returning `Ok` for a failure handles it.
    fn on_end(&mut self, _input: usize, end: Result<()>, _cx: &mut Context<'_>) -> Result<()> {
        end
    }

    /// The time of one input has advanced. This serves to decide which input it wants.
    fn on_input_time(&mut self, _input: usize, _progress: Progress) {}

    /// The time of its inputs together has advanced. Only called where times are carried.
    fn on_time(&mut self, _progress: Progress, _cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The progress of its outputs, given that of its inputs. An operator that will emit held
    /// items with their own times holds it back.
    fn progress(&self, input: Progress) -> Progress {
        input
    }

    /// When it wants [`on_deadline`](Self::on_deadline) to be called.
    fn deadline(&self) -> Option<Moment> {
        None
    }

    /// The deadline has come. Items that were already waiting have been offered first.
    fn on_deadline(&mut self, _cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Called after [`Context::pause`], [`Context::poll_soon`] or [`Context::wait`], which it must
    /// call again if it still needs to.
    fn poll(&mut self, _cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// For the head of a cycle: nothing is moving in the cycle. See `Context::watch_cycle`.
    /// Also called when a cycle around it would end while it refuses what its own has fed back.
    fn on_cycle_drained(&mut self, _cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// How many items it has taken whose result it has not emitted.
    fn held(&self) -> usize {
        0
    }

    /// Whether it will emit something without further input, which keeps a cycle alive.
    fn is_busy(&self) -> bool {
        self.deadline().is_some() && self.held() > 0
    }

    /// The flow is stopping, and no more input comes. To finish some work first, call
    /// [`Context::keep_open`] here, and [`Context::complete`] later.
    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.count_dropped(self.held());
        Ok(())
    }

    /// Lists its state, to be saved or restored.
    fn state(&mut self, _state: &mut State<'_>) -> Result<()> {
        Ok(())
    }
}
