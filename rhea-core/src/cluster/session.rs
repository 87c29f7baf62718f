//! One machine's contact with one peer: which run of it is there, how far, and whether it lives.

use std::collections::VecDeque;
use std::time::Duration;

use super::notice::Notice;
use crate::link::wire::{Body, CONTROL_LINK, FrameError, Packet};
use crate::link::{Kind, Parcel, Path, Receiver, Sender, Terms, earliest};
use crate::strategy::{Capacity, Lane};

/// A round-trip time is the least of this many pings, the first of which follow each other at once.
const SAMPLES: usize = 5;
/// The least time between two pings that no pong separates.
const PING_GAP: Duration = Duration::from_millis(25);
/// How many timeouts a run has to answer, once another claims its name.
const CHANCES: u32 = 8;
/// The most pings that wait for their answer to be sent.
const MAX_PONGS: usize = 8;

/// What a packet meant for the layers above.
#[derive(Debug)]
pub(super) enum Heard {
    Nothing,
    /// A run of the peer proved that it is alive. Any former run is gone.
    NewRun,
    /// Another process answers to the peer's name while its known run lives.
    Twin,
    /// The peer knows another process under our name.
    Taken,
    /// A frame of one of the plan's links.
    Link(Body),
}

#[derive(Debug)]
pub(super) struct Session {
    own: u64,
    down_after: Duration,
    run: Option<Run>,
    pub path: Path,
    sender: Sender,
    receiver: Receiver,
    /// Pongs to send: the incarnation that asked, and its stamp.
    pongs: VecDeque<(u64, Duration)>,
    /// A run that is owed the news that its name is taken.
    dismissal: Option<u64>,
    next_ping: Option<Duration>,
    last_ping: Option<Duration>,
    unanswered: u32,
    samples: VecDeque<Duration>,
    up: bool,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    incarnation: u64,
    since: Duration,
    heard: Duration,
    has_exited: bool,
    /// When another run answered to its name, unless it has answered a later ping.
    doubted: Option<Duration>,
    /// The last other run that answered to its name, and whether that one is turned away.
    rival: Option<(u64, bool)>,
}

impl Session {
    /// A session of the incarnation `own`, silent until `contact` is called or the peer speaks.
    pub fn new(own: u64, down_after: Duration, capacity: Capacity) -> Self {
        Self {
            own,
            down_after,
            run: None,
            path: Path::new(capacity),
            sender: Sender::new(Terms::control()),
            receiver: Receiver::new(Terms::control()),
            pongs: VecDeque::new(),
            dismissal: None,
            next_ping: None,
            last_ping: None,
            unanswered: 0,
            samples: VecDeque::new(),
            up: false,
        }
    }

    /// Starts calling the peer, if that has not begun.
    pub fn contact(&mut self, now: Duration) {
        self.next_ping.get_or_insert(now);
    }

    pub fn is_contacted(&self) -> bool {
        self.next_ping.is_some()
    }

    pub fn is_up(&self) -> bool {
        self.up
    }

    /// Whether its last run said that it was exiting.
    pub fn has_exited(&self) -> bool {
        self.run.is_some_and(|run| run.has_exited)
    }

    /// When the peer was last heard, if ever.
    pub fn heard(&self) -> Option<Duration> {
        self.run.map(|run| run.heard)
    }

    /// Whether `packet` comes from another run than the known one.
    pub fn is_from_stranger(&self, packet: &Packet) -> bool {
        self.run.is_none_or(|run| run.incarnation != packet.from)
    }

    pub fn rtt(&self) -> Option<Duration> {
        self.samples.iter().copied().min().filter(|_| self.samples.len() == SAMPLES)
    }

    /// Whether the peer has every notice.
    pub fn is_drained(&self) -> bool {
        self.sender.is_drained()
    }

    /// Queues a notice for the present run of the peer. With none known, it is not sent.
    pub fn tell(&mut self, now: Duration, notice: &Notice) {
        if self.run.is_some() {
            self.sender.send(now, Parcel { kind: Kind::Items, items: 0, bytes: notice.encode() });
        }
    }

    pub fn poll_notice(&mut self, now: Duration) -> Result<Option<Notice>, FrameError> {
        self.receiver.poll_parcel(now)?.map(|it| Notice::decode(&it.parcel.bytes)).transpose()
    }

    /// Ends any back-off, since a path has just come up.
    pub fn handle_reconnect(&mut self, now: Duration) {
        if self.is_contacted() {
            self.unanswered = 0;
            self.ping_soon(now);
        }
        self.sender.handle_reconnect(now);
    }

    /// Turns the twin away whenever it speaks, for as long as the known run is up.
    pub fn dismiss_twin(&mut self) {
        if let Some((twin, is_dismissed)) = self.run.as_mut().and_then(|run| run.rival.as_mut()) {
            (*is_dismissed, self.dismissal) = (true, Some(*twin));
        }
    }

    pub fn handle_packet(&mut self, now: Duration, packet: Packet) -> Result<Heard, FrameError> {
        if matches!(packet.body, Body::Taken) {
            if packet.to != self.own {
                return Ok(Heard::Nothing);
            }
            self.close();
            return Ok(Heard::Taken);
        }
        if self.up && self.run.is_some_and(|run| run.rival == Some((packet.from, true))) {
            self.dismissal = Some(packet.from);
            return Ok(Heard::Nothing);
        }
        if let Body::Ping { stamp } = packet.body
            && self.pongs.len() < MAX_PONGS
        {
            self.pongs.push_back((packet.from, stamp));
        }
        let mut heard = Heard::Nothing;
        if self.is_from_stranger(&packet) {
            // Only an answer to a ping sent since the known run was met proves a newer run.
            // A frame of an older one may have been delayed for any time.
            let since = self.run.map(|run| run.since);
            let proven = matches!(packet.body, Body::Pong { echo, .. } if Some(echo) > since);
            if !proven || packet.to != self.own || self.defend(now, packet.from) {
                self.ping_soon(now);
                return Ok(Heard::Nothing);
            }
            self.adopt(now, packet.from);
            heard = Heard::NewRun;
        }
        if packet.to != self.own || self.has_exited() {
            return Ok(heard);
        }
        let doubted = self.run.and_then(|run| run.doubted);
        let mut is_doubted = doubted.is_some();
        if matches!(packet.body, Body::Pong { echo, .. } if is_doubted && Some(echo) >= doubted) {
            (heard, is_doubted) = (Heard::Twin, false);
        }
        self.run =
            self.run.map(|run| Run { heard: now, doubted: doubted.filter(|_| is_doubted), ..run });
        if !std::mem::replace(&mut self.up, true) {
            self.sender.handle_reconnect(now);
        }
        match packet.body {
            Body::Ping { stamp } => self.path.observe_clock(now, stamp),
            Body::Pong { stamp, echo } => self.handle_pong(now, stamp, echo)?,
            Body::Segment(segment) if segment.link == CONTROL_LINK => {
                self.receiver.handle_segment(now, segment)?;
            }
            Body::Ack(ack) if ack.link == CONTROL_LINK => {
                self.sender.handle_ack(now, &ack, &mut self.path)?;
            }
            Body::Probe(probe) if probe.link == CONTROL_LINK => {
                self.receiver.handle_probe(now, probe);
            }
            Body::Bye => self.close(),
            body => heard = Heard::Link(body),
        }
        Ok(heard)
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.up &= self.down_at().is_some_and(|at| now < at);
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        let links = earliest(self.sender.poll_timeout(), self.receiver.poll_timeout());
        earliest(self.next_ping, earliest(links, self.down_at()).filter(|_| self.up))
    }

    pub fn poll_transmit(&mut self, now: Duration) -> Option<(Lane, Packet)> {
        // The ping goes first: its pong lets the peer accept what follows our pong.
        if self.next_ping.is_some_and(|at| at <= now) {
            self.next_ping = Some(now + self.ping_retry());
            self.last_ping = Some(now);
            self.unanswered = self.unanswered.saturating_add(1);
            return Some((Lane::Urgent, self.address(Body::Ping { stamp: now })));
        }
        if let Some((to, echo)) = self.pongs.pop_front() {
            let body = Body::Pong { stamp: now, echo };
            return Some((Lane::Urgent, Packet { from: self.own, to, body }));
        }
        if let Some(to) = self.dismissal.take() {
            return Some((Lane::Urgent, Packet { from: self.own, to, body: Body::Taken }));
        }
        if !self.up {
            return None;
        }
        let ack = self.receiver.poll_transmit(now, &self.path).map(|ack| (Lane::Urgent, ack));
        let (lane, body) = ack.or_else(|| self.sender.poll_transmit(now, &mut self.path))?;
        Some((lane, self.address(body)))
    }

    pub fn address(&self, body: Body) -> Packet {
        Packet { from: self.own, to: self.run.map_or(0, |run| run.incarnation), body }
    }

    /// Nothing more passes between this run and the peer's.
    fn close(&mut self) {
        self.run = self.run.map(|run| Run { has_exited: true, ..run });
        self.up = false;
    }

    /// Whether the known run may still be alive, although another has answered. A machine that is
    /// started twice by mistake must not be taken for one that restarted.
    fn defend(&mut self, now: Duration, rival: u64) -> bool {
        let patience = self.path.timeout(0) * CHANCES;
        let Some(run) = self.run.as_mut().filter(|_| self.up) else { return false };
        run.rival = Some((rival, false));
        now < *run.doubted.get_or_insert(now) + patience
    }

    fn adopt(&mut self, now: Duration, incarnation: u64) {
        self.run = Some(Run {
            incarnation,
            since: now,
            heard: now,
            has_exited: false,
            doubted: None,
            rival: None,
        });
        self.path.reset();
        self.sender = Sender::new(Terms::control());
        self.receiver = Receiver::new(Terms::control());
        self.samples.clear();
    }

    fn handle_pong(
        &mut self,
        now: Duration,
        stamp: Duration,
        echo: Duration,
    ) -> Result<(), FrameError> {
        let sample = now.checked_sub(echo).ok_or(FrameError::Invalid("echo"))?;
        self.path.observe_clock(now, stamp);
        self.path.measure(sample);
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        self.unanswered = 0;
        let pause = if self.samples.len() < SAMPLES { Duration::ZERO } else { self.heartbeat() };
        self.next_ping = Some(now + pause);
        Ok(())
    }

    fn ping_soon(&mut self, now: Duration) {
        let soon = self.last_ping.map_or(now, |last| now.max(last + PING_GAP));
        self.next_ping = earliest(self.next_ping, Some(soon));
    }

    fn heartbeat(&self) -> Duration {
        (self.down_after / 3).max(PING_GAP)
    }

    /// A peer that is up gets many chances before it counts as down. After that, back off.
    fn ping_retry(&self) -> Duration {
        let wait = match self.up {
            true => self.path.timeout(self.unanswered).min(self.heartbeat() / 4),
            false => (PING_GAP * (2 << self.unanswered.min(8))).min(self.heartbeat()),
        };
        wait.max(PING_GAP)
    }

    fn down_at(&self) -> Option<Duration> {
        self.heard().map(|heard| heard.saturating_add(self.down_after))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{millis, secs};

    fn session(incarnation: u64) -> Session {
        let mut session = Session::new(incarnation, secs(3), Capacity::new(1000, 10, 10_000));
        session.contact(Duration::ZERO);
        session
    }

    /// Lets `ours` talk with every one of `theirs` for a second. Returns what it made of that,
    /// and all that they sent.
    fn talk(
        start: Duration,
        ours: &mut Session,
        theirs: &mut [&mut Session],
    ) -> (Vec<Heard>, Vec<Packet>) {
        let (mut heard, mut sent) = (Vec::new(), Vec::new());
        for now in (0..1000).map(|step| start + millis(step)) {
            while let Some((_, packet)) = ours.poll_transmit(now) {
                for run in &mut *theirs {
                    run.handle_packet(now, packet.clone()).unwrap();
                }
            }
            for run in &mut *theirs {
                while let Some((_, packet)) = run.poll_transmit(now) {
                    sent.push(packet.clone());
                    heard.push(ours.handle_packet(now, packet).unwrap());
                }
            }
        }
        heard.retain(|heard| !matches!(heard, Heard::Nothing));
        (heard, sent)
    }

    #[test]
    fn a_restart_is_noticed_but_late_frames_of_the_former_run_are_not_one() {
        let mut ours = session(1);
        let (heard, late) = talk(secs(0), &mut ours, &mut [&mut session(2)]);
        assert!(matches!(heard[..], [Heard::NewRun]), "{heard:?}");
        let (heard, _) = talk(secs(1), &mut ours, &mut [&mut session(3)]);
        assert!(matches!(heard[..], [Heard::NewRun]), "{heard:?}");
        ours.handle_timeout(secs(60));
        for packet in late {
            assert!(matches!(ours.handle_packet(secs(60), packet), Ok(Heard::Nothing)));
        }
        assert_eq!(ours.address(Body::Bye).to, 3);
    }

    #[test]
    fn a_second_process_with_the_same_name_does_not_displace_the_first() {
        let (mut ours, mut first) = (session(1), session(2));
        talk(secs(0), &mut ours, &mut [&mut first]);
        let (heard, _) = talk(secs(1), &mut ours, &mut [&mut session(3), &mut first]);
        assert!(!heard.is_empty() && heard.iter().all(|it| matches!(it, Heard::Twin)), "{heard:?}");
        assert_eq!(ours.address(Body::Bye).to, 2);
    }
}
