//! `merge`.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the items of both streams as they come. Its time is the lesser of theirs.
    /// ```text
    /// self:  --a-----b--|
    /// other: ----x--------y--|
    /// out:   --a-x---b----y--|
    /// ```
    /// - **Completion:** completes when both inputs have.
    /// - **Errors:** the first error of either input ends it.
    /// - **Backpressure:** holds nothing; inputs that are both ready take turns.
    /// ```
    /// # use rhea_core::{Stream, testing::collect};
    /// let mut all = collect([1, 2], |s| s.merge(Stream::from_iter([3])));
    /// all.sort();
    /// assert_eq!(all, [1, 2, 3]);
    /// ```
    #[track_caller]
    pub fn merge(&self, other: impl Into<Self>) -> Self {
        Self::merge_all([self.clone(), other.into()])
    }

    /// [`merge`](Self::merge) for any number of streams. With none, it completes at once.
    #[track_caller]
    pub fn merge_all(streams: impl IntoIterator<Item: Into<Self>>) -> Self {
        let inputs: Vec<_> = streams.into_iter().map(|it| it.into().port().clone()).collect();
        if inputs.is_empty() {
            return Self::empty();
        }
        Self::from_node(Node::new("merge", || Forward), inputs)
    }
}

/// Passes on whatever comes, from any input and of any type.
pub(crate) struct Forward;

impl RawOperator for Forward {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }
}
