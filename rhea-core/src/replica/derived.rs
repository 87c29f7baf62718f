//! Variables that are functions of others. Every closure here must be pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::View;
use crate::{Data, Key};

impl<V: Data> View<V> {
    /// Follows `function` of the whole value.
    pub fn derive<U: Data>(&self, function: impl Fn(V) -> U + Send + Sync + 'static) -> View<U> {
        let read = self.read.clone();
        View { uses: self.uses.clone(), read: Arc::new(move |all| read(all).map(&function)) }
    }

    /// Follows both values.
    pub fn zip<U: Data>(&self, other: &View<U>) -> View<(V, U)> {
        let (left, right) = (self.read.clone(), other.read.clone());
        let uses = self.uses.iter().chain(&other.uses).cloned().collect();
        View { uses, read: Arc::new(move |all| Ok((left(all)?, right(all)?))) }
    }
}

impl<V: Data + IntoIterator> View<V> {
    /// Keeps the elements for which `keep` holds.
    pub fn filter(&self, keep: impl Fn(&V::Item) -> bool + Send + Sync + 'static) -> Self
    where
        V: FromIterator<V::Item>,
    {
        self.derive(move |all| all.into_iter().filter(&keep).collect())
    }

    /// Folds the elements in their order, starting from `initial`.
    pub fn fold<A: Data>(
        &self,
        initial: A,
        step: impl Fn(A, V::Item) -> A + Send + Sync + 'static,
    ) -> View<A> {
        let initial = crate::stream::copies_of(initial);
        self.derive(move |all| all.into_iter().fold(initial(), &step))
    }
}

impl<T: Data> View<Vec<T>> {
    /// Holds `function` of each entry.
    pub fn map<U: Data>(&self, function: impl Fn(T) -> U + Send + Sync + 'static) -> View<Vec<U>> {
        self.derive(move |all| all.into_iter().map(&function).collect())
    }
}

impl<T: Key> View<BTreeSet<T>> {
    /// Holds `function` of each element.
    pub fn map<U: Key>(
        &self,
        function: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> View<BTreeSet<U>> {
        self.derive(move |all| all.into_iter().map(&function).collect())
    }

    /// Holds the elements of either set.
    pub fn union(&self, other: &Self) -> Self {
        self.zip(other).derive(|(left, right)| &left | &right)
    }

    /// Holds the elements of both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        self.zip(other).derive(|(left, right)| &left & &right)
    }

    /// Holds every pair of an element of this set and one of `other`.
    pub fn product<U: Key>(&self, other: &View<BTreeSet<U>>) -> View<BTreeSet<(T, U)>> {
        self.zip(other).derive(|(left, right)| {
            left.iter().flat_map(|a| right.iter().map(|b| (a.clone(), b.clone()))).collect()
        })
    }
}
