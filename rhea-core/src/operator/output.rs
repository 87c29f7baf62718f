//! The typed main output of an operator.

use std::mem::take;
use std::ops::{Deref, DerefMut};

use super::Context;
use crate::batch::push_reserved;
use crate::{Data, Timestamp};

/// Where an operator emits its items. It dereferences to the call's [`Context`].
pub struct Output<'a, T: Data> {
    /// Borrowed by value from the context's first output, so that a push needs no downcast.
    items: Vec<T>,
    times: Vec<Timestamp>,
    timed: bool,
    cx: Context<'a>,
}

crate::brief_debug!([T: Data] Output<'_, T> { cx });

impl<'a, T: Data> Output<'a, T> {
    #[inline]
    pub(super) fn new(cx: Context<'a>) -> Self {
        let (items, times) = cx.outputs[0].parts();
        Self { items: take(items), times: take(times), timed: cx.is_timed(), cx }
    }

    /// Emits an item, with the [current time](Context::time).
    #[inline]
    pub fn push(&mut self, item: T) {
        self.push_at(item, self.cx.time);
    }

    /// Emits an item with a time of its own, which the operator's progress must not have passed.
    #[inline]
    pub fn push_at(&mut self, item: T, time: Timestamp) {
        push(&mut self.items, item);
        if self.timed {
            push(&mut self.times, time);
        }
    }

    /// Emits these items, all with the current time.
    #[inline]
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
        if self.timed {
            self.times.resize(self.items.len(), self.cx.time);
        }
    }

    /// How many more items fit in this call's batch.
    #[inline]
    pub fn room(&self) -> usize {
        self.cx.batch_size.saturating_sub(self.items.len())
    }

    /// Whether the batch is full. An operator with much more to emit should then pause.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.room() == 0
    }

    #[inline]
    pub(crate) fn set_time(&mut self, time: Timestamp) {
        self.cx.time = time;
    }
}

/// `Vec::push`, but growing by value. No call then has the address of the [`Output`] or of the item,
/// and the compiler keeps both in registers through an operator's loop.
#[inline]
fn push<T>(items: &mut Vec<T>, item: T) {
    #[cold]
    #[inline(never)]
    fn grown<T>(mut items: Vec<T>) -> Vec<T> {
        items.reserve(1);
        items
    }
    if items.len() == items.capacity() {
        // What is replaced is the empty `Vec` that `take` left, so there is nothing to drop.
        let more = grown(take(items));
        std::mem::forget(std::mem::replace(items, more));
    }
    push_reserved(items, item);
}

/// Also runs after a panic, so that the items ahead of it are delivered.
impl<T: Data> Drop for Output<'_, T> {
    fn drop(&mut self) {
        let (items, times) = self.cx.outputs[0].parts();
        (*items, *times) = (take(&mut self.items), take(&mut self.times));
    }
}

impl<'a, T: Data> Deref for Output<'a, T> {
    type Target = Context<'a>;
    #[inline]
    fn deref(&self) -> &Context<'a> {
        &self.cx
    }
}

impl<T: Data> DerefMut for Output<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cx
    }
}
