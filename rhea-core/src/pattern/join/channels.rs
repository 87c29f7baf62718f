//! The channels of a join pattern: the user's handles, and the messages behind them.

use std::any::Any;
use std::collections::BTreeSet;
use std::marker::PhantomData;

use crate::pattern::bindings::Sealed;
use crate::state::{KeyedState, State};
use crate::{Data, Result};

/// A handle on a channel of a [`JoinPattern`](super::JoinPattern), whose messages are of type `T`.
#[derive(Debug)]
pub struct Channel<T> {
    pub(super) owner: u64,
    pub(super) place: usize,
    pub(super) message: PhantomData<fn(T) -> T>,
}

impl<T> Clone for Channel<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Channel<T> {}

const OWN_TYPE: &str = "a channel's place holds messages of its type";
const FOUND: &str = "a rule is given messages that are there";

impl<T: Data> Channel<T> {
    pub(super) fn messages(self, mailboxes: &mut [Box<dyn Mailbox>]) -> &mut Messages<T> {
        (&mut *mailboxes[self.place] as &mut dyn Any).downcast_mut().expect(OWN_TYPE)
    }
}

/// The messages of one channel, numbered in the order in which they came.
pub(super) struct Messages<T> {
    by_id: KeyedState<u64, T>,
    ids: BTreeSet<u64>,
    next_id: u64,
}

impl<T> Messages<T> {
    pub fn new(initial: Vec<T>) -> Self {
        let mut messages = Self { by_id: KeyedState::new(), ids: BTreeSet::new(), next_id: 0 };
        initial.into_iter().for_each(|message| messages.push(message));
        messages
    }

    pub fn push(&mut self, message: T) {
        self.by_id.insert(self.next_id, message);
        self.ids.insert(self.next_id);
        self.next_id += 1;
    }
}

/// The messages of a channel of any type.
pub trait Mailbox: Any + Send {
    fn ids(&self) -> &BTreeSet<u64>;
    /// The id of the next message to come.
    fn next_id(&self) -> u64;
    fn state(&mut self, field: &str, state: &mut State<'_>) -> Result<()>;
}

impl<T: Data> Mailbox for Messages<T> {
    fn ids(&self) -> &BTreeSet<u64> {
        &self.ids
    }

    fn next_id(&self) -> u64 {
        self.next_id
    }

    fn state(&mut self, field: &str, state: &mut State<'_>) -> Result<()> {
        state.keyed(field, &mut self.by_id)?;
        if state.is_restoring() {
            self.ids = self.by_id.keys();
            self.next_id = self.ids.last().map_or(0, |last| last + 1);
        }
        Ok(())
    }
}

/// The channels of a rule: one [`Channel`], or a tuple of two to six.
#[diagnostic::on_unimplemented(message = "a rule takes one `Channel`, or a tuple of two to six")]
pub trait Channels: Sealed + Copy + Send + Sync + 'static {
    /// A message of each, as the rule consumes them.
    type Messages;
    /// A reference to a message of each, as its guard sees them.
    type Refs<'a>;
    /// The owner and place of each.
    #[doc(hidden)]
    fn addresses(self) -> Vec<(u64, usize)>;
    #[doc(hidden)]
    fn peek<'a>(self, mailboxes: &'a [Box<dyn Mailbox>], ids: &[u64]) -> Self::Refs<'a>;
    #[doc(hidden)]
    fn take(self, mailboxes: &mut [Box<dyn Mailbox>], ids: &[u64]) -> Self::Messages;
}

impl<T> Sealed for Channel<T> {}

impl<T: Data> Channels for Channel<T> {
    type Messages = T;
    type Refs<'a> = &'a T;

    fn addresses(self) -> Vec<(u64, usize)> {
        vec![(self.owner, self.place)]
    }

    fn peek<'a>(self, mailboxes: &'a [Box<dyn Mailbox>], ids: &[u64]) -> &'a T {
        let messages: &Messages<T> =
            (&*mailboxes[self.place] as &dyn Any).downcast_ref().expect(OWN_TYPE);
        messages.by_id.get(&ids[0]).expect(FOUND)
    }

    fn take(self, mailboxes: &mut [Box<dyn Mailbox>], ids: &[u64]) -> T {
        let messages = self.messages(mailboxes);
        messages.ids.remove(&ids[0]);
        messages.by_id.remove(&ids[0]).expect(FOUND)
    }
}

macro_rules! channels {
    ($($name:ident $place:tt)*) => {
        impl<$($name: Data),*> Channels for ($(Channel<$name>,)*) {
            type Messages = ($($name,)*);
            type Refs<'a> = ($(&'a $name,)*);

            fn addresses(self) -> Vec<(u64, usize)> {
                [$(self.$place.addresses()),*].concat()
            }

            fn peek<'a>(self, mailboxes: &'a [Box<dyn Mailbox>], ids: &[u64]) -> Self::Refs<'a> {
                ($(self.$place.peek(mailboxes, &ids[$place..]),)*)
            }

            fn take(self, mailboxes: &mut [Box<dyn Mailbox>], ids: &[u64]) -> Self::Messages {
                ($(self.$place.take(mailboxes, &ids[$place..]),)*)
            }
        }
    };
}

channels!(A 0 B 1);
channels!(A 0 B 1 C 2);
channels!(A 0 B 1 C 2 D 3);
channels!(A 0 B 1 C 2 D 3 E 4);
channels!(A 0 B 1 C 2 D 3 E 4 F 5);
