//! An edge that leaves this machine: a fragment's pipe, joined to the sending end of a link.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::task::Waker;
use std::time::Duration;

use super::ending::Stop;
use super::notice::Tally;
use super::peer::{Peer, Standing};
use crate::batch::Batch;
use crate::executor::{self, End, Message};
use crate::graph::Node;
use crate::link::{Demand, Kind, Parcel, Path, Sender, Terms};
use crate::share::LinkEnd;
use crate::strategy::Job;
use crate::{Error, Moment, Result};

/// The most messages encoded in one turn, so that frames and other links are not kept waiting.
const MESSAGES_PER_TURN: usize = 8;
/// After this many times `down_after`, an end that was sent counts as delivered.
const LAST_ACK_PATIENCE: u32 = 20;

pub(super) struct Outlet {
    pub id: u32,
    pub peer: usize,
    pub end: LinkEnd,
    pub sender: Sender,
    /// The name and the call site of the node that feeds it.
    origin: (String, &'static Location<'static>),
    /// Whether nothing more will be taken from the pipe.
    drained: bool,
    /// Once the link is given up: the items that it will never deliver.
    undelivered: Option<u64>,
    /// Whether the end counts as delivered without an acknowledgement.
    end_assumed: bool,
    warned_slow_bytes: bool,
    /// The receiver's demand as it was last acted on.
    demand: Demand,
}

impl Outlet {
    pub fn new(id: u32, peer: usize, end: LinkEnd, from: &Node, job: &Job) -> Self {
        Self {
            origin: (from.name.clone(), from.site),
            id,
            peer,
            sender: Sender::new(Terms::new(id, end.delivery, &job.config.links)),
            end,
            drained: false,
            undelivered: None,
            end_assumed: false,
            warned_slow_bytes: false,
            demand: Demand::Unopened,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.drained && (self.sender.is_finished() || self.end_assumed)
    }

    pub fn undelivered(&self) -> u64 {
        self.undelivered.unwrap_or(0)
    }

    pub fn tally(&self) -> Tally {
        Tally {
            items: self.sender.delivered(),
            bytes: self.sender.bytes_sent(),
            backlog: self.sender.backlog(),
            dropped: self.sender.dropped() + self.undelivered(),
            closed: self.is_finished(),
        }
    }

    /// Whether the receiver is stopping, and no successor could take up this stream.
    pub fn is_stranded(&self, peer: &Peer) -> bool {
        let is_leaving = peer.said.stopping || self.sender.demand() == Demand::Left;
        is_leaving && !self.end.live && !self.drained
    }

    /// The receiver lost its state. Fails unless the stream can go on without what it had.
    pub fn handle_restart(&mut self, here: &str, path: &mut Path) -> Result<()> {
        let LinkEnd { name, peer, live, .. } = &self.end;
        if self.undelivered.is_some() {
            return Ok(());
        }
        let (has_begun, demand) = (self.sender.has_begun(), self.sender.demand());
        let dropped = self.sender.dropped();
        self.sender.restart();
        self.end_assumed = false;
        if demand == Demand::Cancelled || (has_begun && !live) {
            // The new receiver must not take the rest of the stream for all of it.
            self.undelivered = Some(self.sender.backlog());
            self.sender.cancel(path);
            return Err(lost_state(name, peer, here));
        }
        if has_begun && demand != Demand::Left {
            tracing::warn!(
                "link `{name}` has a gap: machine `{peer}` restarted, and lost the items that it \
                 held and up to {} that were on their way",
                self.sender.dropped() - dropped
            );
        }
        Ok(())
    }

    /// Moves messages from the pipe to the link.
    pub fn advance(
        &mut self,
        now: Duration,
        job: &Job,
        peer: &mut Peer,
        stop: Option<&Stop>,
        waker: &Waker,
    ) {
        if self.undelivered.is_none() {
            self.follow_receiver(now, job, peer, stop);
        }
        for _ in 0..MESSAGES_PER_TURN {
            if self.drained || !self.sender.has_room() {
                return;
            }
            let Some(message) = self.end.pipe.receive(waker) else { return };
            self.drained = matches!(message, Message::End(_));
            if let Some(undelivered) = &mut self.undelivered {
                *undelivered += if let Message::Items(b) = message { b.count() as u64 } else { 0 };
            } else if let Err(error) = self.send(now, job, message) {
                let error = error.at(&self.origin.0, self.origin.1);
                self.close_pipe();
                let sent = self.send(now, job, Message::End(End::Error(error)));
                sent.expect("an error's text always encodes");
            }
        }
        waker.wake_by_ref();
    }

    /// Gives up the link. What the fragment still emits is counted, so that it can finish.
    pub fn abandon(&mut self, peer: &mut Peer) {
        if self.undelivered.is_none() && !self.sender.is_finished() {
            self.undelivered = Some(self.sender.backlog());
            self.sender.cancel(&mut peer.session.path);
        }
    }

    /// When a silent receiver is taken to have the end.
    pub fn last_ack_deadline(&self, job: &Job, peer: &Peer) -> Option<Duration> {
        let waits = self.sender.awaits_only_last_ack() && !self.end_assumed;
        let patience = job.config.links.down_after.saturating_mul(LAST_ACK_PATIENCE);
        peer.session.heard().filter(|_| waits).map(|heard| heard.saturating_add(patience))
    }

    fn follow_receiver(&mut self, now: Duration, job: &Job, peer: &mut Peer, stop: Option<&Stop>) {
        if peer.said.finished == Some(false) && !self.sender.is_finished() {
            // It can only have finished by reading the end or by cancelling.
            self.sender.cancel(&mut peer.session.path);
        }
        let former = std::mem::replace(&mut self.demand, self.sender.demand());
        match self.demand {
            Demand::Cancelled => return self.close_pipe(),
            unchanged if unchanged == former => {}
            Demand::Open => _ = self.end.pipe.set_demand(executor::Demand::Open),
            Demand::Left if self.end.live && stop.is_none() => tracing::info!(
                "machine `{}` has stopped; link `{}` keeps its items until it comes back",
                peer.name,
                self.end.name
            ),
            _ => {}
        }
        if self.last_ack_deadline(job, peer).is_some_and(|at| at <= now) {
            self.end_assumed = true;
            tracing::warn!(
                "machine `{}` has every item of link `{}`, but fell silent before it confirmed the end",
                peer.name,
                self.end.name
            );
        }
        let Some(stop) = stop else { return };
        let has_left = self.sender.demand() == Demand::Left
            || peer.said.finished.is_some()
            || peer.session.has_exited()
            || peer.said.standing == Standing::Foreign;
        let never_met = peer.session.heard().is_none();
        // A receiver that is away is waited for only if it has something to gain.
        let is_moot = !peer.session.is_up()
            && (never_met || self.end.live)
            && (stop.has_failed
                || (!stop.is_everywhere && self.drained && self.sender.backlog() == 0));
        if has_left || is_moot || now >= stop.give_up {
            self.abandon(peer);
        }
    }

    fn close_pipe(&mut self) {
        if !std::mem::replace(&mut self.drained, true) {
            self.end.pipe.set_demand(executor::Demand::Cancelled);
        }
    }

    fn send(&mut self, now: Duration, job: &Job, message: Message) -> Result<()> {
        let encoded = catch_unwind(AssertUnwindSafe(|| job.codec.encode_message(&message)));
        let encoded = encoded.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
        let (kind, batch) = match message {
            Message::Items(batch) => (Kind::Items, Some(batch)),
            Message::Time(_) => (Kind::Mark(0), None),
            Message::Stalled(_) => (Kind::Mark(1), None),
            Message::End(_) => (Kind::End, None),
        };
        let limit = Terms::max_items(&job.config.links);
        let (bytes, batch) = match (encoded, batch) {
            (Ok(bytes), batch) if bytes.len() <= limit || batch.is_none() => (bytes, batch),
            // Halving finds the one item at fault, and delivers those ahead of it.
            (_, Some(mut batch)) if batch.len() > 1 => {
                let rest = batch.split_off(batch.len() / 2);
                self.send(now, job, Message::Items(batch))?;
                return self.send(now, job, Message::Items(rest));
            }
            (Ok(bytes), _) => return Err(too_large(bytes.len(), job.config.links.max_item)),
            (Err(error), _) => return Err(error),
        };
        let born = batch.as_ref().and_then(|batch| batch.born);
        let items = batch.as_ref().map_or(0, Batch::count).try_into().unwrap_or(u32::MAX);
        self.sender.send(
            born.map_or(now, |born| born.since(Moment::START)),
            Parcel { kind, items, bytes },
        );
        if !self.warned_slow_bytes && batch.is_some_and(|batch| batch.has_slow_bytes()) {
            self.warned_slow_bytes = true;
            tracing::warn!(
                "the items on link `{}` hold a long `Vec<u8>`, which is encoded a byte at a time\n\
                 help: use `Bytes` for images and scans",
                self.end.name
            );
        }
        Ok(())
    }
}

fn too_large(size: usize, max_item: usize) -> Error {
    Error::new(format!("an item takes {size} bytes, and the limit is {max_item}"))
        .help("raise `max_item` under [links] in rhea.toml, or send smaller items")
}

/// The error of a link whose other end, on `peer`, restarted in the middle of the stream.
pub(super) fn lost_state(link: &str, peer: &str, here: &str) -> Error {
    Error::new(format!(
        "machine `{peer}` restarted and lost its place in link `{link}` with `{here}`, so items \
         would be missed or repeated"
    ))
    .help("start every machine again; only a link whose sources are all live goes on with a gap")
}
