//! One machine's gossip, as a state machine with no socket or timer of its own.
//!
//! Each round it sends the join of what is new to two machines, which pass on what was new to
//! them. That misses a few, so it also compares digests with a random machine, and repairs what
//! differs. Nothing is acknowledged or sent again, and no machine keeps a session with another.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;

use super::cell::Cell;
use super::placement::declarations;
use super::wire::{Assemblies, Message, Step, Summary};
use super::{Replicas, lock, repair};
use crate::config::Config;
use crate::strategy::{Failure, Frame, Job, Lane};
use crate::{Error, Moment, Result, millis, secs};

const FANOUT: usize = 2;
/// With nothing changing, digests go once in this many rounds.
const QUIET_ROUNDS: u32 = 5;
/// A digest costs time for each part, so a repair waits a round for each this many.
const PARTS_A_ROUND: usize = 4096;
/// A time to live spans at least this many rounds.
const ROUNDS_A_LIFE: u32 = 20;
/// One step sends no more parts past this many bytes. Later repairs send the others.
const MAX_STEP_BYTES: usize = 1 << 20;
/// Larger frames take the bulk lane, so that they delay no heartbeat.
const MAX_URGENT: usize = 4096;
/// A clash ends a machine only this soon after its start. Later on, it is logged.
const PROBATION: Duration = secs(60);
/// Machines that start within this of each other are equally new.
const SAME_START: Duration = secs(1);

/// After any input, and at [`poll_timeout`](Self::poll_timeout), call [`advance`](Self::advance).
pub(crate) struct Gossip {
    replicas: Replicas,
    round: Duration,
    frame_limit: usize,
    max_parts: usize,
    started: Moment,
    next_round: Moment,
    rounds_since_repair: u32,
    /// The sum of the revisions at the last digest, and the most parts that it covered.
    repaired: (u64, usize),
    /// Whether a digest has differed since then.
    is_behind: bool,
    assemblies: Assemblies,
    next_message: u32,
    outbox: Vec<(Arc<str>, Frame)>,
    /// The variables whose clash has been logged.
    clashes: BTreeSet<String>,
    failure: Option<Failure>,
}

impl Gossip {
    pub fn new(replicas: Replicas, config: &Config, frame_limit: usize) -> Self {
        let others = config.machines.keys().chain(config.replication.peers.keys());
        others.for_each(|name| replicas.meet(name));
        lock(&replicas.0.peers).keep_all();
        Self {
            round: config.replication.round.max(millis(1)),
            frame_limit,
            max_parts: config.limits.max_keys,
            started: replicas.now(),
            next_round: replicas.now(),
            rounds_since_repair: QUIET_ROUNDS,
            repaired: (0, 0),
            is_behind: false,
            assemblies: Assemblies::default(),
            next_message: replicas.0.run as u32,
            outbox: Vec::new(),
            clashes: BTreeSet::new(),
            failure: None,
            replicas,
        }
    }

    /// That of a machine of `job`, which holds every variable, whichever nodes it runs.
    pub fn of(job: &Job, machine: &str, incarnation: u64, frame_limit: usize) -> Self {
        let make = || Replicas::new(machine, incarnation, job.clock.clone());
        let replicas = Replicas::clone(&job.resources.get_or_make(make));
        let declared = declarations(&job.graph).try_for_each(|it| replicas.declare(it).map(drop));
        let failure = declared.err().map(Failure::Setup);
        Self { failure, ..Self::new(replicas, &job.config, frame_limit) }
    }

    pub fn replicas(&self) -> &Replicas {
        &self.replicas
    }

    /// Takes a frame, or says why it is refused.
    pub fn handle_frame(&mut self, from: &str, frame: &Frame) -> Result<()> {
        let message = Message::decode(frame, self.frame_limit).map_err(Error::new)?;
        self.replicas.meet(from);
        if from != self.replicas.0.machine {
            lock(&self.replicas.0.peers).heard(from);
        }
        let Some(message) = self.assemblies.complete(from, message).map_err(Error::new)? else {
            return Ok(());
        };
        self.guarded(|gossip| gossip.handle_message(&from.into(), message))
    }

    /// Plays a round if one is due, and gives `send` each frame with the machine that it is for.
    pub fn advance(&mut self, send: &mut dyn FnMut(&str, Lane, Frame)) {
        let now = self.replicas.now();
        if now >= self.next_round && self.is_active() {
            self.next_round = now + self.round;
            if let Err(error) = self.guarded(|gossip| gossip.play_round(now)) {
                self.failure.get_or_insert(Failure::Flow(error));
            }
        }
        for (to, frame) in self.outbox.drain(..) {
            send(&to, if frame.len() <= MAX_URGENT { Lane::Urgent } else { Lane::Bulk }, frame);
        }
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        self.is_active().then_some(self.next_round)
    }

    /// Why this machine cannot go on.
    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    /// Whether a write of this machine may be known to no other.
    pub fn has_unconfirmed_writes(&self) -> bool {
        self.is_active() && self.shared().iter().any(|cell| cell.is_unconfirmed.load(SeqCst))
    }

    /// Whether it has a replicated variable, and knows of a machine to share it with.
    pub fn is_active(&self) -> bool {
        self.replicas.0.has_peers.load(SeqCst)
            && lock(&self.replicas.0.cells).values().any(|cell| cell.declaration.is_replicated)
    }

    fn shared(&self) -> Vec<Arc<Cell>> {
        self.replicas.cells().into_iter().filter(|cell| cell.declaration.is_replicated).collect()
    }

    /// Merges and aggregates are the user's code.
    fn guarded(&mut self, act: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| act(self))).unwrap_or_else(|panic| {
            let error = Error::new(format!("a variable's code {}", Error::from_panic(&*panic)));
            self.failure.get_or_insert(Failure::Flow(error));
            Ok(())
        })
    }

    fn play_round(&mut self, now: Moment) -> Result<()> {
        let cells = self.shared();
        let listeners = lock(&self.replicas.0.peers).some_recent(FANOUT);
        for cell in &cells {
            if let Some(life) = cell.declaration.time_to_live {
                self.next_round = self.next_round.min(now + life / ROUNDS_A_LIFE);
            }
            self.replicas.refresh(cell)?;
            let parts = cell.with(|holding| holding.take_fresh(now))?;
            self.send_step(&listeners, cell, Step::Parts { is_news: true, parts });
            let asked = self.replicas.to_survey(cell);
            if !asked.is_empty() {
                self.send_digest(&asked, std::slice::from_ref(cell), false);
            }
        }
        let revision = cells.iter().map(|cell| cell.revision()).sum();
        let is_busy =
            self.is_behind || revision != self.repaired.0 || self.has_unconfirmed_writes();
        let pause = if is_busy || listeners.is_empty() { 1 } else { QUIET_ROUNDS };
        self.rounds_since_repair += 1;
        if self.rounds_since_repair >= pause + (self.repaired.1 / PARTS_A_ROUND) as u32 {
            let parts = cells.iter().map(|cell| (cell.index().len(), cell.id())).max();
            let (parts, largest) = parts.unwrap_or_default();
            if parts > self.max_parts {
                let what = format!("the entries of variable `{largest}`");
                return Err(Error::cap(&what, "max_keys", self.max_parts));
            }
            (self.rounds_since_repair, self.repaired, self.is_behind) =
                (0, (revision, parts), false);
            let partners = lock(&self.replicas.0.peers).for_repair();
            self.send_digest(&partners, &cells, false);
        }
        Ok(())
    }

    fn handle_message(&mut self, from: &Arc<str>, message: Message) -> Result<()> {
        let to = std::slice::from_ref(from);
        match message {
            Message::Digest { is_answer, summaries, acquaintance } => {
                acquaintance.iter().for_each(|name| self.replicas.meet(name));
                self.handle_digest(from, is_answer, &summaries)?;
            }
            Message::About { id, kind, step } => {
                // One of another type is reported when the digests meet.
                if let Some(cell) = self.find(&id).filter(|it| it.declaration.kind_tag() == kind) {
                    self.replicas.refresh(&cell)?;
                    for answer in repair::answer(self.replicas.now(), &cell, step)? {
                        self.send_step(to, &cell, answer);
                    }
                }
            }
            Message::Clash { is_answer, id, kind, uptime_millis } => {
                if let Some(cell) = self.find(&id).filter(|it| it.declaration.kind.full != kind) {
                    if !is_answer {
                        self.send_clash(from, &cell, true);
                    }
                    self.handle_clash(from, &cell, &kind, millis(uptime_millis));
                }
            }
            Message::Chunk { .. } => return Err("it has a chunk inside a chunk".into()),
        }
        Ok(())
    }

    fn handle_digest(
        &mut self,
        from: &Arc<str>,
        is_answer: bool,
        theirs: &[Summary],
    ) -> Result<()> {
        let (to, cells) = (std::slice::from_ref(from), self.shared());
        for cell in &cells {
            let summary = theirs.iter().find(|summary| summary.id == cell.id());
            if is_answer || summary.is_some() {
                lock(&cell.survey).note(from, summary.map(|summary| summary.digest));
            }
            let Some(summary) = summary else { continue };
            if summary.kind != cell.declaration.kind_tag() {
                self.send_clash(from, cell, false);
                continue;
            }
            self.replicas.refresh(cell)?;
            let (revision, index) = (cell.revision(), cell.index());
            if summary.digest != index.digest {
                self.is_behind = true;
                if !is_answer {
                    let salt = lock(&self.replicas.0.peers).rng.u32(..);
                    self.send_step(to, cell, index.open(salt, summary.parts as usize));
                }
            } else if cell.is_unconfirmed.swap(false, SeqCst) && cell.revision() != revision {
                cell.is_unconfirmed.store(true, SeqCst);
            }
        }
        if !is_answer {
            self.send_digest(to, &cells, true);
        }
        Ok(())
    }

    /// The newcomer leaves. A fleet that is at work must not end for another program's mistake.
    fn handle_clash(&mut self, from: &str, cell: &Cell, kind: &str, their_uptime: Duration) {
        let (uptime, own) = (self.replicas.now().since(self.started), &cell.declaration);
        let kind: String = kind.chars().filter(|it| !it.is_control()).take(200).collect();
        let error = Error::new(format!(
            "variable `{}` is a `{}` here ({}), but a `{kind}` on machine `{from}`",
            own.id, own.kind.full, own.site
        ))
        .help("declare it with one type in every flow of the namespace, or give it another id");
        if uptime < PROBATION && uptime <= their_uptime.saturating_add(SAME_START) {
            self.failure.get_or_insert(Failure::Setup(error));
        } else if self.clashes.insert(own.id.clone()) {
            tracing::error!("{error}");
        }
    }

    fn find(&self, id: &str) -> Option<Arc<Cell>> {
        self.replicas.cell(id).filter(|cell| cell.declaration.is_replicated)
    }

    fn send_digest(&mut self, to: &[Arc<str>], cells: &[Arc<Cell>], is_answer: bool) {
        let summaries = cells.iter().map(|cell| {
            let (index, kind) = (cell.index(), cell.declaration.kind_tag());
            Summary { id: cell.id().into(), kind, parts: index.len() as u32, digest: index.digest }
        });
        let summaries = summaries.collect();
        let acquaintance = lock(&self.replicas.0.peers).some_recent(1).pop();
        let acquaintance = acquaintance.map(|name| name.to_string());
        self.send(to, &Message::Digest { is_answer, summaries, acquaintance });
    }

    fn send_clash(&mut self, to: &Arc<str>, cell: &Cell, is_answer: bool) {
        let (id, kind) = (cell.id().into(), cell.declaration.kind.full.clone());
        let uptime_millis = self.replicas.now().since(self.started).as_millis() as u64;
        self.send(std::slice::from_ref(to), &Message::Clash { is_answer, id, kind, uptime_millis });
    }

    fn send_step(&mut self, to: &[Arc<str>], cell: &Cell, step: Step) {
        let steps = match step {
            Step::Parts { is_news, mut parts } => {
                // In a new order each time, so that parts which keep changing starve no other.
                lock(&self.replicas.0.peers).rng.shuffle(&mut parts);
                let room =
                    self.frame_limit.min(MAX_STEP_BYTES).saturating_sub(cell.id().len() + 24);
                pack(parts, room).into_iter().map(|parts| Step::Parts { is_news, parts }).collect()
            }
            other => vec![other],
        };
        let kind = cell.declaration.kind_tag();
        for step in steps {
            self.send(to, &Message::About { id: cell.id().into(), kind, step });
        }
    }

    fn send(&mut self, to: &[Arc<str>], message: &Message) {
        self.next_message = self.next_message.wrapping_add(1);
        for frame in message.encode(self.frame_limit, self.next_message) {
            self.outbox.extend(to.iter().map(|to| (to.clone(), frame.clone())));
        }
    }
}

/// Groups parts so that each group fits in `room`, unless it is one part that does not.
fn pack(parts: Vec<Bytes>, room: usize) -> Vec<Vec<Bytes>> {
    const LENGTH_PREFIX: usize = 4;
    let (mut groups, mut left, mut total) = (Vec::<Vec<Bytes>>::new(), 0, 0);
    for part in parts {
        let size = part.len() + LENGTH_PREFIX;
        match groups.last_mut() {
            _ if total >= MAX_STEP_BYTES => break,
            Some(group) if size <= left => group.push(part),
            _ => {
                groups.push(vec![part]);
                left = room;
            }
        }
        (left, total) = (left.saturating_sub(size), total + size);
    }
    groups
}

impl Replicas {
    /// Notes that there is a machine of this name.
    pub(super) fn meet(&self, name: &str) {
        if name != self.0.machine {
            lock(&self.0.peers).learn(name);
            self.0.has_peers.store(true, SeqCst);
        }
    }
}
