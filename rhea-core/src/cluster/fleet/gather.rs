//! Merges the members' streams: their items as they come, and the least of their times.

use std::task::Waker;

use super::{Hub, Member, Presence, ROUNDS, Spoke};
use crate::executor::{Demand, End, Message, Pipe};
use crate::fleet::Junction;
use crate::{Error, Progress};

impl Hub {
    pub(super) fn gather(&mut self, is_stopping: bool, waker: &Waker) {
        let demand = self.end.pipe.demand(waker);
        if demand != self.demand {
            self.pass_up(demand);
        }
        if demand.is_closed() {
            self.ended = Some(End::Stop);
            return;
        }
        self.take_turns(waker);
        while let Some(member) = self.changed.pop_first() {
            let spoke = self.spokes.get(&member);
            self.times.set(member, spoke.map(|spoke| spoke.time(is_stopping)));
            match spoke.is_some_and(|spoke| spoke.is_stalled && spoke.end.is_none()) {
                true => self.stalled.insert(member),
                false => self.stalled.remove(&member),
            };
        }
        if let Some(met) = self.times.met().filter(|_| self.muster.is_none()) {
            // A member that joins or returns may be behind what has been announced.
            let progress = Progress { time: met.time.max(self.sent.time), ..met };
            if std::mem::replace(&mut self.sent, progress) != progress {
                _ = self.end.pipe.send(Message::Time(progress));
            }
        }
        let is_stalled = !self.stalled.is_empty();
        if std::mem::replace(&mut self.is_stalled, is_stalled) != is_stalled {
            _ = self.end.pipe.send(Message::Stalled(is_stalled));
        }
        self.ended = self.verdict(is_stopping);
        if let Some(end) = self.ended.clone() {
            self.pass_up(if end == End::Stop { Demand::Stopped } else { Demand::Cancelled });
            _ = self.end.pipe.send(Message::End(end));
        }
    }

    /// Removes a member, after passing on what it had delivered.
    pub(super) fn remove(&mut self, member: Member) {
        self.changed.insert(member);
        if let Some(mut spoke) = self.spokes.remove(&member).filter(|_| self.gathers()) {
            while spoke.forward(self.junction, &self.end.pipe, Waker::noop()) {}
        }
    }

    fn pass_up(&mut self, demand: Demand) {
        self.demand = demand;
        for spoke in self.spokes.values_mut() {
            spoke.dropped += spoke.pipe.set_demand(demand) as u64;
        }
    }

    /// Takes a message from each ready member in turn, while there is room.
    fn take_turns(&mut self, waker: &Waker) {
        self.look_at(None);
        for _ in 0..ROUNDS * self.ready.len() {
            let next = self.ready.range(self.turn..).next().or(self.ready.first());
            let Some(&member) = next.filter(|_| self.end.pipe.has_room(waker)) else { return };
            self.turn = Some(member.map_or(0, |peer| peer + 1));
            self.changed.insert(member);
            // A link fills its pipe in this same advance, so only the own copy needs to wake it.
            let waker = if member.is_none() { waker } else { Waker::noop() };
            let spoke = self.spokes.get_mut(&member);
            if !spoke.is_some_and(|spoke| spoke.forward(self.junction, &self.end.pipe, waker)) {
                self.ready.remove(&member);
            }
        }
        if !self.ready.is_empty() {
            waker.wake_by_ref();
        }
    }

    fn verdict(&self, is_stopping: bool) -> Option<End> {
        let spokes = || self.spokes.values();
        let is_complete = |spoke: &Spoke| spoke.end == Some(End::Complete);
        if !self.is_open && spokes().all(|spoke| is_complete(spoke) || spoke.failure().is_some()) {
            if spokes().any(is_complete) {
                return Some(End::Complete);
            }
            if let Some(first) = spokes().find_map(Spoke::failure).filter(|_| !self.can_return) {
                let error = Error::new(format!("the copy on every machine failed: {first}"));
                return Some(End::Error(error.at(&self.node.name, self.node.site)));
            }
        }
        (is_stopping && spokes().all(|spoke| spoke.end.is_some())).then_some(End::Stop)
    }
}

impl Spoke {
    /// Reads one message, and returns whether there was any.
    fn forward(&mut self, junction: Junction, out: &Pipe, waker: &Waker) -> bool {
        let message = self.pipe.receive(waker);
        let is_any = message.is_some();
        match message {
            Some(Message::Items(mut batch)) => {
                if let Junction::Gather(Some(tag)) = junction {
                    batch = tag(&mut batch, &self.machine);
                }
                self.dropped += out.send(Message::Items(batch)) as u64;
            }
            Some(Message::Time(progress)) => self.progress = progress,
            Some(Message::Stalled(is_stalled)) => self.is_stalled = is_stalled,
            Some(Message::End(end)) => self.end = Some(end),
            None => {}
        }
        is_any
    }

    /// A member that has nothing more to deliver holds no other back. A stop of this machine
    /// closes no window, so then each keeps its hold.
    fn time(&self, is_stopping: bool) -> Progress {
        let is_done = match self.end {
            Some(End::Stop) => false,
            Some(_) => true,
            None => self.presence != Presence::Expected && self.is_drained() && !is_stopping,
        };
        Progress { idle: self.progress.idle || is_done, ..self.progress }
    }

    fn is_drained(&self) -> bool {
        self.pipe.queued() == 0
    }

    fn failure(&self) -> Option<&Error> {
        match (&self.end, &self.presence) {
            (Some(End::Error(error)), _) => Some(error),
            (None, Presence::Failed(error)) if self.is_drained() => Some(error),
            _ => None,
        }
    }
}
