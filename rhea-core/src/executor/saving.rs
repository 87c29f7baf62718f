//! Saves and restores the state of a fragment's nodes.

use std::collections::BTreeMap;

use super::slot::Slot;
use super::{End, Executor};
use crate::Result;
use crate::state::{Changes, Saved, State};

/// The field that marks a node as completed. Its operator is gone by then, so the rest of its
/// saved state is stale, and must not be run from.
const COMPLETED: &str = "(completed)";

impl Executor {
    /// What changed in each node's state since the last save, by node name. Queues are not part of
    /// it, so call it when [`run`](Self::run) has emptied them.
    pub fn save(&mut self) -> Result<BTreeMap<String, Changes>> {
        let mut saved = BTreeMap::new();
        for Slot { setup, operator, run, .. } in &mut self.slots {
            let mut changes = Changes::new();
            let mut state = State::saving(&mut changes);
            let listed = if run.completed {
                state.value(COMPLETED, &mut true)
            } else {
                operator.state(&mut state)
            };
            listed.map_err(|error| error.at(&setup.info.name, setup.info.site))?;
            if !changes.is_empty() {
                saved.insert(setup.info.name.clone(), changes);
            }
        }
        Ok(saved)
    }

    /// Gives the nodes their saved state, by node name. Call it before the first [`run`](Self::run).
    pub fn restore(&mut self, saved: &BTreeMap<String, Saved>) -> Result<()> {
        for slot in 0..self.slots.len() {
            let Slot { setup, operator, .. } = &mut self.slots[slot];
            let Some(saved) = saved.get(&setup.info.name) else { continue };
            let (mut state, mut completed) = (State::restoring(saved), false);
            let listed =
                state.value(COMPLETED, &mut completed).and_then(|()| operator.state(&mut state));
            listed.map_err(|error| error.at(&setup.info.name, setup.info.site))?;
            if completed {
                self.finish(slot, End::Complete);
            }
        }
        self.prune();
        Ok(())
    }
}
