//! Tells other threads what each node of a fragment waits for.
//!
//! The fragment writes down its nodes' postures whenever it goes to sleep, and about once a
//! millisecond while it is busy. A reader turns those into waits, and sees by a node's own flag
//! that the thread has not come back from it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::slot::{Phase, Slot};
use super::wire::{Reading, Wire};
use super::{Demand, Executor, Step};
use crate::graph::{FlowGraph, NodeId};
use crate::status::{Counters, NodeStatus, PATIENCE, Reason, Wait};
use crate::sync::lock;
use crate::{Clock, Moment, Timestamp};

/// A busy fragment takes notes about this often.
const NOTE_EVERY: Duration = Duration::from_millis(1);
const MOST_ROUNDS_BETWEEN_NOTES: u32 = 64;

/// How one node stood at the last note.
struct Note {
    id: NodeId,
    counters: Arc<Counters>,
    /// Its slot, unless it is fused.
    slot: Option<usize>,
    is_sink: bool,
    /// A fused node's producer.
    input: Option<NodeId>,
    /// What it would be waiting for, were it quiet. `None` once it is done.
    posture: Option<(Reason, Option<NodeId>)>,
    /// The input whose time is the least, where another's is greater.
    behind: Option<NodeId>,
    /// A source's timer, and whether one has run out since its last item, as a retry's does.
    alarm: Option<Moment>,
    woke_in_vain: bool,
    queued: usize,
    held: usize,
    took: Changed<u64>,
    gave: Changed<u64>,
    /// The time of its inputs, where times are carried.
    time: Changed<Option<Timestamp>>,
}

/// A value, and when it last changed.
struct Changed<T>(T, Moment);

impl<T: PartialEq> Changed<T> {
    fn set(&mut self, value: T, now: Moment) {
        if self.0 != value {
            *self = Self(value, now);
        }
    }
}

/// The notes of one fragment.
pub(crate) struct Notes {
    /// Producers before their consumers.
    notes: Mutex<Vec<Note>>,
    /// In nanoseconds, the latest moment at which the fragment is known to have been between rounds.
    free_at: AtomicU64,
}

/// The fragment's side, which decides when to take notes.
pub(crate) struct Lookout {
    notes: Arc<Notes>,
    rounds: u32,
    stride: u32,
    was_asleep: bool,
}

impl Lookout {
    pub fn new(
        executor: &Executor,
        graph: &FlowGraph,
        members: impl Iterator<Item = (NodeId, Arc<Counters>)>,
    ) -> Self {
        let now = executor.environment.clock.now();
        let slots = executor.slots.iter().enumerate();
        let slots: BTreeMap<_, _> = slots.map(|(at, slot)| (&slot.setup.info.name, at)).collect();
        let note = |(id, counters)| Note {
            id,
            counters,
            slot: slots.get(&graph[id].name).copied(),
            is_sink: graph[id].outputs.is_empty(),
            input: graph.inputs(id).first().map(|edge| edge.from),
            posture: Some((Reason::NotStarted, None)),
            behind: None,
            alarm: None,
            woke_in_vain: false,
            queued: 0,
            held: 0,
            took: Changed(0, now),
            gave: Changed(0, now),
            time: Changed(None, now),
        };
        let notes = Notes { notes: Mutex::new(members.map(note).collect()), free_at: 0.into() };
        Self { notes: Arc::new(notes), rounds: 0, stride: 1, was_asleep: true }
    }

    pub fn notes(&self) -> Arc<Notes> {
        self.notes.clone()
    }

    pub fn before_round(&mut self, clock: &dyn Clock) {
        if std::mem::take(&mut self.was_asleep) {
            self.notes.set_free(clock.now());
        }
    }

    pub fn after_round(&mut self, executor: &Executor, step: Step) {
        self.rounds += 1;
        self.was_asleep = step != Step::Again;
        if self.rounds < self.stride && !self.was_asleep {
            return;
        }
        let now = executor.environment.clock.now();
        let is_brisk = now.since(self.notes.free_at()) < NOTE_EVERY;
        self.stride = if is_brisk { (self.stride * 2).min(MOST_ROUNDS_BETWEEN_NOTES) } else { 1 };
        self.rounds = 0;
        self.notes.set_free(now);
        let mut notes = lock(&self.notes.notes);
        notes.iter_mut().for_each(|note| note.update(executor, step, now));
    }
}

impl Note {
    fn update(&mut self, executor: &Executor, step: Step, now: Moment) {
        self.took.set(self.counters.items_in.get(), now);
        let has_given = self.gave.0 != self.counters.items_out.get();
        self.gave.set(self.counters.items_out.get(), now);
        let Some(at) = self.slot else {
            self.posture = (step != Step::Done).then_some((Reason::Input, self.input));
            return self.time.set(Some(Timestamp::MIN), self.time.1);
        };
        let Slot { setup, operator, run, .. } = &executor.slots[at];
        let inputs = setup.inputs.iter().map(|&wire| &executor.wires[wire]);
        self.queued = inputs.clone().map(|wire| wire.queue.load().items).sum();
        self.held = operator.held();
        self.posture = executor.posture(at);
        if setup.inputs.is_empty() {
            let former = std::mem::replace(&mut self.alarm, operator.deadline());
            let has_rung = former != self.alarm && former.is_some_and(|at| at <= now);
            self.woke_in_vain = !has_given && (self.woke_in_vain || has_rung);
            if self.woke_in_vain && self.posture == Some((Reason::Timer, None)) {
                self.posture = Some((Reason::SilentSource, None));
            }
        }
        let is_timed = !setup.traits.sets_time && inputs.clone().any(|wire| wire.timed);
        self.time.set(is_timed.then_some(run.seen.time), now);
        self.behind = if is_timed && setup.inputs.len() > 1 { executor.behind(at) } else { None };
    }

    /// What it waits for, on which node and for how long, unless it has just been at work.
    fn wait(&self, now: Moment) -> Option<(Reason, Option<NodeId>, Duration)> {
        let (reason, on) = self.posture?;
        // The counters are fresher than the note.
        let since = |count: u64, noted: &Changed<u64>| {
            if count == noted.0 { now.since(noted.1) } else { Duration::ZERO }
        };
        let hungry = since(self.counters.items_in.get(), &self.took);
        let quiet =
            if self.is_sink { hungry } else { since(self.counters.items_out.get(), &self.gave) };
        let takes = matches!(reason, Reason::Input | Reason::Blocked) && hungry < PATIENCE;
        let wait = if takes { (Reason::NoOutput, None, quiet) } else { (reason, on, quiet) };
        (quiet >= PATIENCE).then_some(wait)
    }
}

impl Executor {
    fn posture(&self, at: usize) -> Option<(Reason, Option<NodeId>)> {
        let Slot { setup, operator, run, .. } = &self.slots[at];
        match run.phase {
            Phase::Done => return None,
            Phase::Dormant | Phase::Starting => return Some((Reason::NotStarted, None)),
            Phase::Running | Phase::Stopping => {}
        }
        let mut outputs = setup.outputs.iter().flatten().map(|&wire| &self.wires[wire]);
        if let Some(full) = outputs.find(|wire| !wire.has_room(&self.environment.limits)) {
            return Some((Reason::Room, Some(full.edge.to)));
        }
        let has_timer = operator.deadline().is_some() && !setup.outputs.is_empty();
        if setup.inputs.is_empty() {
            return Some((if has_timer { Reason::Timer } else { Reason::SilentSource }, None));
        }
        let inputs = setup.inputs.iter().map(|&wire| &self.wires[wire]).enumerate();
        let open = inputs.filter(|(input, wire)| {
            (wire.reading, wire.demand) == (Reading::Open, Demand::Open) && operator.wants(*input)
        });
        let mut awaited = open.clone().filter(|(input, _)| operator.awaits(*input));
        Some(match (awaited.next(), awaited.next()) {
            (Some((_, only)), None) => (Reason::Input, Some(only.edge.from)),
            _ if open.count() > 0 => (Reason::Input, None),
            _ if has_timer => (Reason::Timer, None),
            _ => (Reason::Blocked, None),
        })
    }

    fn behind(&self, at: usize) -> Option<NodeId> {
        let time = |wire: &&Wire| wire.progress.time;
        let active = self.wires_holding_time(at).filter(|wire| !wire.progress.idle);
        let last = active.min_by_key(time)?;
        // An input that has ended is as far ahead as can be.
        let is_ahead = |wire: &Wire| wire.reading == Reading::Ended || time(&wire) > time(&last);
        let mut inputs = self.slots[at].setup.inputs.iter();
        inputs.any(|&wire| is_ahead(&self.wires[wire])).then_some(last.edge.from)
    }
}

impl Notes {
    fn set_free(&self, now: Moment) {
        self.free_at.store(now.since(Moment::START).as_nanos() as u64, Relaxed);
    }

    fn free_at(&self) -> Moment {
        Moment::START + Duration::from_nanos(self.free_at.load(Relaxed))
    }

    /// Adds what the notes say to the status of each of the fragment's nodes.
    pub fn annotate<'a>(
        &self,
        now: Moment,
        name_of: impl Fn(NodeId) -> &'a str,
        nodes: &mut BTreeMap<NodeId, &mut NodeStatus>,
    ) {
        let notes = lock(&self.notes);
        // A fused node runs inside its producer's turn, so the last that is flagged is the one.
        let inside = notes.iter().rfind(|note| note.counters.is_inside());
        let busy = now.since(self.free_at());
        let blocker = inside.filter(|_| busy >= PATIENCE).map(|note| note.id);
        for note in notes.iter() {
            let Some(node) = nodes.get_mut(&note.id) else { continue };
            let wait = match blocker {
                Some(id) if id == note.id => Some((Reason::Blocked, None, busy)),
                Some(id) => note.posture.map(|_| (Reason::Thread, Some(id), busy)),
                None => note.wait(now),
            };
            node.wait = wait.map(|(reason, on, long)| Wait::new(reason, on.map(&name_of), long));
            (node.queued, node.held) = (note.queued as u64, note.held as u64);
            node.done = note.posture.is_none();
            node.awaits_time = note.time.0.is_some() && now.since(note.time.1) >= PATIENCE;
            let behind = note.behind.filter(|_| node.awaits_time && !node.done);
            node.behind = behind.map(|id| name_of(id).to_owned());
        }
    }
}
