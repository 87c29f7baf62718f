//! The layout of a store.
//!
//! A key is a kind, a name with its length, and a rest. Nothing is keyed by fragment or machine, so
//! what is stored stays valid under another plan.

use super::{Entry, Store, Write};
use crate::Result;
use crate::state::Address;

/// How much is read from a store at a time.
pub(crate) const PIECE: usize = 1 << 20;

/// What a key holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// By node: the operator's state, under its [`Address`].
    State = b'n',
    /// By node: how far it has run.
    Run = b'r',
    /// By edge: how far its consumer has read, and under a number each batch that waits on it.
    Queue = b'q',
    /// By edge: the extent of the sender's backlog, and under a number each message in it.
    Journal = b'j',
    /// By edge: the receiver's place in that backlog.
    Feed = b'f',
    /// By subject: the plan, and who runs what may move.
    Machine = b'm',
}

impl Kind {
    const ALL: [Self; 6] =
        [Self::State, Self::Run, Self::Queue, Self::Journal, Self::Feed, Self::Machine];
}

/// The keys of one kind and name.
#[derive(Clone, Debug)]
pub struct Space(Vec<u8>);

impl Space {
    /// Those of `kind` that belong to the node or edge `name`.
    pub fn new(kind: Kind, name: &str) -> Self {
        Self([&[kind as u8], &with_length(name)[..]].concat())
    }

    /// The kind and the name in `key`, and its rest.
    pub fn parse(key: &[u8]) -> Option<(Kind, &str, &[u8])> {
        let (first, rest) = key.split_first()?;
        let kind = Kind::ALL.into_iter().find(|kind| *kind as u8 == *first)?;
        split_name(rest).map(|(name, rest)| (kind, name, rest))
    }

    /// A part of it that has a name of its own.
    pub fn within(&self, name: &str) -> Self {
        Self([&self.0[..], &with_length(name)].concat())
    }

    /// Its first key.
    pub fn head(&self) -> Vec<u8> {
        self.0.clone()
    }

    /// A key past all of its own, and before those of any other name.
    pub fn end(&self) -> Vec<u8> {
        let mut end = self.0.clone();
        // Text never holds 0xFF, nor does the length of an empty name.
        *end.last_mut().expect("a key begins with its kind") += 1;
        end
    }

    /// The key of the entry `number`. Such keys sort by number.
    pub fn numbered(&self, number: u64) -> Vec<u8> {
        [&self.0[..], &number.to_be_bytes()].concat()
    }

    /// The key of a piece of state.
    pub fn addressed(&self, address: &Address) -> Vec<u8> {
        [&self.0[..], &with_length(&address.field), &address.key].concat()
    }

    /// Whether `write` changes no key but its own.
    pub fn covers(&self, write: &Write) -> bool {
        write.key().starts_with(&self.0)
            && !matches!(write, Write::DeleteRange(_, to) if *to > self.end())
    }

    /// Removes all its keys.
    pub fn clear(&self) -> Write {
        Write::DeleteRange(self.head(), self.end())
    }

    /// Gives `each` the rest of every key with its value, in order.
    pub fn scan(
        &self,
        store: &dyn Store,
        mut each: impl FnMut(&[u8], bytes::Bytes) -> Result<()>,
    ) -> Result<()> {
        let (mut from, end) = (self.head(), self.end());
        loop {
            let entries = store.read(&from, &end, PIECE)?;
            let Some(last) = entries.last() else { return Ok(()) };
            from = after(last);
            entries.into_iter().try_for_each(|(key, value)| each(&key[self.0.len()..], value))?;
        }
    }

    /// The value under its first key.
    pub fn read_head(&self, store: &dyn Store) -> Result<Option<bytes::Bytes>> {
        let mut entries = store.read(&self.0, &[&self.0[..], &[0]].concat(), 0)?;
        Ok(entries.pop().map(|(_, value)| value))
    }
}

/// The address in the rest of a key of [`Kind::State`].
pub fn address(rest: &[u8]) -> Option<Address> {
    split_name(rest).map(|(field, key)| Address { field: field.to_owned(), key: key.to_vec() })
}

/// The number in the rest of a [numbered](Space::numbered) key.
pub fn number(rest: &[u8]) -> Option<u64> {
    rest.try_into().ok().map(u64::from_be_bytes)
}

/// The least key past that of `entry`.
pub(crate) fn after((key, _): &Entry) -> Vec<u8> {
    [&key[..], &[0]].concat()
}

fn with_length(name: &str) -> Vec<u8> {
    [&(name.len() as u32).to_be_bytes(), name.as_bytes()].concat()
}

fn split_name(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (name, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some((str::from_utf8(name).ok()?, rest))
}
