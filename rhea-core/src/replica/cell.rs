//! One machine's replica of one variable.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use bytes::Bytes;

use super::holding::{Change, Holding};
use super::lock;
use super::repair::Index;
use super::report::Survey;
use super::variable::Declaration;
use crate::{Error, Moment, Result};

pub(super) struct Cell {
    pub declaration: Arc<Declaration>,
    holding: Mutex<Box<dyn Holding>>,
    /// Counts the changes of the value.
    generation: AtomicU64,
    /// Counts those and the heartbeats.
    revision: AtomicU64,
    /// Whether it has a write of this machine that no other is known to have.
    pub is_unconfirmed: AtomicBool,
    /// With the revision that it is of.
    index: Mutex<Option<(u64, Arc<Index>)>>,
    readers: Mutex<Vec<Waker>>,
    pub survey: Mutex<Survey>,
}

impl Cell {
    pub fn new(declaration: Arc<Declaration>) -> Self {
        Self {
            holding: Mutex::new((declaration.make)()),
            declaration,
            generation: AtomicU64::new(0),
            revision: AtomicU64::new(0),
            is_unconfirmed: AtomicBool::new(false),
            index: Mutex::default(),
            readers: Mutex::default(),
            survey: Mutex::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.declaration.id
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    pub fn revision(&self) -> u64 {
        self.revision.load(SeqCst)
    }

    /// Has `waker` woken once, at the next change of the value.
    pub fn watch(&self, waker: &Waker) {
        let mut readers = lock(&self.readers);
        if !readers.iter().any(|known| known.will_wake(waker)) {
            readers.push(waker.clone());
        }
    }

    /// Runs `act`, which must not change the state.
    pub fn with<R>(&self, act: impl FnOnce(&mut dyn Holding) -> Result<R>) -> Result<R> {
        act(&mut **lock(&self.holding)).map_err(|error| self.blame(&error))
    }

    /// Runs `act`, and tells the readers of the change that it notes, even if it then fails.
    pub fn change(
        &self,
        act: impl FnOnce(&mut dyn Holding, &mut Change) -> Result<()>,
    ) -> Result<Change> {
        let mut change = Change::Nothing;
        let outcome = self.with(|holding| {
            let outcome = act(holding, &mut change);
            self.revision.fetch_add((change > Change::Nothing).into(), SeqCst);
            self.generation.fetch_add((change == Change::Value).into(), SeqCst);
            outcome
        });
        if change == Change::Value {
            let readers = std::mem::take(&mut *lock(&self.readers));
            readers.into_iter().for_each(Waker::wake);
        }
        outcome.map(|()| change)
    }

    /// The same for a write of this machine.
    pub fn write(&self, act: impl FnOnce(&mut dyn Holding) -> Result<Change>) -> Result<()> {
        let change = self.change(|holding, change| act(holding).map(|made| *change = made))?;
        self.is_unconfirmed.fetch_or(change == Change::Value, SeqCst);
        Ok(())
    }

    /// Merges `parts` in one step, as readers see it.
    pub fn absorb(&self, now: Moment, parts: &[Bytes], passes_on: bool) -> Result<Change> {
        self.change(|holding, change| {
            for part in parts {
                *change = holding.absorb(now, part, passes_on)?.max(*change);
            }
            Ok(())
        })
    }

    pub fn index(&self) -> Arc<Index> {
        let (mut cached, revision) = (lock(&self.index), self.revision());
        match &*cached {
            Some((of, index)) if *of == revision => index.clone(),
            _ => {
                let fingerprints = lock(&self.holding).fingerprints();
                cached.insert((revision, Arc::new(Index::new(fingerprints)))).1.clone()
            }
        }
    }

    fn blame(&self, error: &Error) -> Error {
        let text = error.to_string();
        let (cause, help) = text.split_once("\nhelp: ").unzip();
        let error = Error::new(format!("variable `{}`: {}", self.id(), cause.unwrap_or(&text)));
        help.into_iter().fold(error, Error::help)
    }
}

/// The holding as the type that declared it.
pub(super) fn typed<H: Holding>(holding: &mut dyn Holding) -> Result<&mut H> {
    (holding as &mut dyn Any).downcast_mut().ok_or_else(|| {
        Error::new("it is declared twice, with two types that have the same name")
            .help("give each variable an id of its own")
    })
}
