//! Streams of an iterator's items.

use crate::batch::Batch;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::stream::copies_of;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Emits the items of a collection or iterator, as fast as they are asked for.
    /// ```text
    /// out: (a,b,c|)
    /// ```
    /// - **Completion:** completes after the last item.
    /// - **Errors:** a panic in the iterator becomes an error, behind the items before it.
    /// - **Backpressure:** reads about a batch ahead of its consumers, so it may be endless.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::from_iter(1..4)), [1, 2, 3]);
    /// ```
    #[track_caller]
    #[expect(clippy::should_implement_trait, reason = "`FromIterator` cannot ask for `Clone`")]
    pub fn from_iter<I>(items: I) -> Self
    where
        I: IntoIterator<Item = T, IntoIter: Send> + Clone + Send + 'static,
    {
        Self::from_iter_fn(copies_of(items))
    }

    /// [`from_iter`](Self::from_iter) for an iterator that cannot be cloned. `make` is called when
    /// the stream starts, on the machine that runs it.
    #[track_caller]
    pub fn from_iter_fn<I>(make: impl Fn() -> I + Send + Sync + 'static) -> Self
    where
        I: IntoIterator<Item = T, IntoIter: Send + 'static>,
    {
        Self::from_node(iter_node("from_iter", make), Vec::new())
    }
}

/// A source node of the items of `make()`, under the operator name `op`.
#[track_caller]
pub(crate) fn iter_node<I>(op: &'static str, make: impl Fn() -> I + Send + Sync + 'static) -> Node
where
    I: IntoIterator<Item: Data, IntoIter: Send + 'static>,
{
    let make = std::sync::Arc::new(move || make().into_iter());
    let node = Node::new(op, move || FromIter { make: make.clone(), items: None, emitted: 0 });
    node.with(|traits| traits.effect = true)
}

struct FromIter<I> {
    make: std::sync::Arc<dyn Fn() -> I + Send + Sync>,
    items: Option<I>,
    emitted: usize,
}

impl<I: Iterator<Item: Data> + Send + 'static> RawOperator for FromIter<I> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let items = self.items.insert((self.make)());
        if let Some(last_emitted) = self.emitted.checked_sub(1) {
            items.nth(last_emitted);
        }
        cx.pause();
        Ok(())
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let wanted = cx.batch_size();
        let (output, _) = cx.output(0).parts();
        if let Some(items) = &mut self.items {
            output.extend(items.take(wanted));
        }
        self.emitted += output.len();
        if output.len() < wanted {
            cx.complete();
        } else {
            cx.pause();
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("emitted", &mut self.emitted)
    }
}
