//! `retry`.

use std::time::Duration;

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Moment, Result, Stream};

/// Past this many retries, only each power of two is logged.
const LOGGED: usize = 5;

impl<T: Data> Stream<T> {
    /// After an error, logs it and starts its whole upstream afresh, up to `times` times. Items that
    /// were emitted before the error come again if the upstream repeats them.
    /// ```text
    /// in:  --a--#
    /// out: --a----a----a--#    (times = 2)
    /// ```
    /// - **Completion:** completes with a try that does.
    /// - **Errors:** passes on that of the last try. An upstream that is shared with another branch
    ///   is refused when the flow is planned.
    /// - **Backpressure:** holds nothing. It stays in one fragment with its upstream.
    /// ```
    /// # use rhea_core::testing::{assert_marbles, cold};
    /// assert_marbles(&cold::<char>("--a--#").retry(2), "--a----a----a--#");
    /// ```
    #[track_caller]
    pub fn retry(&self, times: usize) -> Self {
        self.then(retrying(times, Duration::ZERO, Duration::ZERO).params(times))
    }

    /// [`retry`](Self::retry) with a pause before each try, which doubles from `first` up to
    /// `longest`. After a try that lasted longer than that, it is `first` again.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, cold}};
    /// let tries = cold::<char>("(a#)").retry_with_backoff(4, millis(1), millis(5));
    /// assert_marbles(&tries, "aa-a---a----(a#)");
    /// ```
    #[doc(alias = "retryWhen")]
    #[track_caller]
    pub fn retry_with_backoff(&self, times: usize, first: Duration, longest: Duration) -> Self {
        let node = retrying(times, first, longest)
            .params(format_args!("{times}, {first:?} to {longest:?}"));
        let cause = "its first pause is zero, or longer than its longest";
        self.then(node.refuse_if(
            first.is_zero() || first > longest,
            cause,
            "give 0 < first <= longest",
        ))
    }
}

#[track_caller]
fn retrying(times: usize, first: Duration, longest: Duration) -> Node {
    let make =
        move || Retry { times, retried: 0, first, longest, pause: first, began: None, due: None };
    Node::new("retry", make).with(|traits| traits.restarts_input = true)
}

struct Retry {
    times: usize,
    retried: usize,
    first: Duration,
    longest: Duration,
    pause: Duration,
    /// When the current try began.
    began: Option<Moment>,
    /// When the next one does.
    due: Option<Moment>,
}

impl RawOperator for Retry {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.began.get_or_insert(cx.now());
        Ok(())
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        let error = match end {
            Err(error) if self.retried < self.times => error,
            end => return end.map(|()| cx.complete()),
        };
        if self.began.is_some_and(|began| cx.now().since(began) > self.longest) {
            self.pause = self.first;
        }
        self.retried += 1;
        if self.retried <= LOGGED || self.retried.is_power_of_two() {
            let Self { retried, pause, .. } = self;
            tracing::warn!("node `{}`: retry {retried} in {pause:?}, after {error}", cx.name());
        }
        self.due = Some(cx.now() + self.pause);
        self.pause = self.pause.saturating_mul(2).min(self.longest);
        cx.keep_open();
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.due
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        (self.began, self.due) = (Some(cx.now()), None);
        cx.restart_input();
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.due.is_some()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("pause", &mut self.pause)?;
        state.value("began", &mut self.began)?;
        state.value("due", &mut self.due)?;
        state.value("retried", &mut self.retried)
    }
}
