//! Streams of an iterator's items.

use std::sync::Arc;

use crate::batch::Batch;
use crate::graph::{Factory, Node};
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
        Self::from_node(replayable_node("from_iter", copies_of(items)), Vec::new())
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
    Replayable::of(make).node(op)
}

/// The same where each call of `make` gives the same items.
#[track_caller]
pub(super) fn replayable_node<I>(
    op: &'static str,
    make: impl Fn() -> I + Send + Sync + 'static,
) -> Node
where
    I: IntoIterator<Item: Data, IntoIter: Send + 'static>,
{
    let replayable = Replayable::of(make);
    replayable.node(op).with_facet(replayable)
}

/// The facet of a source that can play the same items again.
pub struct Replayable(Box<dyn Fn(usize) -> Factory + Send + Sync>);

impl Replayable {
    fn of<I>(make: impl Fn() -> I + Send + Sync + 'static) -> Self
    where
        I: IntoIterator<Item: Data, IntoIter: Send + 'static>,
    {
        let make = Arc::new(move || make().into_iter());
        Self(Box::new(move |rounds| {
            let make = make.clone();
            Arc::new(move || {
                Box::new(FromIter { make: make.clone(), items: None, emitted: 0, rounds })
            })
        }))
    }

    /// Makes an operator that plays the items `rounds` times in all.
    pub fn times(&self, rounds: usize) -> Factory {
        self.0(rounds)
    }

    #[track_caller]
    fn node(&self, op: &'static str) -> Node {
        Node::from_factory(op, self.times(1)).with(|traits| traits.effect = true)
    }
}

struct FromIter<I> {
    make: Arc<dyn Fn() -> I + Send + Sync>,
    items: Option<I>,
    /// In this round.
    emitted: usize,
    /// Those that are not finished.
    rounds: usize,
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
        while self.rounds > 0 && output.len() < wanted {
            let before = output.len();
            let items = self.items.take().unwrap_or_else(|| (self.make)());
            self.items = Some(move_some(items, wanted - before, output));
            self.emitted += output.len() - before;
            if output.len() < wanted {
                self.rounds = if self.emitted == 0 { 0 } else { self.rounds - 1 };
                (self.items, self.emitted) = (None, 0);
            }
        }
        if output.len() < wanted {
            cx.complete();
        } else {
            cx.pause();
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("rounds", &mut self.rounds)?;
        state.value("emitted", &mut self.emitted)
    }
}

/// Moves up to `count` items to `output`, and returns the rest.
///
/// A loop that owns the iterator keeps it in registers, and a known length spares a check for each push.
#[inline]
fn move_some<I: Iterator>(items: I, count: usize, output: &mut Vec<I::Item>) -> I {
    let (promised, mut rest) = (items.size_hint().0.min(count), None);
    let mut lent = Lent { items: Some(items), owner: &mut rest };
    output.extend((0..promised).map(move |_| lent.next()));
    let mut items = rest.expect("what was lent has come back");
    output.extend(items.by_ref().take(count - promised));
    items
}

/// An iterator that goes back to its owner when this is dropped.
struct Lent<'a, I> {
    items: Option<I>,
    owner: &'a mut Option<I>,
}

impl<I: Iterator> Lent<'_, I> {
    #[inline]
    fn next(&mut self) -> I::Item {
        self.items.as_mut().and_then(I::next).expect("an iterator keeps its `size_hint`")
    }
}

impl<I> Drop for Lent<'_, I> {
    #[inline]
    fn drop(&mut self) {
        *self.owner = self.items.take();
    }
}
