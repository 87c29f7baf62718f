//! One input after another: `concat` and `on_error_resume`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the items of this stream, then those of `next`, which starts when it is reached. If
    /// `next` is live or shared it cannot wait, and its items queue.
    /// ```text
    /// self: --a--b--|
    /// next: ---x------y--|    (live)
    /// out:  --a--b--x-y--|
    /// ```
    /// - **Completion:** completes when `next` has.
    /// - **Errors:** an error of `next` waits its turn. Fails if its queue passes `max_queue`.
    /// - **Backpressure:** holds only that queue.
    /// ```
    /// # use rhea_core::{Stream, testing::collect};
    /// assert_eq!(collect([1, 2], |s| s.concat(s.map(|n| n * 10))), [1, 2, 10, 20]);
    /// ```
    #[doc(alias("chain", "concatWith"))]
    #[track_caller]
    pub fn concat(&self, next: impl Into<Self>) -> Self {
        Self::concat_all([self.clone(), next.into()])
    }

    /// [`concat`](Self::concat) for any number of streams. With none, it completes at once.
    #[track_caller]
    pub fn concat_all(streams: impl IntoIterator<Item: Into<Self>>) -> Self {
        let inputs: Vec<_> = streams.into_iter().map(|it| it.into().port().clone()).collect();
        if inputs.is_empty() {
            return Self::empty();
        }
        Self::from_node(in_turn("concat", MovesOn::Completion), inputs)
    }

    /// Emits the items of this stream and, if it fails, goes on with those of `fallback`, which
    /// starts then. If `fallback` is live or shared it cannot wait, and its items queue.
    /// ```text
    /// self:     --a--b--#
    /// fallback:         --x--|
    /// out:      --a--b----x--|
    /// ```
    /// - **Completion:** completes with whichever it is reading. `fallback` follows only an error.
    /// - **Errors:** passes on that of `fallback`. Fails if its queue passes `max_queue`.
    /// - **Backpressure:** holds only that queue. An unused `fallback` holds no window back.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let failing = Stream::just(1).concat(Stream::error("lost"));
    /// assert_eq!(items(&failing.on_error_resume(Stream::just(9))), [1, 9]);
    /// ```
    #[doc(alias("onErrorResume", "catchError"))]
    #[track_caller]
    pub fn on_error_resume(&self, fallback: impl Into<Self>) -> Self {
        let inputs = vec![self.port().clone(), fallback.into().port().clone()];
        Self::from_node(in_turn("on_error_resume", MovesOn::Error), inputs)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum MovesOn {
    Completion,
    Error,
}

#[track_caller]
fn in_turn(op: &'static str, moves_on: MovesOn) -> Node {
    Node::new(op, move || InTurn { moves_on, current: 0 }).with(|traits| traits.lazy_from = Some(1))
}

struct InTurn {
    moves_on: MovesOn,
    current: usize,
}

impl RawOperator for InTurn {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        (0..self.current).for_each(|done| cx.cancel_input(done));
        cx.open_input(self.current);
        Ok(())
    }

    fn wants(&self, input: usize) -> bool {
        input == self.current
    }

    fn holds_time(&self, input: usize) -> bool {
        self.moves_on == MovesOn::Completion || input == self.current
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        if input + 1 == cx.input_count() || end.is_err() != (self.moves_on == MovesOn::Error) {
            cx.complete();
            return end;
        }
        self.current += 1;
        cx.open_input(self.current);
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("current", &mut self.current)
    }
}
