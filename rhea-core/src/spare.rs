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

/// Frees the buffers that nothing has used since the last call, so that a burst is not paid for
/// ever after.
pub(crate) fn free_idle() {
    lock(&SPARES).free_idle();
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
    /// How many of the oldest were there at the last call of `free_idle`.
    idle: usize,
}

impl Spares {
    const NONE: Self = Self { buffers: VecDeque::new(), bytes: 0, idle: 0 };

    /// The newest that fits, since it may still be in a cache, unless half of it would be wasted.
    fn take(&mut self, len: usize) -> Option<Vec<u8>> {
        let fits = |buffer: &Vec<u8>| (buffer.capacity() / 2..=buffer.capacity()).contains(&len);
        self.remove(self.buffers.iter().rposition(fits)?)
    }

    fn remove(&mut self, at: usize) -> Option<Vec<u8>> {
        let buffer = self.buffers.remove(at)?;
        self.bytes -= buffer.capacity();
        self.idle -= usize::from(at < self.idle);
        Some(buffer)
    }

    fn keep(&mut self, mut buffer: Vec<u8>) {
        buffer.clear();
        self.bytes += buffer.capacity();
        self.buffers.push_back(buffer);
        while self.bytes > MOST_KEPT {
            self.remove(0);
        }
    }

    fn free_idle(&mut self) {
        while self.idle > 0 {
            self.remove(0);
        }
        self.idle = self.buffers.len();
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
    fn only_what_lies_unused_from_one_sweep_to_the_next_is_freed() {
        let mut spares = Spares::NONE;
        [100, 1000, 10_000].into_iter().for_each(|len| spares.keep(Vec::with_capacity(len)));
        spares.free_idle();
        assert_eq!(spares.bytes, 11_100);
        let used = spares.take(1000).unwrap();
        spares.keep(used);
        spares.free_idle();
        assert_eq!(spares.bytes, 1000);
        spares.free_idle();
        assert_eq!((spares.bytes, spares.buffers.len()), (0, 0));
    }

    #[test]
    fn no_more_than_the_limit_is_kept() {
        let mut spares = Spares::NONE;
        (0..9).for_each(|_| spares.keep(Vec::with_capacity(MOST_KEPT / 4)));
        assert_eq!(std::iter::from_fn(|| spares.take(MOST_KEPT / 4)).count(), 4);
    }
}
