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
        if (0..ROUNDS).all(|_| self.take_one_each(waker)) {
            waker.wake_by_ref();
        }
        let times = self.spokes.values().map(|spoke| spoke.time(is_stopping));
        if let Some(met) = times.reduce(Progress::meet).filter(|_| self.muster.is_none()) {
            // A member that joins or returns may be behind what has been announced.
            let progress = Progress { time: met.time.max(self.sent.time), ..met };
            if std::mem::replace(&mut self.sent, progress) != progress {
                _ = self.end.pipe.send(Message::Time(progress));
            }
        }
        let is_stalled = self.spokes.values().any(|spoke| spoke.is_stalled && spoke.end.is_none());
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

    /// Gives each member a turn while there is room. Returns whether another round may find more.
    fn take_one_each(&mut self, waker: &Waker) -> bool {
        let (first, out, mut moved) = (self.turn, &self.end.pipe, false);
        let mut has_room = out.has_room(waker);
        for is_later_half in [true, false] {
            let half = self.spokes.iter_mut().filter(|(at, _)| (**at >= first) == is_later_half);
            for (&member, spoke) in half {
                if !has_room {
                    self.turn = member;
                    return false;
                }
                if spoke.forward(self.junction, out, waker) {
                    (moved, has_room) = (true, out.has_room(waker));
                }
            }
        }
        moved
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
