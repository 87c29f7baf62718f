//! Noticing that items have stopped coming: `on_silence` and `presence`.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entry, Keyed};
use crate::operator::{Operator, Output};
use crate::ops::with_period;
use crate::state::{KeyedState, State, Timers};
use crate::stream::copies_of;
use crate::{Data, Key, Moment, Result, Stream};

/// A change in whether a key is heard from. See [`Keyed::presence`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Presence<K> {
    /// The key has gone quiet, or has never been heard.
    Silent(K),
    /// A key that was silent has had an item.
    Back(K),
}

impl<T: Data> Stream<T> {
    /// Emits once when no item has come for `quiet` on the machine's clock, counting from the start.
    /// The next item arms it again.
    /// ```text
    /// in:  -a-b---------c------|
    /// out: -------()--------()-|
    /// ```
    /// - **Completion:** completes with its input, which is no silence.
    /// - **Errors:** passes on its input's.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{secs, testing::{Harness, Script}};
    /// let alarms = Script::new([(secs(1), 'a')]).live().on_silence(secs(5));
    /// assert_eq!(Harness::new(&alarms).run_to_end().recording().items, [(secs(6), ())]);
    /// ```
    #[track_caller]
    pub fn on_silence(&self, quiet: Duration) -> Stream<()> {
        self.key_by(|_| ()).watch("on_silence", quiet, [()].into(), |()| (), None)
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// Emits a key once it has had no item for `quiet` on the machine's clock. Its next item arms it
    /// again. For keys that may never be heard at all, use [`presence`](Self::presence).
    ///
    /// - **Completion:** completes with its input, which is no silence.
    /// - **Errors:** fails past `max_keys`.
    /// - **Backpressure:** holds a timer for each key that is not silent.
    /// ```
    /// # use rhea_core::{secs, testing::{Harness, Script}};
    /// let beats = Script::new([(secs(1), 'a'), (secs(2), 'b'), (secs(3), 'a')]).live();
    /// let mut quiet = Harness::new(&beats.key_by(|robot| *robot).on_silence(secs(5)));
    /// assert_eq!(quiet.run_to_end().recording().items, [(secs(7), 'b'), (secs(8), 'a')]);
    /// ```
    #[track_caller]
    pub fn on_silence(&self, quiet: Duration) -> Stream<K> {
        self.watch("on_silence", quiet, BTreeSet::new(), |key| key, None)
    }

    /// Emits `Silent(key)` once a key has had no item for `quiet` on the machine's clock, and
    /// `Back(key)` at its next item. The `expected` keys are watched from the start, and any other
    /// from its first item.
    /// ```text
    /// in:  -a--a--a--b--|              expecting a and b
    /// out: -----S(b)-B(b)|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails past `max_keys`.
    /// - **Backpressure:** remembers each key. One that is not expected is forgotten once it has been
    ///   silent for its [`time_to_live`](Self::time_to_live).
    /// ```
    /// # use rhea_core::{Presence::*, secs, testing::{Harness, Script}};
    /// let beats = Script::new([(secs(7), 'a')]).complete(secs(8)).live();
    /// let mut changes = Harness::new(&beats.key_by(|robot| *robot).presence(secs(5), ['a']));
    /// assert_eq!(changes.run_to_end().recording().into_items(), [Silent('a'), Back('a')]);
    /// ```
    #[track_caller]
    pub fn presence(
        &self,
        quiet: Duration,
        expected: impl IntoIterator<Item = K>,
    ) -> Stream<Presence<K>> {
        let expected = expected.into_iter().collect();
        self.watch("presence", quiet, expected, Presence::Silent, Some(Presence::Back))
    }

    #[track_caller]
    fn watch<U: Data>(
        &self,
        op: &'static str,
        quiet: Duration,
        expected: BTreeSet<K>,
        silent: fn(K) -> U,
        back: Option<fn(K) -> U>,
    ) -> Stream<U> {
        // Every worker of a pool would miss the expected keys that the others have.
        let is_per_key = expected.is_empty();
        let expected = copies_of(expected);
        let remembered = if back.is_some() { self.time_to_live } else { Some(Duration::ZERO) };
        let node = Stream::node_of(op, move || Watch::<K, T, U> {
            quiet,
            remembered,
            expected: expected(),
            silent,
            back,
            keys: KeyedState::new(),
            checks: Timers::new(),
            item: PhantomData,
        });
        self.entries.then(with_period(if is_per_key { node.per_key() } else { node }, quiet))
    }
}

#[derive(Serialize, Deserialize)]
struct Heard {
    is_silent: bool,
    /// After a restart, quiet counts from the start again.
    #[serde(skip)]
    last: Moment,
}

struct Watch<K, T, U> {
    quiet: Duration,
    /// For how long a silent key that is not expected is kept.
    remembered: Option<Duration>,
    expected: BTreeSet<K>,
    silent: fn(K) -> U,
    back: Option<fn(K) -> U>,
    keys: KeyedState<K, Heard>,
    /// When to look at each key. An item does not move its key's timer.
    checks: Timers<K, Moment>,
    item: PhantomData<fn(T)>,
}

impl<K: Key, T, U> Watch<K, T, U> {
    fn forget_later(&mut self, key: K, now: Moment) {
        if let Some(span) = self.remembered.filter(|_| !self.expected.contains(&key)) {
            self.checks.set(key, now + span);
        }
    }
}

impl<K: Key, T: Data, U: Data> Operator<Entry<K, T>> for Watch<K, T, U> {
    type Out = U;

    fn on_start(&mut self, out: &mut Output<'_, U>) -> Result<()> {
        let (now, mut keys) = (out.now(), self.keys.keys());
        keys.extend(self.expected.iter().cloned());
        for key in keys {
            let unheard = || Heard { is_silent: false, last: now };
            let heard = self.keys.entry(&key, out.limits().max_keys, unheard)?;
            heard.last = now;
            if heard.is_silent {
                self.forget_later(key, now);
            } else {
                self.checks.set(key, now + self.quiet);
            }
        }
        Ok(())
    }

    fn on_item(&mut self, entry: Entry<K, T>, out: &mut Output<'_, U>) -> Result<()> {
        let Entry::Item(key, _) = entry else { return Ok(()) };
        let now = Heard { is_silent: false, last: out.now() };
        match self.keys.get_mut(&key) {
            Some(heard) if !heard.is_silent => {
                *heard = now;
                return Ok(());
            }
            Some(heard) => {
                *heard = now;
                out.extend(self.back.map(|back| back(key.clone())));
            }
            None => drop(self.keys.entry(&key, out.limits().max_keys, || now)?),
        }
        self.checks.set(key, out.now() + self.quiet);
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.checks.earliest()
    }

    fn on_deadline(&mut self, out: &mut Output<'_, U>) -> Result<()> {
        while !out.is_full()
            && let Some((due, key)) = self.checks.pop_due(out.now())
        {
            let Some(heard) = self.keys.get_mut(&key) else { continue };
            if heard.is_silent {
                self.keys.remove(&key);
            } else if heard.last + self.quiet > due {
                self.checks.set(key, heard.last + self.quiet);
            } else {
                heard.is_silent = true;
                out.push((self.silent)(key.clone()));
                self.forget_later(key, due);
            }
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.keyed("keys", &mut self.keys)
    }
}
