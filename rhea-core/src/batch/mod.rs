//! Items travel between operators in batches, whose type is erased once for the whole batch.

mod column;
mod moving;
mod retain;
mod size;

use std::fmt;

use column::Column;
pub(crate) use moving::{push_reserved, taking};

use crate::codec::Codec;
use crate::schema::Schema;
use crate::{Data, Moment, Result, Timestamp};

/// Whether a whole batch of `T` can be made at once, with no look at how much memory it takes.
pub(crate) const fn is_small<T>() -> bool {
    !std::mem::needs_drop::<T>() && size_of::<T>() <= 1024
}

/// What the engine knows about the item type of an edge.
#[derive(Clone, Copy)]
pub struct ItemType {
    name: &'static str,
    size: usize,
    owns_heap: bool,
    pub(crate) is_small: bool,
    column: fn() -> Box<dyn Column>,
    count: fn(&Batch) -> usize,
    schema: fn() -> Schema,
}

impl ItemType {
    /// The description of `T`.
    pub fn of<T: Data>() -> Self {
        Self {
            name: std::any::type_name::<T>(),
            size: size_of::<T>(),
            owns_heap: std::mem::needs_drop::<T>(),
            is_small: is_small::<T>(),
            column: || Box::new(Vec::<T>::new()),
            count: Batch::len,
            schema: Schema::of::<T>,
        }
    }

    /// For a type whose values are not all a user's items: `count` tells the counters how many are.
    #[must_use]
    pub fn counted_by(self, count: fn(&Batch) -> usize) -> Self {
        Self { count, ..self }
    }

    /// The Rust name, for messages only: it differs between compilers.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The shape of its encoded values.
    pub fn schema(&self) -> Schema {
        (self.schema)()
    }

    /// The size of one item, without what it points to.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether an item may point to more memory.
    pub fn owns_heap(&self) -> bool {
        self.owns_heap
    }
}

impl fmt::Debug for ItemType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A `Vec` of items of one type, with their times beside them where something downstream reads them.
pub struct Batch {
    items: Box<dyn Column>,
    /// Empty, or one for each item.
    times: Vec<Timestamp>,
    item_type: ItemType,
    /// When it entered a `latest` edge, by this machine's clock.
    pub born: Option<Moment>,
}

const WRONG_TYPE: &str = "the typed API gives an operator only batches of its own item type";

impl Batch {
    /// An empty batch.
    pub fn new(item_type: ItemType) -> Self {
        Self { items: (item_type.column)(), times: Vec::new(), item_type, born: None }
    }

    /// A batch of these items, without times.
    pub fn of<T: Data>(items: Vec<T>) -> Self {
        Self {
            items: Box::new(items),
            times: Vec::new(),
            item_type: ItemType::of::<T>(),
            born: None,
        }
    }

    /// The type of its items.
    pub fn item_type(&self) -> ItemType {
        self.item_type
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many of its values are a user's items. See [`ItemType::counted_by`].
    pub fn count(&self) -> usize {
        (self.item_type.count)(self)
    }

    /// The items. Panics unless they are of type `T`.
    pub fn items<T: 'static>(&self) -> &[T] {
        let any: &dyn std::any::Any = &*self.items;
        any.downcast_ref::<Vec<T>>().expect(WRONG_TYPE)
    }

    /// The items and their times. Panics unless the items are of type `T`.
    pub fn parts<T: 'static>(&mut self) -> (&mut Vec<T>, &mut Vec<Timestamp>) {
        let any: &mut dyn std::any::Any = &mut *self.items;
        (any.downcast_mut().expect(WRONG_TYPE), &mut self.times)
    }

    /// The items' times, or nothing if no node downstream reads them.
    pub fn times(&self) -> &[Timestamp] {
        &self.times
    }

    /// The column of times.
    pub fn times_mut(&mut self) -> &mut Vec<Timestamp> {
        &mut self.times
    }

    /// Takes every item out with its time, which means nothing where times are not carried.
    pub(crate) fn drain_timed<T: 'static>(&mut self) -> impl Iterator<Item = (T, Timestamp)> {
        let (items, times) = self.parts();
        items.drain(..).zip(times.drain(..).chain(std::iter::repeat(Timestamp::MIN)))
    }

    /// Keeps the first `len` items.
    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
        self.times.truncate(len);
    }

    /// Removes every item, and keeps the allocation.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Removes the first `count` items, or all if there are fewer.
    pub fn skip(&mut self, count: usize) {
        self.items.skip(count);
        self.times.drain(..count.min(self.times.len()));
    }

    /// Keeps the items whose place in `mask` is true. Those past its end go.
    pub fn retain(&mut self, mask: &[bool]) {
        self.items.retain(mask);
        Column::retain(&mut self.times, mask);
    }

    /// Moves the items from `at` on into a new batch.
    pub fn split_off(&mut self, at: usize) -> Self {
        let times = self.times.split_off(at.min(self.times.len()));
        Self { items: self.items.split_off(at), times, ..*self }
    }

    /// Moves all of `other` to the end of this batch. An empty batch takes its buffers instead.
    pub fn append(&mut self, other: &mut Self) {
        if self.is_empty() {
            std::mem::swap(&mut self.items, &mut other.items);
            std::mem::swap(&mut self.times, &mut other.times);
            other.times.clear();
        } else {
            self.items.append(&mut *other.items);
            self.times.append(&mut other.times);
        }
    }

    /// Roughly how much memory the items take, judged from a few of them.
    pub fn bytes(&self) -> usize {
        let heap = if self.item_type.owns_heap { self.items.sample_size().bytes } else { 0 };
        self.len().saturating_mul(self.item_type.size.saturating_add(heap))
    }

    /// Whether its items hold a long `Vec<u8>`, which serde writes a byte at a time.
    pub fn has_slow_bytes(&self) -> bool {
        self.item_type.owns_heap && self.items.sample_size().slow_bytes
    }

    pub(crate) fn item(&self, at: usize) -> &dyn erased_serde::Serialize {
        self.items.item(at)
    }

    pub(crate) fn encode_items(&self, codec: &Codec, out: &mut Vec<u8>) -> Result<()> {
        self.items.encode(codec, out)
    }

    pub(crate) fn decode_items(&mut self, codec: &Codec, bytes: &[u8]) -> Result<()> {
        self.items.decode(codec, bytes)
    }
}

impl Clone for Batch {
    fn clone(&self) -> Self {
        Self { items: self.items.clone_box(), times: self.times.clone(), ..*self }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{} x {:?}]", self.len(), self.item_type)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_stay_with_their_items() {
        let mut batch = Batch::of(vec![0, 1, 2, 3, 4, 5]);
        batch.times_mut().extend((0..6).map(Timestamp::from_secs));
        batch.skip(1);
        batch.retain(&[true, false, true, true]);
        let mut tail = batch.split_off(1);
        tail.append(&mut batch);
        assert_eq!(tail.items::<i32>(), [3, 4, 1]);
        assert_eq!(tail.times(), [3, 4, 1].map(Timestamp::from_secs));
        assert!(batch.is_empty() && batch.times().is_empty());
    }

    #[test]
    fn size_counts_what_items_point_to() {
        let plain = Batch::of(vec![vec![0u8; 100_000]; 4]);
        assert!((400_000..401_000).contains(&plain.bytes()), "{}", plain.bytes());
        assert!(plain.has_slow_bytes());
        let shared = Batch::of(vec![bytes::Bytes::from(vec![0u8; 100_000]); 4]);
        assert!((400_000..401_000).contains(&shared.bytes()), "{}", shared.bytes());
        assert!(!shared.has_slow_bytes());
    }
}
