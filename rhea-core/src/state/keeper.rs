//! Saves and restores one node, time after time.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_128;

use super::timebase::{Mark, Timebase};
use super::{Address, Changes, CommitTasks, Saved, State};
use crate::{Clock, Result};

/// The field that ties a node's saved moments to the wall clock.
const CLOCK: &str = "(clock)";

/// What one node remembers between saves, so that a save holds nothing that is stored already.
#[derive(Default)]
pub(crate) struct Keeper {
    /// A digest of each plain value as it was last saved.
    values: BTreeMap<String, u128>,
    timebase: Timebase,
    is_stale: bool,
}

impl Keeper {
    /// Has the next save remove all that was saved before: the operator is gone, or is a new one.
    pub fn clear(&mut self) {
        *self = Self { is_stale: true, ..Self::default() };
    }

    /// What has changed, among the fields that `list` lists, since the last save.
    pub fn save(
        &mut self,
        clock: &dyn Clock,
        tasks: &mut CommitTasks,
        list: impl FnOnce(&mut State<'_>) -> Result<()>,
    ) -> Result<Changes> {
        let mut changes = Changes::new();
        self.timebase.apply(|| list(&mut State::committing(&mut changes, tasks)))?;
        changes.retain(|(address, value)| !address.key.is_empty() || self.is_new(address, value));
        if std::mem::take(&mut self.is_stale) {
            changes.insert(0, (Address::EVERYTHING, None));
        }
        if self.timebase.is_needed && !changes.is_empty() {
            State::saving(&mut changes).value(CLOCK, &mut self.timebase.mark(clock))?;
        }
        Ok(changes)
    }

    /// Fills the fields that `list` lists.
    pub fn restore(
        &mut self,
        clock: &dyn Clock,
        saved: &Saved,
        list: impl FnOnce(&mut State<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut mark: Option<Mark> = None;
        State::restoring(saved).value(CLOCK, &mut mark)?;
        self.timebase = mark.map_or_else(Timebase::default, |mark| Timebase::after(mark, clock));
        self.timebase.apply(|| list(&mut State::restoring(saved)))
    }

    fn is_new(&mut self, address: &Address, value: &Option<Vec<u8>>) -> bool {
        let Some(value) = value else {
            self.values.retain(|field, _| !address.is_everything() && *field != address.field);
            return true;
        };
        let digest = xxh3_128(value);
        match self.values.get_mut(&address.field) {
            Some(former) => std::mem::replace(former, digest) != digest,
            None => self.values.insert(address.field.clone(), digest).is_none(),
        }
    }
}

/// Saved state that waits for its owner to be opened, as a source's reader is when it starts.
pub(crate) struct Deferred(pub(super) Saved, pub(super) Timebase);

impl Deferred {
    pub fn restore(mut self, list: impl FnOnce(&mut State<'_>) -> Result<()>) -> Result<()> {
        self.1.apply(|| list(&mut State::restoring(&self.0)))
    }
}
