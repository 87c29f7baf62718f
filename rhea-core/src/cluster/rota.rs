//! Which peers get a turn when a machine advances.
//!
//! A fleet's members may be thousands, so each has a turn only when a frame, a pipe or a timer of
//! its own calls for one. Every other peer has a turn each time.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::sync::lock;

#[derive(Default)]
pub(super) struct Rota {
    calls: Arc<Mutex<Calls>>,
    /// By peer.
    seats: Vec<Seat>,
    /// The peers that have no bell.
    regulars: Vec<usize>,
    deadlines: BTreeSet<(Duration, usize)>,
}

struct Seat {
    bell: Option<Waker>,
    deadline: Option<Duration>,
}

#[derive(Default)]
struct Calls {
    peers: BTreeSet<usize>,
    is_for_all: bool,
    machine: Option<Waker>,
}

/// The peers of one advance.
pub(super) struct Turns {
    calls: Arc<Mutex<Calls>>,
    /// In order, each with the waker that gets it another turn.
    pub wakers: Vec<(usize, Waker)>,
}

impl Rota {
    /// Gives `peer` a turn in the next advance.
    pub fn call(&self, peer: usize) {
        lock(&self.calls).peers.insert(peer);
    }

    pub fn call_all(&self) {
        lock(&self.calls).is_for_all = true;
    }

    /// Those whose turn it is among so many `peers`. A new one has a turn at once.
    pub fn turns(
        &mut self,
        now: Duration,
        (peers, is_member): (usize, impl Fn(usize) -> bool),
        waker: &Waker,
    ) -> Turns {
        let mut calls = lock(&self.calls);
        if !calls.machine.as_ref().is_some_and(|known| known.will_wake(waker)) {
            calls.machine = Some(waker.clone());
        }
        for peer in self.seats.len()..peers {
            let bell = || Arc::new(Bell { calls: self.calls.clone(), peer }).into();
            self.seats.push(Seat { bell: is_member(peer).then(bell), deadline: None });
            self.regulars.extend((!is_member(peer)).then_some(peer));
            calls.peers.insert(peer);
        }
        let with_waker =
            |peer: usize| (peer, self.seats[peer].bell.as_ref().unwrap_or(waker).clone());
        let wakers = if std::mem::take(&mut calls.is_for_all) {
            (0..peers).map(with_waker).collect()
        } else {
            let due = self.deadlines.iter().take_while(|(at, _)| *at <= now);
            calls.peers.extend(due.map(|(_, peer)| peer).chain(&self.regulars));
            calls.peers.iter().copied().map(with_waker).collect()
        };
        calls.peers.clear();
        Turns { calls: self.calls.clone(), wakers }
    }

    /// Says when `peer`, which has had its turn, needs the next.
    pub fn set_deadline(&mut self, peer: usize, deadline: Option<Duration>) {
        let former = std::mem::replace(&mut self.seats[peer].deadline, deadline);
        if former != deadline {
            former.inspect(|at| _ = self.deadlines.remove(&(*at, peer)));
            self.deadlines.extend(deadline.map(|at| (at, peer)));
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.deadlines.first().map(|(at, _)| *at)
    }
}

impl Turns {
    pub fn peers(&self) -> impl Iterator<Item = usize> {
        self.wakers.iter().map(|(peer, _)| *peer)
    }

    /// Has the machine advance again with every peer, since something concerns them all.
    pub fn wake_all(&self) {
        ring(&self.calls, |calls| calls.is_for_all = true);
    }
}

struct Bell {
    calls: Arc<Mutex<Calls>>,
    peer: usize,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        ring(&self.calls, |calls| _ = calls.peers.insert(self.peer));
    }
}

/// Wakes only after unlocking, since waking may advance the machine on this thread.
fn ring(calls: &Mutex<Calls>, note: impl FnOnce(&mut Calls)) {
    let mut calls = lock(calls);
    note(&mut calls);
    let machine = calls.machine.clone();
    drop(calls);
    machine.into_iter().for_each(Waker::wake);
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::secs;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }

    #[test]
    fn a_member_has_a_turn_only_for_a_call_a_wake_or_a_deadline() {
        let (mut rota, wakes) = (Rota::default(), Arc::new(Wakes::default()));
        let waker = Waker::from(wakes.clone());
        let turns = |rota: &mut Rota, now| rota.turns(secs(now), (1000, |peer| peer != 5), &waker);
        let peers = |rota: &mut Rota, now| Vec::from_iter(turns(rota, now).peers());
        let first = turns(&mut rota, 0);
        assert_eq!(first.peers().count(), 1000);
        assert_eq!(peers(&mut rota, 0), [5]);

        rota.call(700);
        first.wakers[3].1.wake_by_ref();
        rota.set_deadline(40, Some(secs(1)));
        rota.set_deadline(40, Some(secs(2)));
        assert_eq!((wakes.0.load(SeqCst), rota.poll_timeout()), (1, Some(secs(2))));
        assert_eq!(peers(&mut rota, 1), [3, 5, 700]);
        assert_eq!(peers(&mut rota, 2), [5, 40]);

        first.wake_all();
        assert_eq!((wakes.0.load(SeqCst), peers(&mut rota, 2).len()), (2, 1000));
    }
}
