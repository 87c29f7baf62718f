//! The head of a pool, where the stretch's edges meet the rest of the flow.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use super::gather::Gather;
use super::parcel::{Note, Parcel, garbled};
use super::scatter::Scatter;
use super::seat::Ends;
use super::workshop::Workshop;
use crate::executor::Demand;
use crate::graph::NodeId;
use crate::status::{Counters, NodeStatus};
use crate::sync::lock;
use crate::{Moment, Result};

/// After any input and when the waker is woken, call [`run`](Self::run), and give each worker
/// its parcel. Go on until it [is done](Self::is_done).
pub struct Head {
    workshop: Arc<Workshop>,
    scatters: Vec<Scatter>,
    gathers: Vec<Gather>,
    counters: BTreeMap<NodeId, Arc<Counters>>,
    /// What each worker is to be told.
    notes: Vec<Vec<Note>>,
    unfinished: usize,
    is_stopping: bool,
    is_aborted: bool,
}

impl Head {
    pub(super) fn new(workshop: Arc<Workshop>, ends: &Ends, machines: &[String]) -> Self {
        let workers = machines.len();
        let fresh = |name: &String| NodeStatus { machine: name.clone(), ..NodeStatus::default() };
        for counters in ends.counters.values() {
            *lock(&counters.workers) = machines.iter().map(fresh).collect();
        }
        let inlets = workshop.inlets.iter().zip(&ends.inlets);
        let outlets = workshop.outlets.iter().zip(&ends.outlets);
        Self {
            scatters: inlets.map(|(&it, pipe)| Scatter::new(it, pipe.clone(), workers)).collect(),
            gathers: outlets.map(|(&it, pipe)| Gather::new(it, pipe.clone(), workers)).collect(),
            counters: ends.counters.clone(),
            notes: vec![Vec::new(); workers],
            unfinished: workers,
            is_stopping: false,
            is_aborted: false,
            workshop,
        }
    }

    /// Takes a parcel from a worker.
    pub fn handle(&mut self, Parcel { worker, notes }: Parcel) -> Result<()> {
        if worker >= self.notes.len() {
            return Err(garbled());
        }
        notes.into_iter().try_for_each(|note| self.handle_note(worker, note))
    }

    /// Has the workers stop or, if `gives_up`, give up and count what they hold as dropped.
    fn stop(&mut self, gives_up: bool) {
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.tell_all(&Note::Stop);
        }
        if gives_up && !std::mem::replace(&mut self.is_aborted, true) {
            self.tell_all(&Note::Abort);
            self.gathers.iter_mut().for_each(Gather::abort);
        }
    }

    /// Moves what it can, given how many rounds of each inlet every worker has `taken`.
    pub fn run(
        &mut self,
        taken: impl IntoIterator<Item = u64>,
        waker: &Waker,
    ) -> impl Iterator<Item = Parcel> {
        let Self { workshop, scatters, gathers, counters, notes, .. } = self;
        for (outlet, (gather, known)) in gathers.iter_mut().zip(&workshop.outlets).enumerate() {
            gather.advance(outlet, waker, &counters[&known.edge.from], notes);
        }
        let (now, limits) = (workshop.environment.clock.now(), &workshop.environment.limits);
        for (inlet, (scatter, rounds)) in scatters.iter_mut().zip(taken).enumerate() {
            scatter.handle_taken(now, rounds);
            while scatter.send_round((inlet, now), limits, waker, notes) {}
        }
        let pending = notes.iter_mut().enumerate().filter(|(_, notes)| !notes.is_empty());
        pending.map(|(worker, notes)| Parcel { worker, notes: std::mem::take(notes) })
    }

    /// Whether a machine of the pool has given up on its stop, so that items may be lost.
    pub fn has_given_up(&self) -> bool {
        self.is_aborted
    }

    /// When to call [`run`](Self::run) at the latest.
    pub fn deadline(&self) -> Option<Moment> {
        self.scatters.iter().filter_map(|scatter| scatter.wakes_at).min()
    }

    /// Whether the workers have finished, and all that they emitted has been handed on. Their last
    /// parcels, with their final counts, are still to come.
    pub fn is_done(&self) -> bool {
        self.unfinished == 0 && self.gathers.iter().all(Gather::is_done)
    }

    fn handle_note(&mut self, worker: usize, note: Note) -> Result<()> {
        let workshop = &self.workshop;
        match note {
            Note::Output { outlet, weight, message } => {
                let known = workshop.outlets.get(outlet).ok_or_else(garbled)?;
                let message = message.open(known.item_type, &workshop.codec);
                let message = message.map_err(workshop.blame(known.edge.from))?;
                if let Some(error) = self.gathers[outlet].handle(worker, weight, message) {
                    self.tell_all(&Note::Fail(outlet, error));
                }
            }
            Note::Demand(_, Demand::Dormant) => return Err(garbled()),
            Note::Demand(inlet, demand) => {
                let known = workshop.inlets.get(inlet).ok_or_else(garbled)?;
                self.scatters[inlet].handle_demand(worker, demand, &self.counters[&known.edge.to]);
            }
            Note::Tally(nodes) => {
                for (counters, status) in self.counters.values().zip(nodes) {
                    lock(&counters.workers)[worker] = status;
                }
            }
            Note::Finished => {
                self.unfinished = self.unfinished.checked_sub(1).ok_or_else(garbled)?
            }
            Note::Stop => self.stop(false),
            Note::Abort => self.stop(true),
            Note::Round { .. } | Note::Credit { .. } | Note::Fail(..) => return Err(garbled()),
        }
        Ok(())
    }

    fn tell_all(&mut self, note: &Note) {
        self.notes.iter_mut().for_each(|notes| notes.push(note.clone()));
    }
}
