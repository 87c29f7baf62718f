//! The state machine that a distribution drives.

mod exiting;
mod showing;
mod starting;

use std::num::NonZeroU64;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::control::{Control, Event};
use super::custody::{Custody, SavedPlan};
use super::ending::Stop;
use super::looking::Looking;
use super::notice::Notice;
use super::outline::Outline;
use super::peer::{Peer, Refusals};
use super::planning::Planning;
use super::rota::{Rota, Turns};
use super::work::Work;
use crate::Moment;
use crate::fleet::Roles;
use crate::link::earliest;
use crate::link::wire::{FrameError, MIN_FRAME_LIMIT, Packet};
use crate::replica::{Gossip, is_gossip};
use crate::share::Fragment;
use crate::strategy::{Capacity, Failure, Frame, Job, Lane};

/// How often counters that have changed go to the other machines.
const REPORT_EVERY: Duration = Duration::from_millis(900);
/// How often spare buffers that lie unused are freed. Heartbeats wake the machine for it.
const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// One run of one machine.
///
/// After any input, when the waker is woken and at [`poll_timeout`](Self::poll_timeout), call
/// [`advance`](Self::advance), then run what [`take_fragments`](Self::take_fragments) gives. Go on
/// until there is an [`outcome`](Self::outcome). The time comes from the job's clock.
pub struct Machine {
    job: Job,
    control: Control,
    rota: Rota,
    /// `None` if the plan is to be handed over.
    planning: Option<Planning>,
    /// If it has a store.
    saved_plan: Option<SavedPlan>,
    work: Option<Work>,
    fragments: Vec<Fragment>,
    frame_limit: usize,
    strangers: Refusals,
    looking: Looking,
    gossip: Gossip,
    started: Duration,
    /// The time of the last call of `advance`.
    advanced: Duration,
    next_report: Duration,
    next_sweep: Duration,
    stop: Option<Stop>,
    failure: Option<Failure>,
    /// What its stop has lost. Unlike a failure, that does not hasten its exit.
    loss: Option<Failure>,
    finished: Option<Duration>,
    has_exited: bool,
}

impl Machine {
    /// The machine `name` of `job`, on a connection of this `capacity`. The `incarnation` must
    /// differ from that of its every other run: choose it at random.
    pub fn new(mut job: Job, name: &str, incarnation: NonZeroU64, capacity: Capacity) -> Self {
        let now = job.clock.now().since(Moment::START);
        let roles = Roles::of(&job.graph, &job.config);
        let outline = Outline::of(&job, &roles);
        let (identity, program) = ((name, incarnation.get()), (outline, &*job.version));
        let mut control = Control::new(now, identity, program, (&job.config, roles), capacity);
        let frame_limit = capacity.frame_bytes.max(MIN_FRAME_LIMIT);
        // Machines in one process have clones of one job, and must share nothing.
        job.resources = Default::default();
        let gossip = Gossip::of(&job, name, incarnation.get(), frame_limit);
        control.gossips = job.machine.is_some() && gossip.is_active();
        Self {
            gossip,
            planning: Some(Planning::new(now, &job, &mut control)),
            saved_plan: None,
            job,
            control,
            rota: Rota::default(),
            work: None,
            fragments: Vec::new(),
            frame_limit,
            strangers: Refusals::default(),
            looking: Looking::default(),
            started: now,
            advanced: now,
            next_report: now,
            next_sweep: now + SWEEP_EVERY,
            stop: None,
            failure: None,
            loss: None,
            finished: None,
            has_exited: false,
        }
    }

    /// Has huge messages encoded and decoded by tasks that `spawn` runs on another thread, so that
    /// heartbeats and other links go on meanwhile.
    pub fn offload(&mut self, spawn: impl Fn(Box<dyn FnOnce() + Send>) + Send + Sync + 'static) {
        self.job.offload = Some(Arc::new(spawn));
    }

    /// Takes a frame from the machine `from`. One that is not right is refused and logged.
    pub fn handle_frame(&mut self, from: &str, frame: Frame) {
        let now = self.now();
        if is_gossip(&frame) {
            let refusal = self.gossip.handle_frame(from, &frame).err();
            return refusal.iter().for_each(|cause| self.strangers.note(now, from, cause));
        }
        let known = self.control.find(from).map(Ok);
        let peer = match known.unwrap_or_else(|| self.control.receive_caller(now, from)) {
            Ok(peer) => peer,
            Err(cause) => return self.strangers.note(now, from, &cause),
        };
        self.rota.call(peer);
        if !self.has_exited
            && let Err(cause) = self.accept(now, peer, frame)
        {
            self.control.peers[peer].refusals.note(now, from, &cause);
        }
    }

    /// A path of the transport came up, so whatever was backing off is tried again at once.
    pub fn handle_connected(&mut self) {
        let now = self.now();
        self.rota.call_all();
        for (at, peer) in self.control.peers.iter_mut().enumerate() {
            peer.session.handle_reconnect(now);
            self.work.iter_mut().for_each(|work| work.handle_reconnect(now, at));
        }
    }

    /// Does all that can be done now, and gives `send` each frame with the machine that it is for.
    pub fn advance(&mut self, waker: &Waker, send: &mut dyn FnMut(&str, Lane, Frame)) {
        if self.has_exited {
            return;
        }
        let now = self.now();
        self.advanced = now;
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_EVERY;
            crate::spare::free_idle();
        }
        self.gossip.advance(send);
        match self.gossip.take_failure() {
            Some(Failure::Setup(error)) => self.withdraw(error),
            Some(Failure::Flow(error)) => self.fail(error),
            None => {}
        }
        self.plan(now, waker);
        let shares = || self.work.iter().flat_map(Work::handles);
        let share_of = |node: &str| shares().find(|share| share.has_node(node)).cloned();
        for (to, look) in self.looking.advance(share_of, self.job.offload.as_ref(), waker) {
            if let Some(peer) = self.control.find(&to) {
                self.control.peers[peer].session.tell(now, &Notice::Look(look));
                self.rota.call(peer);
            }
        }
        let (was_steady, mut turns) = (self.is_steady(), self.turns(now, waker));
        self.advance_work(now, &turns, waker);
        if was_steady && !self.is_steady() {
            turns = self.turns(now, waker);
            // The links that this advance passed over have yet to learn of it.
            waker.wake_by_ref();
        }
        self.control.advance(now, &turns);
        for at in turns.peers() {
            let peer = &mut self.control.peers[at];
            while let Some((lane, packet)) = peer.session.poll_transmit(now) {
                send(&peer.name, lane, packet.encode());
            }
        }
        let mut send = |peer: &Peer, lane, body| {
            send(&peer.name, lane, peer.session.address(body).encode());
        };
        if let Some(work) = &mut self.work {
            work.transmit(now, (&mut self.control.peers, &turns), &mut send);
        }
        for at in turns.peers() {
            let peer = &self.control.peers[at];
            let links = self.work.as_ref().and_then(|work| work.poll_links(&self.job, (at, peer)));
            self.rota.set_deadline(at, earliest(peer.poll_timeout(), links));
        }
        if self.exit_time().is_some_and(|at| at <= now) {
            self.exit(&mut send);
        }
    }

    /// The fragments that have become this machine's to run.
    pub fn take_fragments(&mut self) -> Vec<Fragment> {
        let custody = self.work.as_mut().and_then(|work| work.custody.as_mut());
        self.fragments.extend(custody.into_iter().flat_map(Custody::take_fragments));
        std::mem::take(&mut self.fragments)
    }

    /// When to call [`advance`](Self::advance) at the latest.
    pub fn poll_timeout(&self) -> Option<Moment> {
        let Self { job, control, .. } = self;
        let deadlines = [
            self.rota.poll_timeout(),
            self.gossip.poll_timeout().map(|at| at.since(Moment::START)),
            (self.planning.as_ref().filter(|_| self.needs_plan()))
                .filter(|_| !self.saved_plan.as_ref().is_some_and(SavedPlan::is_pending))
                .and_then(|it| it.poll_timeout(job, control)),
            self.work.as_ref().and_then(|work| work.poll_timeout(&control.peers)),
            self.stop.and_then(|stop| stop.next_step(self.advanced)),
            self.exit_time().filter(|at| *at != Duration::MAX),
        ];
        let first = deadlines.into_iter().flatten().min().filter(|_| !self.has_exited);
        first.map(|at| Moment::START + at)
    }

    fn now(&self) -> Duration {
        self.job.clock.now().since(Moment::START)
    }

    /// Whether nothing is under way that could concern a member without calling it.
    fn is_steady(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.custody.is_none())
            && self.stop.is_none()
            && self.finished.is_none()
    }

    fn turns(&mut self, now: Duration, waker: &Waker) -> Turns {
        // A report reads every link anyway, and this notices the members that are given up.
        if !self.is_steady() || now >= self.next_report {
            self.rota.call_all();
        }
        let peers = &self.control.peers;
        self.rota.turns(now, (peers.len(), |at: usize| peers[at].only_copies), waker)
    }

    fn accept(&mut self, now: Duration, from: usize, frame: Frame) -> Result<(), FrameError> {
        let packet = Packet::decode(frame, self.frame_limit)?;
        let body = self.control.handle_packet(now, from, packet);
        while let Some(event) = self.control.poll_event() {
            self.handle_event(now, event);
        }
        match (body?, &mut self.work) {
            (Some(body), Some(work)) => {
                work.handle_body(now, &self.job, (from, &mut self.control.peers[from]), body)
            }
            _ => Ok(()),
        }
    }

    fn handle_event(&mut self, now: Duration, event: Event) {
        match (event, &mut self.work) {
            (Event::Plan { epoch, plan }, _) => self.run(epoch, plan, false),
            (Event::Restarted(peer), Some(work)) => {
                if let Err(error) = work.handle_restart(now, peer, &mut self.control, &self.job) {
                    self.fail(error);
                }
            }
            (Event::Returned(peer), Some(work)) => work.handle_reconnect(now, peer),
            (Event::Joined(at), Some(work)) => {
                work.attach((at, &self.control.peers[at]), &self.control.name, &self.job);
            }
            (Event::Forgotten(peer), Some(work)) => {
                work.detach(now, peer);
                self.rota.call(peer);
            }
            (Event::Restarted(_) | Event::Returned(_), None) => {}
            (Event::Joined(_) | Event::Forgotten(_), None) => {}
            (Event::Look(from, look), _) => {
                self.looking.handle(Some(self.control.peers[from].name.clone()), look);
            }
            (Event::Failed(failure), _) => self.fail_everywhere(failure),
            (Event::Excluded(error), _) => {
                self.saved_plan.iter_mut().for_each(SavedPlan::give_way);
                self.withdraw(error);
            }
        }
    }

    fn custody(&self) -> Option<&Custody> {
        self.work.as_ref()?.custody.as_ref()
    }

    fn advance_work(&mut self, now: Duration, turns: &Turns, waker: &Waker) {
        let mut is_finished = self.stop.is_some();
        if let Some(handle) = self.work.as_ref().map(|work| work.handle.clone()) {
            handle.watch(waker);
            is_finished = self.advance_links(now, turns, waker);
            // Read last: a fragment records its error before it counts as done.
            let error = self.work.as_ref().and_then(|work| work.copy_failure(turns));
            let error = error.or_else(|| handle.error()).or_else(|| self.custody()?.error());
            if let Some(error) = error.filter(|_| self.failure.is_none()) {
                self.fail(error);
                waker.wake_by_ref();
            }
        }
        if self.finished.is_some() {
            return;
        }
        if is_finished || self.stop.is_some_and(|stop| now >= stop.deadline) {
            self.finished = Some(now);
            if let Some(Err(loss)) = self.work.as_ref().map(Work::account_for_stop)
                && self.stop.is_some()
            {
                self.loss = Some(Failure::Flow(loss));
            }
            self.custody().into_iter().for_each(|custody| custody.log_ending(&self.job));
            self.control.finish(now, self.report(), self.stop.is_some());
        } else if now >= self.next_report && !self.control.peers.is_empty() {
            // Heartbeats wake the machine often enough, so this needs no timer of its own.
            self.next_report = now + REPORT_EVERY;
            self.control.share(self.report());
        }
    }

    /// Returns whether all the work is done.
    fn advance_links(&mut self, now: Duration, turns: &Turns, waker: &Waker) -> bool {
        let Some(work) = &mut self.work else { return false };
        if self.stop.is_some_and(|stop| now >= stop.abort) && !work.handle.is_done() {
            work.abort(now);
        }
        let mut is_stopped = work.advance(
            now,
            &self.job,
            &mut self.control.peers,
            self.stop.as_ref(),
            (turns, waker),
        );
        if let Some(custody) = &mut work.custody {
            is_stopped |=
                custody.advance(now, &self.job, &mut self.control, self.stop.as_ref(), waker);
        }
        let is_finished = work.is_finished(&self.job, &self.control.peers);
        if is_stopped && self.stop.is_none() {
            self.stop();
            waker.wake_by_ref();
        }
        is_finished
    }
}
