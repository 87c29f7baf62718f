//! Effects that leave a stream as it is: `inspect`, `inspect_error` and `inspect_complete`.

use std::sync::Arc;

use super::try_map::stateless;
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Error, Result, Stream};

impl<T: Data> Stream<T> {
    /// Calls `f` once for each item, and emits the item. No pass moves, repeats or drops the call,
    /// and with no constraint it runs on the coordinator.
    /// ```text
    /// in:  --a--b--|
    /// out: --a--b--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `f` becomes an error, behind the items before it.
    /// - **Backpressure:** runs about a batch ahead, so it sees items that a later `take` leaves out.
    /// ```
    /// # use rhea_core::testing::collect;
    /// let (seen, log) = std::sync::mpsc::channel();
    /// collect([1, 2], |s| s.inspect(move |n| seen.send(*n).unwrap()));
    /// assert_eq!(Vec::from_iter(log), [1, 2]);
    /// ```
    #[doc(alias("doOnNext", "tap"))]
    #[track_caller]
    pub fn inspect(&self, f: impl Fn(&T) + Send + Sync + 'static) -> Self {
        let node = stateless("inspect", move |item, out| {
            f(&item);
            out.push(item);
            Ok(())
        });
        self.then(node.with(|traits| traits.effect = true))
    }

    /// [`inspect`](Self::inspect) for the error, which it then passes on.
    /// ```text
    /// in:  --a--#
    /// out: --a--#    (`f` is called at the `#`)
    /// ```
    /// - **Completion, errors, backpressure:** as `inspect`.
    /// ```
    /// # use rhea_core::{Stream, testing::failure};
    /// let (seen, log) = std::sync::mpsc::channel();
    /// let error = failure(&Stream::<u8>::error("lost").inspect_error(move |e| seen.send(e.clone()).unwrap()));
    /// assert_eq!(Vec::from_iter(log), [error]);
    /// ```
    #[doc(alias = "doOnError")]
    #[track_caller]
    pub fn inspect_error(&self, f: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.then(on_end("inspect_error", Arc::new(move |end| end.as_ref().err().map_or((), &f))))
    }

    /// [`inspect`](Self::inspect) for completion. An error, a cancellation or a stop is none.
    /// ```text
    /// in:  --a--|
    /// out: --a--|    (`f` is called at the `|`)
    /// ```
    /// - **Completion, errors, backpressure:** as `inspect`.
    /// ```
    /// # use rhea_core::testing::collect;
    /// let (seen, log) = std::sync::mpsc::channel();
    /// collect([1, 2], |s| s.inspect_complete(move || seen.send("done").unwrap()));
    /// assert_eq!(Vec::from_iter(log), ["done"]);
    /// ```
    #[doc(alias = "doOnComplete")]
    #[track_caller]
    pub fn inspect_complete(&self, f: impl Fn() + Send + Sync + 'static) -> Self {
        self.then(on_end(
            "inspect_complete",
            Arc::new(move |end| end.as_ref().map_or((), |()| f())),
        ))
    }
}

type Watch = Arc<dyn Fn(&Result<()>) + Send + Sync>;

#[track_caller]
fn on_end(op: &'static str, watch: Watch) -> Node {
    Node::new(op, move || OnEnd(watch.clone())).with(|traits| traits.effect = true)
}

struct OnEnd(Watch);

impl RawOperator for OnEnd {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, _: &mut Context<'_>) -> Result<()> {
        (self.0)(&end);
        end
    }
}
