//! One edge out of a stretch, as the head merges it from the workers.

use std::collections::VecDeque;
use std::task::Waker;

use super::parcel::Note;
use super::workshop::Outlet;
use crate::executor::{Demand, End, Message, Pipe};
use crate::status::Counters;
use crate::{Error, Progress};

pub(super) struct Gather {
    outlet: Outlet,
    pipe: Pipe,
    /// Who sent each message that waits for room, and its weight. Their credit bounds it.
    waiting: VecDeque<(usize, usize, Message)>,
    lanes: Vec<Lane>,
    demand: Demand,
    progress: Progress,
    is_stalled: bool,
    /// The first error of any worker.
    error: Option<Error>,
    has_ended: bool,
}

/// What one worker has passed on.
#[derive(Clone)]
struct Lane {
    progress: Progress,
    is_stalled: bool,
    end: Option<End>,
    /// Credit that it has yet to be given back.
    owed: usize,
}

impl Gather {
    pub fn new(outlet: Outlet, pipe: Pipe, workers: usize) -> Self {
        let progress = Progress::START;
        let lane = Lane { progress, is_stalled: false, end: None, owed: 0 };
        Self {
            demand: outlet.demand,
            outlet,
            pipe,
            waiting: VecDeque::new(),
            lanes: vec![lane; workers],
            progress,
            is_stalled: false,
            error: None,
            has_ended: false,
        }
    }

    /// Returns the error that the other workers must hear of, if this is the first.
    pub fn handle(&mut self, worker: usize, weight: usize, message: Message) -> Option<Error> {
        let first = match &message {
            Message::End(End::Error(error)) if self.error.is_none() => Some(error.clone()),
            _ => None,
        };
        self.error = self.error.take().or_else(|| first.clone());
        self.waiting.push_back((worker, weight, message));
        first
    }

    pub fn is_done(&self) -> bool {
        self.has_ended || self.demand.is_closed()
    }

    /// Gives up: whatever comes from now on is dropped.
    pub fn abort(&mut self) {
        if !self.is_done() {
            _ = self.pipe.send(Message::End(End::Stop));
            self.has_ended = true;
        }
    }

    /// Passes on what there is room for, and adds to each worker's `notes`.
    pub fn advance(
        &mut self,
        outlet: usize,
        waker: &Waker,
        counters: &Counters,
        notes: &mut [Vec<Note>],
    ) {
        let demand = self.pipe.demand(waker);
        if std::mem::replace(&mut self.demand, demand) != demand {
            notes.iter_mut().for_each(|notes| notes.push(Note::Demand(outlet, demand)));
        }
        while let Some((.., message)) = self.waiting.front()
            && (self.has_ended
                || !matches!(message, Message::Items(_))
                || self.pipe.has_room(waker))
            && let Some((worker, weight, message)) = self.waiting.pop_front()
        {
            if let Message::Items(batch) = &message {
                counters.showcase.offer(self.outlet.edge.output, batch);
            }
            counters.dropped.add(self.pass_on(worker, message));
            let owed = &mut self.lanes[worker].owed;
            *owed = owed.saturating_add(weight);
            if *owed >= self.outlet.credit.div_ceil(2) {
                notes[worker].push(Note::Credit { outlet, weight: std::mem::take(owed) });
            }
        }
    }

    /// Returns how many items were dropped.
    fn pass_on(&mut self, worker: usize, message: Message) -> usize {
        let lane = &mut self.lanes[worker];
        match message {
            Message::Items(batch) if self.has_ended => return batch.count(),
            Message::Items(_) => return self.pipe.send(message),
            _ if self.has_ended => return 0,
            Message::Time(progress) => lane.progress = progress,
            Message::Stalled(is_stalled) => lane.is_stalled = is_stalled,
            Message::End(end) => (lane.end, lane.is_stalled) = (Some(end), false),
        }
        self.pass_on_marks();
        0
    }

    fn pass_on_marks(&mut self) {
        // Not `Progress::meet`: a worker that still seems idle may only be slower than the others.
        let holding = self.lanes.iter().filter(|lane| lane.end != Some(End::Complete));
        let least = holding
            .map(|lane| lane.progress)
            .reduce(|a, b| Progress { time: a.time.min(b.time), idle: a.idle && b.idle });
        if let Some(progress) = least.filter(|progress| *progress != self.progress) {
            self.progress = progress;
            _ = self.pipe.send(Message::Time(progress));
        }
        if self.lanes.iter().any(|lane| lane.is_stalled) != self.is_stalled {
            self.is_stalled = !self.is_stalled;
            _ = self.pipe.send(Message::Stalled(self.is_stalled));
        }
        if self.lanes.iter().all(|lane| lane.end.is_some()) {
            let is_stopped = self.lanes.iter().any(|lane| lane.end == Some(End::Stop));
            let otherwise = if is_stopped { End::Stop } else { End::Complete };
            _ = self.pipe.send(Message::End(self.error.clone().map_or(otherwise, End::Error)));
            self.has_ended = true;
        }
    }
}
