//! Gives every member each message of one stream.

use std::task::Waker;

use super::{Hub, Presence, ROUNDS, Spoke};
use crate::executor::{Demand, End, Message};

impl Hub {
    pub(super) fn broadcast(&mut self, waker: &Waker) {
        let wants = || self.spokes.values().map(|spoke| spoke.pipe.demand(waker));
        if !self.is_open && wants().all(Demand::is_closed) {
            let is_stopped = wants().any(|demand| demand == Demand::Stopped);
            self.end.pipe.set_demand(if is_stopped { Demand::Stopped } else { Demand::Cancelled });
            self.ended = Some(if is_stopped { End::Stop } else { End::Complete });
            return;
        }
        if !self.end.open && wants().any(|demand| demand == Demand::Open) {
            self.end.pipe.set_demand(Demand::Open);
        }
        for _ in 0..ROUNDS {
            if self.muster.is_some()
                || self.end.pipe.is_empty(waker)
                || self.spokes.values().any(|spoke| spoke.holds_up(waker))
            {
                return;
            }
            let Some(message) = self.end.pipe.receive(waker) else { return };
            for spoke in self.spokes.values_mut() {
                match &message {
                    Message::Items(batch) if !spoke.pipe.has_room(waker) => {
                        spoke.dropped += batch.count() as u64;
                    }
                    _ => spoke.send(message.clone()),
                }
            }
            if let Message::End(end) = message {
                self.ended = Some(end);
                return;
            }
        }
        waker.wake_by_ref();
    }
}

impl Spoke {
    fn holds_up(&self, waker: &Waker) -> bool {
        self.presence == Presence::Expected && !self.pipe.has_room(waker)
    }
}
