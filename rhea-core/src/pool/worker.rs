//! One worker of a pool: an executor of the stretch, for a share of the keys.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use super::parcel::{Note, Parcel, Payload, garbled};
use super::tally::Tally;
use super::workshop::Workshop;
use crate::executor::{Blueprint, Demand, End, Executor, Message, Pipe, Step};
use crate::graph::NodeId;
use crate::{Error, Moment, Result};

/// The weight of a batch that fills its byte budget. Any message weighs one more.
const FULL_BATCH: usize = 16;
/// More credit for a worker that an error waits for. It must come to rest without waiting for any
/// consumer, since that consumer may be waiting for the input that the worker now holds back.
const OVERDRAFT: usize = 1024;

/// After any input, when the waker is woken and at the moment that it names, call
/// [`run`](Self::run). Then give the head [`take_parcel`](Self::take_parcel), and tell it of
/// [`taken`](Self::taken). When the head has no more to send, call [`close`](Self::close).
pub struct Worker {
    workshop: Arc<Workshop>,
    number: usize,
    executor: Executor,
    inlets: Vec<Inlet>,
    outlets: Vec<Outlet>,
    tally: Tally,
    notes: Vec<Note>,
    is_stopping: bool,
    has_finished: bool,
}

struct Inlet {
    pipe: Pipe,
    /// The head's window bounds it.
    rounds: VecDeque<Vec<Message>>,
    taken: u64,
    /// How many rounds had come when it last heard of another worker's error.
    before_error: u64,
    demand: Demand,
}

struct Outlet {
    pipe: Pipe,
    /// The weight that the head has yet to give back.
    spent: usize,
    /// The error of another worker.
    failure: Option<Error>,
    is_over: bool,
}

impl Worker {
    pub(super) fn new(workshop: &Arc<Workshop>, number: usize, machine: &str) -> Self {
        let Workshop { graph, stretch, environment, inlets, outlets, .. } = &**workshop;
        let mut blueprint = Blueprint::new(graph, environment);
        let executor = blueprint.executor(&stretch.nodes);
        let inlets = inlets.iter().map(|inlet| {
            let (pipe, demand) = (blueprint.pipe(inlet.edge), inlet.demand);
            Inlet { pipe, rounds: VecDeque::new(), taken: 0, before_error: 0, demand }
        });
        let inlets = inlets.collect();
        let outlets = outlets.iter().map(|outlet| Outlet {
            pipe: blueprint.pipe(outlet.edge),
            spent: 0,
            failure: None,
            is_over: false,
        });
        let outlets = outlets.collect();
        let (tally, workshop) =
            (Tally::new(workshop, machine, &blueprint, &executor), workshop.clone());
        Self {
            workshop,
            number,
            executor,
            inlets,
            outlets,
            tally,
            notes: Vec::new(),
            is_stopping: false,
            has_finished: false,
        }
    }

    /// Takes a parcel from the head.
    pub fn handle(&mut self, parcel: Parcel) -> Result<()> {
        parcel.notes.into_iter().try_for_each(|note| self.handle_note(note))
    }

    /// Tells the head that this worker's machine stops or, if `gives_up`, gives up.
    pub fn announce_stop(&mut self, gives_up: bool) {
        self.notes.push(if gives_up { Note::Abort } else { Note::Stop });
    }

    /// Whether some machine of the pool stops. This one must then stop too: on the head's, that
    /// ends the stretch's inputs behind what they have emitted.
    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// Gives every node one turn, and says when to call again. It is never [`Step::Done`].
    pub fn run(&mut self, waker: &Waker) -> Step {
        let mut moved = self.feed(waker);
        let step = self.executor.run(waker);
        self.tally.after_round(&self.executor, step);
        moved |= step == Step::Again;
        moved |= self.drain(waker);
        if !moved {
            moved |= self.fail_outlets();
        }
        for (number, inlet) in self.inlets.iter_mut().enumerate() {
            let demand = inlet.pipe.demand(waker);
            if std::mem::replace(&mut inlet.demand, demand) != demand {
                self.notes.push(Note::Demand(number, demand));
            }
        }
        let is_drained = self.outlets.iter().all(|outlet| outlet.is_over);
        if step == Step::Done && is_drained && !std::mem::replace(&mut self.has_finished, true) {
            self.notes.push(Note::Finished);
        }
        self.notes.extend(self.tally.news().map(Note::Tally));
        match step {
            _ if moved => Step::Again,
            Step::Wait(Some(deadline)) => Step::Wait(Some(deadline.min(self.tally.due))),
            _ => Step::Wait(Some(self.tally.due)),
        }
    }

    /// How many rounds it has taken, by inlet.
    pub fn taken(&self) -> impl Iterator<Item = u64> + '_ {
        self.inlets.iter().map(|inlet| inlet.taken)
    }

    /// What it has to tell the head.
    pub fn take_parcel(&mut self) -> Option<Parcel> {
        let notes = std::mem::take(&mut self.notes);
        (!notes.is_empty()).then_some(Parcel { worker: self.number, notes })
    }

    /// Its last parcel, with its final counts.
    pub fn close(mut self) -> Option<Parcel> {
        self.feed(Waker::noop());
        self.tally.due = Moment::START;
        self.notes.extend(self.tally.news().map(Note::Tally));
        self.take_parcel()
    }

    fn handle_note(&mut self, note: Note) -> Result<()> {
        let Self { workshop, outlets, .. } = self;
        match note {
            Note::Round { inlet, messages } => {
                let known = workshop.inlets.get(inlet).ok_or_else(garbled)?;
                let messages =
                    messages.into_iter().map(|it| it.open(known.item_type, &workshop.codec));
                let messages =
                    messages.collect::<Result<_>>().map_err(workshop.blame(known.edge.to))?;
                self.inlets[inlet].rounds.push_back(messages);
            }
            Note::Credit { outlet, weight } => {
                let outlet = outlets.get_mut(outlet).ok_or_else(garbled)?;
                outlet.spent = outlet.spent.saturating_sub(weight);
            }
            Note::Demand(outlet, demand) => {
                let own = outlets.get_mut(outlet).ok_or_else(garbled)?;
                own.is_over |= demand.is_closed();
                let (dropped, node) =
                    (own.pipe.set_demand(demand), workshop.outlets[outlet].edge.from);
                self.count_dropped(node, dropped);
            }
            Note::Fail(outlet, error) => {
                outlets.get_mut(outlet).ok_or_else(garbled)?.failure = Some(error);
                for inlet in &mut self.inlets {
                    inlet.before_error = inlet.taken + inlet.rounds.len() as u64;
                }
            }
            Note::Stop => {
                self.is_stopping = true;
                self.executor.stop();
            }
            Note::Abort => self.executor.abort(),
            Note::Output { .. } | Note::Tally(_) | Note::Finished => return Err(garbled()),
        }
        Ok(())
    }

    /// Moves rounds into the executor's pipes while they have room. Returns whether any moved.
    fn feed(&mut self, waker: &Waker) -> bool {
        let (mut moved, is_failing) = (false, self.is_failing());
        for number in 0..self.inlets.len() {
            let (inlet, mut dropped) = (&mut self.inlets[number], 0);
            while !inlet.rounds.is_empty()
                && (!is_failing || inlet.taken < inlet.before_error)
                && inlet.pipe.has_room(waker)
            {
                let round = inlet.rounds.pop_front().into_iter().flatten();
                dropped += round.map(|message| inlet.pipe.send(message)).sum::<usize>();
                (inlet.taken, moved) = (inlet.taken + 1, true);
            }
            self.count_dropped(self.workshop.inlets[number].edge.to, dropped);
        }
        moved
    }

    /// Sends what the executor has emitted, as far as credit goes. Returns whether there was any.
    fn drain(&mut self, waker: &Waker) -> bool {
        let batch_bytes = self.workshop.environment.limits.batch_bytes;
        let (overdraft, before) = (if self.is_failing() { OVERDRAFT } else { 0 }, self.notes.len());
        let outlets = self.outlets.iter_mut().zip(&self.workshop.outlets);
        for (number, (outlet, known)) in outlets.enumerate() {
            while !outlet.is_over
                && outlet.spent < known.credit + overdraft
                && let Some(message) = outlet.pipe.receive(waker)
            {
                let bytes = if let Message::Items(batch) = &message { batch.bytes() } else { 0 };
                let weight = 1 + bytes / batch_bytes.div_ceil(FULL_BATCH).max(1);
                outlet.spent += weight;
                outlet.is_over = matches!(message, Message::End(_));
                let message = Payload::Whole(message);
                self.notes.push(Note::Output { outlet: number, weight, message });
            }
        }
        self.notes.len() > before
    }

    /// Whether another worker has failed, and this one is finishing what it was sent until then.
    fn is_failing(&self) -> bool {
        self.outlets.iter().any(|outlet| outlet.failure.is_some() && !outlet.is_over)
    }

    /// Ends the outlets on which another worker has failed. Returns whether there were any.
    fn fail_outlets(&mut self) -> bool {
        let mut failed = false;
        for (number, outlet) in self.outlets.iter_mut().enumerate().filter(|(_, it)| !it.is_over) {
            let Some(error) = outlet.failure.take() else { continue };
            outlet.pipe.set_demand(Demand::Cancelled);
            let message = Payload::Whole(Message::End(End::Error(error)));
            self.notes.push(Note::Output { outlet: number, weight: 0, message });
            (outlet.is_over, failed) = (true, true);
        }
        failed
    }

    fn count_dropped(&self, node: NodeId, count: usize) {
        if count > 0 {
            self.tally.counters[&node].dropped.add(count);
        }
    }
}
