//! Operators that match the items of several inputs by their times.
//!
//! They take the items of all inputs in time order, so that no result depends on which input was
//! faster.

mod join;
mod synchronize;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use join::Within;

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::{State, Timeline};
use crate::time::INSTANT;
use crate::{Data, Progress, Result, Timestamp, millis};

/// How many items an input may have waiting while it is ahead of another: fewer if they are large.
const READ_AHEAD: std::ops::RangeInclusive<usize> = 64..=4096;

/// What is done with the items once they are in order.
trait Matcher: Send + 'static {
    /// An item of any input.
    type Row: Data;

    /// Empties a batch of `input` into `rows`.
    fn read(&self, input: usize, batch: &mut Batch, rows: &mut Vec<(Self::Row, Timestamp)>);

    fn on_row(
        &mut self,
        row: Self::Row,
        time: Timestamp,
        input: usize,
        cx: &mut Context<'_>,
    ) -> Result<()>;

    /// Every row up to and including `time` has been seen. Returns false if it ran out of room.
    fn expire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> bool;

    fn held(&self) -> usize;

    fn state(&mut self, state: &mut State<'_>) -> Result<()>;
}

/// A node that matches items whose times lie about `span` apart.
#[track_caller]
fn node<M: Matcher>(
    op: &'static str,
    span: Duration,
    make: impl Fn() -> M + Send + Sync + 'static,
) -> Node {
    let aligned = move || Aligned {
        matcher: make(),
        timeline: Timeline::new(),
        inputs: Vec::new(),
        rows: Vec::new(),
        time: Timestamp::MIN,
    };
    // On arrival times a result waits for the next step, so it is short, yet cheap when idle.
    let step = millis(if span < millis(100) { 10 } else { 100 });
    Node::new(op, aligned).with(|traits| traits.reads_time = Some(step))
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Input {
    progress: Progress,
    ended: bool,
    waiting: usize,
    read_ahead: usize,
}

struct Aligned<M: Matcher> {
    matcher: M,
    timeline: Timeline<M::Row>,
    inputs: Vec<Input>,
    rows: Vec<(M::Row, Timestamp)>,
    time: Timestamp,
}

impl<M: Matcher> RawOperator for Aligned<M> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let fresh = Input { progress: Progress::START, ended: false, waiting: 0, read_ahead: 1 };
        self.inputs.resize(cx.input_count(), fresh);
        self.poll(cx)
    }

    /// An input that is far ahead waits, so that a sparse file is not read whole beside a dense one.
    fn wants(&self, input: usize) -> bool {
        let Some(own) = self.inputs.get(input) else { return true };
        let is_behind = |other: &Input| {
            !other.ended && !other.progress.idle && other.progress.time < own.progress.time
        };
        own.waiting < own.read_ahead || !self.inputs.iter().any(is_behind)
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let own = &mut self.inputs[input];
        let fitting = cx.limits().batch_bytes / (batch.bytes() / batch.len()).max(1);
        own.read_ahead = fitting.clamp(*READ_AHEAD.start(), *READ_AHEAD.end());
        self.matcher.read(input, batch, &mut self.rows);
        for (row, time) in self.rows.drain(..) {
            if time < self.time {
                cx.count_late(format_args!(
                    "an item stamped {time} came after time had reached {}",
                    self.time
                ));
            } else {
                self.timeline.push(row, time, input, cx.limits().max_held)?;
                own.waiting += 1;
            }
        }
        Ok(())
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        end?;
        self.inputs[input].ended = true;
        self.poll(cx)
    }

    fn on_input_time(&mut self, input: usize, progress: Progress) {
        self.inputs[input].progress = progress;
    }

    fn on_time(&mut self, progress: Progress, cx: &mut Context<'_>) -> Result<()> {
        self.time = self.time.max(progress.time);
        self.poll(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let until = match self.inputs.iter().all(|input| input.ended) {
            true => Timestamp::MAX,
            false if self.time == Timestamp::MIN => return Ok(()),
            // Another item may yet come with just the time reached, and belong ahead of one here.
            false => self.time - INSTANT,
        };
        while cx.output(0).len() < cx.batch_size() {
            let next = self.timeline.earliest().filter(|next| *next <= until);
            if !self.matcher.expire(next.map_or(until, |next| next - INSTANT), cx) {
                break;
            }
            let Some((row, time, input)) = self.timeline.pop_due(until) else { return Ok(()) };
            self.inputs[input].waiting -= 1;
            self.matcher.on_row(row, time, input, cx)?;
        }
        cx.pause();
        Ok(())
    }

    fn held(&self) -> usize {
        self.timeline.len() + self.matcher.held()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("time", &mut self.time)?;
        state.value("inputs", &mut self.inputs)?;
        self.timeline.state("waiting", state)?;
        self.matcher.state(state)
    }
}
