//! Operators that turn an end into an item, or back: `materialize`, `dematerialize` and
//! `on_error_return`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::try_map::stateless;
use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, Operator, Output, RawOperator};
use crate::stream::copies_of;
use crate::{Data, Error, Result, Stream};

/// Something that a stream did, as an item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[doc(alias = "Notification")]
pub enum Notice<T> {
    /// It emitted this.
    Item(T),
    /// It completed.
    Complete,
    /// It failed.
    Error(Error),
}

impl<T: Data> Stream<T> {
    /// Emits a [`Notice`] of each item and of the end.
    /// ```text
    /// in:  --a--------#
    /// out: --Item(a)--(Error|)
    /// ```
    /// - **Completion:** completes after the notice of the end. A stop is not an end.
    /// - **Errors:** raises none.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Notice, testing::collect};
    /// assert_eq!(collect([1], |s| s.materialize()), [Notice::Item(1), Notice::Complete]);
    /// ```
    #[track_caller]
    pub fn materialize(&self) -> Stream<Notice<T>> {
        self.then(Self::node_of("materialize", || Materialize))
    }

    /// Emits the items of this stream and, if it fails, `item`.
    /// ```text
    /// in:  --a--b--#
    /// out: --a--b--(x|)
    /// ```
    /// - **Completion:** completes with its input, or with `item`.
    /// - **Errors:** raises none.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::error("lost").on_error_return(0)), [0]);
    /// ```
    #[doc(alias = "onErrorReturn")]
    #[track_caller]
    pub fn on_error_return(&self, item: T) -> Self {
        let item = copies_of(item);
        self.on_error_return_with(move |_| item())
    }

    /// [`on_error_return`](Self::on_error_return) for an item made from the error.
    #[track_caller]
    pub fn on_error_return_with(&self, f: impl Fn(Error) -> T + Send + Sync + 'static) -> Self {
        let replace = Replace(Arc::new(move |error, cx| cx.typed().push(f(error))));
        self.then(Node::new("on_error_return", move || replace.clone()))
    }
}

impl<T: Data> Stream<Notice<T>> {
    /// Does what each [`Notice`] says: the reverse of [`materialize`](Stream::materialize).
    /// ```text
    /// in:  --Item(a)--Complete--
    /// out: --a--------|
    /// ```
    /// - **Completion:** completes at a notice of completion, or with its input.
    /// - **Errors:** fails at a notice of an error, or with its input.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Notice, testing::collect};
    /// let notices = [Notice::Item(1), Notice::Complete, Notice::Item(2)];
    /// assert_eq!(collect(notices, |s| s.dematerialize()), [1]);
    /// ```
    #[track_caller]
    pub fn dematerialize(&self) -> Stream<T> {
        self.then(stateless("dematerialize", |notice: Notice<T>, out| {
            match notice {
                Notice::Item(item) => out.push(item),
                Notice::Complete => out.complete(),
                Notice::Error(error) => return Err(error),
            }
            Ok(())
        }))
    }
}

struct Materialize;

impl<T: Data> Operator<T> for Materialize {
    type Out = Notice<T>;

    fn on_item(&mut self, item: T, out: &mut Output<'_, Notice<T>>) -> Result<()> {
        out.push(Notice::Item(item));
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Output<'_, Notice<T>>) -> Result<()> {
        out.push(Notice::Complete);
        Ok(())
    }

    fn on_error(&mut self, error: Error, out: &mut Output<'_, Notice<T>>) -> Result<()> {
        out.push(Notice::Error(error));
        Ok(())
    }
}

type EmitInstead = dyn Fn(Error, &mut Context<'_>) + Send + Sync;

#[derive(Clone)]
struct Replace(Arc<EmitInstead>);

impl RawOperator for Replace {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        end.unwrap_or_else(|error| (self.0)(error, cx));
        Ok(())
    }
}
