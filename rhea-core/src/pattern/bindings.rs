//! What the steps of a pattern bind, as a tuple that grows with each.
//!
//! A partial match holds its events, not its bindings. These are read from the events when a guard
//! or `emit` needs them, so the engine and its saved state know nothing of their types.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::track::Mark;
use super::trailing::Trail;
use crate::{Data, Timestamp};

/// A value with the time of its event. It dereferences to the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct At<T> {
    /// What the step made of the event.
    pub value: T,
    /// When the event happened.
    pub time: Timestamp,
}

impl<T> Deref for At<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

/// The bindings of a match, or of one that timed out, with its interval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Match<B> {
    /// The time of its first event.
    pub start: Timestamp,
    /// Its own time: that of its last event, or the deadline that ended it.
    pub end: Timestamp,
    /// A tuple with a place for each step.
    pub bindings: B,
}

/// A match as far as it has come.
pub struct View<'a, E> {
    pub(super) events: &'a [At<E>],
    pub(super) marks: &'a [Mark],
    pub(super) trails: &'a [Trail<E>],
    /// An `At` of the pattern's output.
    pub(super) last: Option<&'a dyn Any>,
    /// Where it waits, or last waited.
    pub(super) stage: usize,
    pub(super) start: Timestamp,
    pub(super) now: Timestamp,
}

impl<E> View<'_, E> {
    /// The latest event that `step` has taken.
    #[inline]
    pub(super) fn event_of(&self, step: u32) -> Option<&At<E>> {
        let mark = self.marks.iter().rfind(|mark| mark.step == step)?;
        Some(&self.events[mark.event as usize])
    }

    /// The match as it was after each event that `step` took.
    pub(super) fn repeats_of(&self, step: u32) -> impl Iterator<Item = Self> {
        let places = (0..self.marks.len()).filter(move |&place| self.marks[place].step == step);
        places.map(|place| Self { marks: &self.marks[..=place], ..*self })
    }

    pub(super) fn spanning<B>(&self, bindings: B) -> Match<B> {
        Match { start: self.start, end: self.now, bindings }
    }
}

/// Reads one binding, unless its step has no event yet.
pub type Reader<E, T> = Arc<dyn Fn(&View<'_, E>) -> Option<T> + Send + Sync>;

/// Keeps other crates from implementing the traits of this module.
pub trait Sealed {}

/// One place of a pattern's tuple: an [`At`] for a step, a `Vec` for a repeated one, and an
/// `Option` for [`last`](super::Pattern::last) or [`trailing`](super::Pattern::trailing).
pub trait Binding: Data + Sealed {
    /// The same in a match that timed out: an `At` becomes optional, and the others stay.
    type Unfinished: Data;
    #[doc(hidden)]
    fn unfinished(read: Option<Self>) -> Self::Unfinished;
}

impl<T> Sealed for At<T> {}
impl<T> Sealed for Vec<T> {}
impl<T> Sealed for Option<T> {}

impl<T: Data> Binding for At<T> {
    type Unfinished = Option<Self>;
    fn unfinished(read: Option<Self>) -> Option<Self> {
        read
    }
}

impl<T: Data> Binding for Vec<T> {
    type Unfinished = Self;
    fn unfinished(read: Option<Self>) -> Self {
        read.unwrap_or_default()
    }
}

impl<T: Data> Binding for Option<T> {
    type Unfinished = Self;
    fn unfinished(read: Option<Self>) -> Self {
        read.flatten()
    }
}

/// A tuple of one to twelve [`Binding`]s.
pub trait Bindings: Sealed + Sized + 'static {
    /// The tuple of a match that timed out.
    type Unfinished: Data;
    #[doc(hidden)]
    type Readers<E: 'static>: Clone + Send + Sync + 'static;
    #[doc(hidden)]
    fn read<E>(readers: &Self::Readers<E>, view: &View<'_, E>) -> Option<Self>;
    #[doc(hidden)]
    fn read_unfinished<E>(readers: &Self::Readers<E>, view: &View<'_, E>) -> Self::Unfinished;
}

/// Bindings that have room for one more.
#[diagnostic::on_unimplemented(
    message = "a pattern has at most twelve bindings, each of them `Data`",
    note = "emit a part of it, and look for that output in a second pattern"
)]
pub trait Append<T>: Bindings {
    /// The longer tuple.
    type With: Bindings;
    #[doc(hidden)]
    fn append<E>(
        readers: Self::Readers<E>,
        reader: Reader<E, T>,
    ) -> <Self::With as Bindings>::Readers<E>;
}

/// Bindings whose last place is that of a step that takes one event.
#[diagnostic::on_unimplemented(
    message = "`or` and `times` must follow a step that takes one event",
    note = "put them right after `first` or `then`, ahead of `times`, `last` and `trailing`"
)]
pub trait EndsInStep: Bindings {
    /// What that step binds.
    type Value: Data;
    /// The tuple with a `Vec` in that place.
    type Repeated: Bindings;
    #[doc(hidden)]
    fn last_reader<E>(readers: &mut Self::Readers<E>) -> &mut Reader<E, At<Self::Value>>;
    #[doc(hidden)]
    fn repeat<E>(
        readers: Self::Readers<E>,
        reader: Reader<E, Vec<At<Self::Value>>>,
    ) -> <Self::Repeated as Bindings>::Readers<E>;
}

macro_rules! tuples {
    ($($before:ident $place:tt)*; $end:tt $($rest:ident $next:tt)*) => {
        impl<$($before,)* Z> Sealed for ($($before,)* Z,) {}

        impl<$($before: Binding,)* Z: Binding> Bindings for ($($before,)* Z,) {
            type Unfinished = ($($before::Unfinished,)* Z::Unfinished,);
            type Readers<E: 'static> = ($(Reader<E, $before>,)* Reader<E, Z>,);

            #[inline]
            fn read<E: 'static>(readers: &Self::Readers<E>, view: &View<'_, E>) -> Option<Self> {
                Some(($(readers.$place(view)?,)* readers.$end(view)?,))
            }

            fn read_unfinished<E: 'static>(
                readers: &Self::Readers<E>,
                view: &View<'_, E>,
            ) -> Self::Unfinished {
                ($($before::unfinished(readers.$place(view)),)* Z::unfinished(readers.$end(view)),)
            }
        }

        impl<$($before: Binding,)* Z: Data> EndsInStep for ($($before,)* At<Z>,) {
            type Value = Z;
            type Repeated = ($($before,)* Vec<At<Z>>,);

            fn last_reader<E: 'static>(readers: &mut Self::Readers<E>) -> &mut Reader<E, At<Z>> {
                &mut readers.$end
            }

            fn repeat<E: 'static>(
                _readers: Self::Readers<E>,
                reader: Reader<E, Vec<At<Z>>>,
            ) -> <Self::Repeated as Bindings>::Readers<E> {
                ($(_readers.$place,)* reader,)
            }
        }

        tuples!(@longer $($before $place)*; $end $($rest $next)*);
    };
    (@longer $($before:ident $place:tt)*; $end:tt) => {};
    (@longer $($before:ident $place:tt)*; $end:tt $name:ident $($rest:tt)*) => {
        impl<$($before: Binding,)* $name: Binding, Z: Binding> Append<Z> for ($($before,)* $name,) {
            type With = ($($before,)* $name, Z);

            fn append<E: 'static>(
                readers: Self::Readers<E>,
                reader: Reader<E, Z>,
            ) -> <Self::With as Bindings>::Readers<E> {
                ($(readers.$place,)* readers.$end, reader)
            }
        }

        tuples!($($before $place)* $name $end; $($rest)*);
    };
}

tuples!(; 0 A 1 B 2 C 3 D 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

/// Marks a pattern that does not read its own output.
#[derive(Clone, Copy, Debug)]
pub struct NoLast(());

/// Marks a pattern that reads its own output, of type `O`, through [`last`](super::Pattern::last).
#[derive(Debug)]
pub struct Last<O>(PhantomData<fn() -> O>);

/// Says that a pattern may emit an `O`.
#[diagnostic::on_unimplemented(
    message = "`emit` gives a `{O}`, which is not the type that the pattern's `last` reads",
    note = "write `.last::<{O}>()`"
)]
pub trait Emits<O>: Sealed {}

impl Sealed for NoLast {}
impl<O> Sealed for Last<O> {}
impl<O> Emits<O> for NoLast {}
impl<O> Emits<O> for Last<O> {}
