//! `sample`.

use std::time::Duration;

use super::interval::with_period;
use super::ticks::Ticks;
use crate::batch::Batch;
use crate::codec::Codec;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Moment, Progress, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// At each `period` from its start, emits the newest item since the tick before, if any.
    /// ```text
    /// in:  -a-b--------c---d-|
    /// out: -----b---------c--|    (period = 5)
    /// ```
    /// - **Completion:** completes with its input, and discards the item that it holds.
    /// - **Errors:** an error discards it too. A period of zero is refused.
    /// - **Backpressure:** holds one item.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, live}};
    /// let sampled = live::<char>("-a-b--------c---d-|").sample(millis(5));
    /// assert_marbles(&sampled, "   -----b---------c--|");
    /// ```
    #[doc(alias("sampleTime", "throttleLast"))]
    #[track_caller]
    pub fn sample(&self, period: Duration) -> Self {
        let make = move || SampleAny { ticks: Ticks::new(period), newest: None, restored: None };
        self.then(with_period(Node::new("sample", make).with_facet(Paced), period))
    }
}

/// The facet of a node that picks items by the clock alone, and whose operator works on any type.
#[derive(Clone, Copy, Debug)]
pub struct Paced;

/// Works on items of any type, so that a pass can move it ahead of a `map`.
struct SampleAny {
    ticks: Ticks,
    newest: Option<Batch>,
    /// The saved item, until the start shows its type.
    restored: Option<(bytes::Bytes, Vec<Timestamp>)>,
}

impl RawOperator for SampleAny {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if let Some((item, times)) = self.restored.take() {
            let newest = self.newest.insert(Batch::new(cx.output(0).item_type()));
            newest.decode_items(&Codec::MessagePack, &item)?;
            *newest.times_mut() = times;
        }
        self.ticks.start(cx.now());
        Ok(())
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        // Behind a slow consumer or a fast producer, a tick may be overdue.
        if self.ticks.due().is_some_and(|due| due < cx.now()) {
            self.on_deadline(cx)?;
        }
        self.newest = Some(batch.split_off(batch.len() - 1));
        batch.clear();
        self.ticks.arm(cx.now());
        Ok(())
    }

    fn progress(&self, input: Progress) -> Progress {
        input.held_at(self.newest.as_ref().and_then(|newest| newest.times().first().copied()))
    }

    fn deadline(&self) -> Option<Moment> {
        self.ticks.due()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.ticks.fire();
        if let Some(mut newest) = self.newest.take() {
            cx.output(0).append(&mut newest);
        }
        Ok(())
    }

    fn held(&self) -> usize {
        usize::from(self.newest.is_some())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.ticks.state(state)?;
        let Some(newest) = &self.newest else { return state.value("newest", &mut self.restored) };
        let mut item = Vec::new();
        newest.encode_items(&Codec::MessagePack, &mut item)?;
        state.value("newest", &mut Some((bytes::Bytes::from(item), newest.times().to_vec())))
    }
}
