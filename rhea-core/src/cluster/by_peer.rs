//! The ends of links, kept so that those with one peer are found among thousands.

use std::ops::{Deref, DerefMut, Range};

pub(super) trait Facing {
    /// The peer at the other end.
    fn peer(&self) -> usize;
}

/// In order of their peers.
pub(super) struct ByPeer<T>(Vec<T>);

impl<T: Facing> ByPeer<T> {
    pub fn insert(&mut self, end: T) {
        self.0.insert(self.span(end.peer()).end, end);
    }

    pub fn with(&self, peer: usize) -> &[T] {
        &self.0[self.span(peer)]
    }

    pub fn with_mut(&mut self, peer: usize) -> &mut [T] {
        let span = self.span(peer);
        &mut self.0[span]
    }

    /// Takes out the ends with `peer` that pass `test`.
    pub fn remove(&mut self, peer: usize, test: impl Fn(&T) -> bool) -> Vec<T> {
        let span = self.span(peer);
        self.0.extract_if(span, |end| test(end)).collect()
    }

    fn span(&self, peer: usize) -> Range<usize> {
        let start = self.0.partition_point(|end| end.peer() < peer);
        start..start + self.0[start..].iter().take_while(|end| end.peer() == peer).count()
    }
}

impl<T: Facing> FromIterator<T> for ByPeer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(ends: I) -> Self {
        let mut ends = Vec::from_iter(ends);
        ends.sort_by_key(T::peer);
        Self(ends)
    }
}

impl<T> Deref for ByPeer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for ByPeer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
