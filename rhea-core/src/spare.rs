//! Large buffers that a process uses again.
//!
//! An allocator hands such memory back to the system, and to fault it in anew costs about ten
//! times as much as to fill it.

use std::collections::VecDeque;
use std::sync::Mutex;

use bytes::Bytes;

use crate::sync::lock;

/// A smaller buffer is left to the allocator.
const LARGE: usize = 32 << 10;
/// Past this many bytes, the oldest spare buffers are freed. It is twice a link's usual backlog.
const MOST_KEPT: usize = 16 << 20;

static SPARES: Mutex<Spares> = Mutex::new(Spares::NONE);

/// An empty buffer with room for `len` bytes.
pub(crate) fn buffer(len: usize) -> Vec<u8> {
    if len < LARGE {
        return Vec::with_capacity(len);
    }
    let spare = lock(&SPARES).take(len);
    // The margin lets it serve a next item that is a little larger.
    spare.unwrap_or_else(|| Vec::with_capacity(len.saturating_add(len / 8)))
}

/// The bytes of `buffer`, which becomes spare once they are dropped.
pub(crate) fn share(buffer: Vec<u8>) -> Bytes {
    match buffer.capacity() {
        LARGE..=MOST_KEPT => Bytes::from_owner(Lent(buffer)),
        _ => buffer.into(),
    }
}

struct Lent(Vec<u8>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        lock(&SPARES).keep(std::mem::take(&mut self.0));
    }
}

struct Spares {
    buffers: VecDeque<Vec<u8>>,
    bytes: usize,
}

impl Spares {
    const NONE: Self = Self { buffers: VecDeque::new(), bytes: 0 };

    /// The newest that fits, since it may still be in a cache, unless half of it would be wasted.
    fn take(&mut self, len: usize) -> Option<Vec<u8>> {
        let fits = |buffer: &Vec<u8>| (buffer.capacity() / 2..=buffer.capacity()).contains(&len);
        let buffer = self.buffers.remove(self.buffers.iter().rposition(fits)?)?;
        self.bytes -= buffer.capacity();
        Some(buffer)
    }

    fn keep(&mut self, mut buffer: Vec<u8>) {
        buffer.clear();
        self.bytes += buffer.capacity();
        self.buffers.push_back(buffer);
        while let Some(oldest) = self.buffers.pop_front_if(|_| self.bytes > MOST_KEPT) {
            self.bytes -= oldest.capacity();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_comes_back_empty_for_a_length_that_suits_it() {
        let (mut spares, used) = (Spares::NONE, vec![7; 1000]);
        let address = used.as_ptr();
        spares.keep(used);
        assert_eq!((spares.take(1001), spares.take(499)), (None, None));
        assert_eq!(spares.take(600).map(|it| (it.as_ptr(), it.len())), Some((address, 0)));
        assert_eq!(spares.take(600), None);
    }

    #[test]
    fn no_more_than_the_limit_is_kept() {
        let mut spares = Spares::NONE;
        (0..9).for_each(|_| spares.keep(Vec::with_capacity(MOST_KEPT / 4)));
        assert_eq!(std::iter::from_fn(|| spares.take(MOST_KEPT / 4)).count(), 4);
    }
}
