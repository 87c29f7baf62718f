//! `flat_map`.

use std::sync::Arc;

use crate::operator::{Operator, Output};
use crate::state::State;
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Emits the items of the collection or iterator `f(item)`, each with the time of `item`. For an
    /// inner stream, see [`merge_map`](Self::merge_map). `f` must be pure.
    /// ```text
    /// in:  --1--2------|
    /// out: --1--(2,2)--|    (f: n times n)
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `f` or the iterator becomes an error, behind the items before it.
    /// - **Backpressure:** reads the iterator only as fast as it is asked, so that may be endless.
    /// ```
    /// # use rhea_core::testing::collect;
    /// assert_eq!(collect([1, 2], |s| s.flat_map(|n| vec![n; n])), [1, 2, 2]);
    /// ```
    #[doc(alias = "flatMapIterable")]
    #[track_caller]
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Send + Sync + 'static) -> Stream<I::Item>
    where
        I: IntoIterator<Item: Data, IntoIter: Send + 'static>,
    {
        let f = Arc::new(move |item| f(item).into_iter());
        self.then(Self::node_of("flat_map", move || FlatMap {
            f: f.clone(),
            rest: None,
            place: None,
        }))
    }
}

struct FlatMap<T, F, I> {
    f: Arc<F>,
    rest: Option<(I, Timestamp)>,
    /// Where it is durable: the item in hand, its time, and how many items it has given so far.
    /// An iterator cannot be saved, but `f` is pure and makes it again.
    place: Option<(T, Timestamp, usize)>,
}

impl<T, F, I: Iterator<Item: Data>> FlatMap<T, F, I> {
    #[inline]
    fn emit(&mut self, mut items: I, time: Timestamp, out: &mut Output<'_, I::Item>) {
        let room = out.room();
        while !out.is_full() {
            let Some(item) = items.next() else {
                self.place = None;
                return;
            };
            out.push_at(item, time);
        }
        if items.size_hint().1 != Some(0) {
            self.rest = Some((items, time));
            self.place.iter_mut().for_each(|(.., given)| *given += room);
            out.pause();
        } else {
            self.place = None;
        }
    }
}

impl<T: Data, F, I> Operator<T> for FlatMap<T, F, I>
where
    F: Fn(T) -> I + Send + Sync + 'static,
    I: Iterator<Item: Data> + Send + 'static,
{
    type Out = I::Item;

    fn on_start(&mut self, out: &mut Output<'_, I::Item>) -> Result<()> {
        if let Some((item, time, given)) = &self.place {
            let mut items = (self.f)(item.clone());
            given.checked_sub(1).map(|last| items.nth(last));
            self.rest = Some((items, *time));
            out.pause();
        }
        Ok(())
    }

    fn on_item(&mut self, item: T, out: &mut Output<'_, I::Item>) -> Result<()> {
        if out.is_durable() {
            self.place = Some((item.clone(), out.time(), 0));
        }
        self.emit((self.f)(item), out.time(), out);
        Ok(())
    }

    fn poll(&mut self, out: &mut Output<'_, I::Item>) -> Result<()> {
        if let Some((items, time)) = self.rest.take() {
            self.emit(items, time, out);
        }
        Ok(())
    }

    fn held(&self) -> usize {
        usize::from(self.rest.is_some())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if self.rest.is_some() && self.place.is_none() {
            return state.unsavable("an unfinished iterator");
        }
        state.value("place", &mut self.place)
    }
}
