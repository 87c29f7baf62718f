//! Turns all that a fragment holds into writes for a store, and back.
//!
//! Between two rounds, a fragment is its operators' state, how far each node has run, and what
//! waits on each edge. Only what changed since the last checkpoint is written.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::slot::{Phase, Run, Slot};
use super::wire::{Reading, Side, Wire};
use super::{Demand, End, Executor, Message};
use crate::batch::ItemType;
use crate::codec::Codec;
use crate::durable::keys::{self, Kind, Space};
use crate::durable::record::{self, Head, damaged};
use crate::durable::{Store, Write};
use crate::fleet::Junction;
use crate::graph::FlowGraph;
use crate::state::{CommitTasks, Saved};
use crate::{Error, Progress, Result, Timestamp};

/// Where one executor's parts are stored, and what the store has of them.
pub(crate) struct Ledger {
    codec: Codec,
    /// By slot.
    nodes: Vec<NodeLine>,
    /// By wire. What leaves the fragment is handed on before a checkpoint, and has none.
    wires: Vec<Option<WireLine>>,
}

struct NodeLine {
    state: Space,
    run: Head,
    was_done: bool,
}

struct WireLine {
    name: String,
    item_type: ItemType,
    head: Head,
    /// The places of the stored batches.
    stored: Range<u64>,
}

#[derive(Serialize, Deserialize)]
struct RunRecord {
    dormant: bool,
    done: bool,
    completed: bool,
    keep_open: bool,
    paused: bool,
    poll_soon: bool,
    waiting: bool,
    watch_cycle: bool,
    seen: Progress,
    sent: Progress,
    item_time: Timestamp,
    next_input: usize,
}

#[derive(Serialize, Deserialize)]
struct WireRecord {
    dormant: bool,
    cancelled: bool,
    ended: bool,
    stalled: bool,
    progress: Progress,
    /// What waits before its batches, and after them.
    time: Option<Progress>,
    end: Option<End>,
}

impl Ledger {
    /// The ledger of `executor`, which was built from `graph`. Items are stored by `codec`.
    pub fn new(executor: &Executor, graph: &FlowGraph, codec: Codec) -> Self {
        let nodes = executor.slots.iter().map(|slot| NodeLine {
            state: Space::new(Kind::State, &slot.setup.info.name),
            run: Head::new(Kind::Run, &slot.setup.info.name),
            was_done: false,
        });
        let wires = executor.wires.iter().map(|wire| {
            let (name, consumer) = (graph.edge_name(wire.edge), &graph[wire.edge.to]);
            let item_type = match consumer.facet() {
                // Items from the members are tagged before they are queued.
                Some(Junction::Gather(Some(_))) if wire.from.slot().is_none() => {
                    consumer.outputs[0]
                }
                _ => graph.item_type(wire.edge),
            };
            let head = Head::new(Kind::Queue, &name);
            wire.to.slot().map(|_| WireLine { name, item_type, head, stored: 0..0 })
        });
        Self { codec, nodes: nodes.collect(), wires: wires.collect() }
    }

    /// Adds what has changed to `writes`, and what the operators attach to the commit to `tasks`.
    pub fn checkpoint(
        &mut self,
        executor: &mut Executor,
        writes: &mut Vec<Write>,
        tasks: &mut CommitTasks,
    ) -> Result<()> {
        let clock = &*executor.environment.clock;
        for (line, slot) in self.nodes.iter_mut().zip(&mut executor.slots) {
            let Slot { setup, operator, run, .. } = slot;
            run.control.wants_commit = false;
            let is_done = run.phase == Phase::Done;
            if !std::mem::replace(&mut line.was_done, is_done) && is_done {
                run.keeper.clear();
            }
            let has_state = matches!(run.phase, Phase::Running | Phase::Stopping);
            let changes = guarded(|| {
                run.keeper.save(clock, tasks, |state| {
                    if has_state { operator.state(state) } else { Ok(()) }
                })
            });
            let changes = changes.map_err(|error| error.at(&setup.info.name, setup.info.site))?;
            writes.extend(changes.into_iter().map(|(address, value)| match value {
                Some(value) => Write::Put(line.state.addressed(&address), value.into()),
                None if address.is_everything() => line.state.clear(),
                None => Write::Delete(line.state.addressed(&address)),
            }));
            line.run.save(&RunRecord::of(run), writes);
        }
        for (line, wire) in self.wires.iter_mut().zip(&mut executor.wires) {
            line.iter_mut().try_for_each(|line| line.save(wire, &self.codec, writes))?;
        }
        Ok(())
    }

    /// Puts `executor`, which has not run yet, where its last commit in `store` left it.
    pub fn resume(&mut self, executor: &mut Executor, store: &dyn Store) -> Result<()> {
        let clock = &*executor.environment.clock;
        for (line, slot) in self.nodes.iter_mut().zip(&mut executor.slots) {
            let (name, site) = (slot.setup.info.name.clone(), slot.setup.info.site);
            let mut resume = || {
                if let Some(record) = line.run.load::<RunRecord>(store)? {
                    record.restore(slot);
                }
                line.was_done = slot.run.phase == Phase::Done;
                let mut saved = Saved::default();
                line.state.scan(store, |rest, value| {
                    let address = keys::address(rest).ok_or_else(|| damaged("its state"))?;
                    saved.apply(vec![(address, Some(value.into()))]);
                    Ok(())
                })?;
                if saved.is_empty() || line.was_done {
                    return Ok(());
                }
                let Slot { operator, run, .. } = &mut *slot;
                guarded(|| run.keeper.restore(clock, &saved, |state| operator.state(state)))
            };
            resume().map_err(|error| error.at(&name, site))?;
        }
        for (line, wire) in self.wires.iter_mut().zip(&mut executor.wires) {
            let is_spent = wire.from.slot().is_some_and(|from| executor.slots[from].run.completed);
            match line {
                // A changed program may have given a consumer to a node that has completed.
                Some(line) => {
                    let is_new = !line.resume(wire, &self.codec, store)?;
                    if is_new && is_spent {
                        wire.push(Message::End(End::Complete));
                    }
                }
                // The consumer may have been told otherwise.
                None if wire.on_cycle => wire.push(Message::Stalled(false)),
                None => {}
            }
        }
        Ok(())
    }
}

impl RunRecord {
    fn of(run: &Run) -> Self {
        let control = &run.control;
        // A source that drains for a stop sets these for that alone.
        let is_running = run.phase != Phase::Stopping;
        Self {
            dormant: run.phase == Phase::Dormant,
            done: run.phase == Phase::Done,
            completed: run.completed,
            keep_open: control.keep_open && is_running,
            paused: control.paused && is_running,
            poll_soon: control.poll_soon || !is_running,
            waiting: control.waiting,
            watch_cycle: control.watch_cycle,
            seen: run.seen,
            sent: run.sent,
            item_time: run.item_time,
            next_input: run.next_input,
        }
    }

    fn restore(self, slot: &mut Slot) {
        let Slot { setup, run, .. } = slot;
        let control = &mut run.control;
        (control.keep_open, control.paused) = (self.keep_open, self.paused);
        (control.poll_soon, control.waiting) = (self.poll_soon, self.waiting);
        control.watch_cycle = self.watch_cycle;
        (run.seen, run.sent, run.item_time) = (self.seen, self.sent, self.item_time);
        run.next_input = self.next_input.min(setup.inputs.len().saturating_sub(1));
        run.completed = self.completed;
        if self.done {
            slot.retire();
        } else if !self.dormant {
            run.phase = Phase::Starting;
        }
    }
}

impl WireLine {
    fn save(&mut self, wire: &mut Wire, codec: &Codec, writes: &mut Vec<Write>) -> Result<()> {
        let space = self.head.space().clone();
        let (time, end) = wire.queue.around();
        let record = WireRecord {
            dormant: wire.demand == Demand::Dormant,
            cancelled: wire.demand.is_closed(),
            ended: wire.reading == Reading::Ended,
            stalled: wire.stalled,
            progress: wire.progress,
            time,
            end: end.cloned(),
        };
        self.head.save(&record, writes);
        // The item on a `latest` edge would be stale after a restart.
        if wire.max_age.is_some() {
            return Ok(());
        }
        let places = wire.queue.places();
        let gone = self.stored.start..self.stored.end.min(places.start);
        if !gone.is_empty() {
            writes.push(Write::DeleteRange(space.numbered(gone.start), space.numbered(gone.end)));
        }
        self.stored = places;
        let name = &self.name;
        wire.queue.take_unsaved(|place, message, then| {
            let items = record::encode_message(codec, message).map_err(|error| {
                Error::new(format!("cannot save what waits on `{name}`: {error}"))
            })?;
            let value = postcard::to_stdvec(&(then, items)).map_err(Error::new)?;
            writes.push(Write::Put(space.numbered(place), value.into()));
            Ok(())
        })
    }

    /// Returns whether anything was stored.
    fn resume(&mut self, wire: &mut Wire, codec: &Codec, store: &dyn Store) -> Result<bool> {
        let Some(record) = self.head.load::<WireRecord>(store)? else { return Ok(false) };
        let damaged = || damaged(format_args!("what waits on `{}`", self.name));
        record.time.into_iter().for_each(|time| wire.push(Message::Time(time)));
        self.head.space().scan(store, |rest, value| {
            if rest.is_empty() {
                return Ok(());
            }
            let place = keys::number(rest).ok_or_else(damaged)?;
            let (then, items): (_, Bytes) = postcard::from_bytes(&value).map_err(|_| damaged())?;
            match record::decode_message(codec, self.item_type, &items)? {
                Message::Items(batch) => wire.queue.restore(place, batch, then),
                _ => return Err(damaged()),
            }
            Ok(())
        })?;
        self.stored = wire.queue.places();
        record.end.into_iter().for_each(|end| wire.push(Message::End(end)));
        (wire.progress, wire.stalled) = (record.progress, record.stalled);
        if record.ended {
            wire.reading = Reading::Ended;
        }
        if record.cancelled {
            wire.demand = Demand::Cancelled;
        } else if !record.dormant {
            wire.demand = Demand::Open;
        }
        if let Side::Pipe(pipe) = &wire.from {
            pipe.set_demand(wire.demand);
        }
        Ok(true)
    }
}

/// Listing state runs the user's code.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
