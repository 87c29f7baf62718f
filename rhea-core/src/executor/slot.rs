//! One node as a fragment runs it.

use std::time::Duration;

use crate::batch::Batch;
use crate::config::Limits;
use crate::graph::{Factory, Traits};
use crate::operator::{Context, Control, NodeInfo, RawOperator};
use crate::state::Keeper;
use crate::{Moment, Progress, Result, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Not needed yet.
    Dormant,
    Starting,
    Running,
    /// Finishing some work after a stop.
    Stopping,
    Done,
}

/// What stays the same when a node is restarted.
pub(super) struct Setup {
    pub info: NodeInfo,
    pub factory: Factory,
    pub traits: Traits,
    /// Wires, by input.
    pub inputs: Vec<usize>,
    /// Wires, by output.
    pub outputs: Vec<Vec<usize>>,
    /// For a source: how often arrival time advances, if something waits for it to.
    pub tick: Option<Duration>,
    /// For the head of a cycle: the slots on it.
    pub cycle: Vec<usize>,
    /// For a node that restarts its input: the slots upstream.
    pub upstream: Vec<usize>,
}

pub(super) struct Slot {
    pub setup: Setup,
    pub operator: Box<dyn RawOperator>,
    /// What the operator has emitted in this call, by output.
    pub staged: Vec<Batch>,
    pub run: Run,
}

/// What starts afresh when a node is restarted.
pub(super) struct Run {
    pub phase: Phase,
    pub control: Control,
    pub deadline: Option<Moment>,
    /// The progress of its inputs together.
    pub seen: Progress,
    /// The progress last sent on.
    pub sent: Progress,
    /// The time of the item that it took last.
    pub item_time: Timestamp,
    /// Follows the size of its items, to keep batches within their byte budget.
    pub batch_size: usize,
    /// Inputs take turns, starting from this one.
    pub next_input: usize,
    /// Whether it did anything in the latest round.
    pub moved: bool,
    /// Whether it completed, as against being stopped, cancelled or failing.
    pub completed: bool,
    /// For a node that absorbs: whether its consumers had room when its turn began. They are not
    /// busy with what it has emitted since.
    pub had_room: bool,
    pub keeper: Keeper,
    /// For a durable source: it has drained for a stop, and stays to be saved.
    pub is_parked: bool,
}

impl Run {
    pub fn new(phase: Phase, staged: &[Batch], limits: &Limits) -> Self {
        let batch_size = match staged.first().map(Batch::item_type) {
            // Nothing is known of such items until one is seen.
            Some(item) if item.owns_heap() => 1,
            Some(item) => batch_size(item.size(), limits),
            None => limits.batch_items,
        };
        Self {
            phase,
            control: Control::default(),
            deadline: None,
            seen: Progress::START,
            sent: Progress::START,
            item_time: Timestamp::MIN,
            batch_size,
            next_input: 0,
            moved: false,
            completed: false,
            had_room: true,
            keeper: Keeper::default(),
            is_parked: false,
        }
    }
}

/// How many items of this size make a batch.
pub(super) fn batch_size(item_bytes: usize, limits: &Limits) -> usize {
    (limits.batch_bytes / item_bytes.max(1)).min(limits.batch_items).max(1)
}

impl Slot {
    pub fn is_source(&self) -> bool {
        self.setup.inputs.is_empty()
    }

    pub fn is_active(&self) -> bool {
        matches!(self.run.phase, Phase::Running | Phase::Stopping)
    }

    /// Ends the node, and releases what its operator holds.
    pub fn retire(&mut self) {
        self.run.phase = Phase::Done;
        self.run.deadline = None;
        let operator = std::mem::replace(&mut self.operator, Box::new(Retired));
        // The stream has had its end, so a panic in a user's `Drop` has nowhere to go but the hook.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(operator)));
    }
}

/// Stands in for an operator that is not made yet, or no longer needed.
pub(super) struct Retired;

impl RawOperator for Retired {
    fn on_items(&mut self, _: usize, batch: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        batch.clear();
        Ok(())
    }
}
