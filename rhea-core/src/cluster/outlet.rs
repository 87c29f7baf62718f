//! An edge that leaves this machine: a fragment's pipe, joined to the sending end of a link.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;

use super::by_peer::Facing;
use super::chore::{Chore, HEAVY};
use super::ending::Stop;
use super::notice::Tally;
use super::peer::{Peer, Standing};
use crate::batch::Batch;
use crate::codec::Codec;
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

/// A message, and its bytes.
type Encoded = (Message, Result<Bytes>);

pub(super) struct Outlet {
    pub id: u32,
    pub peer: usize,
    pub end: LinkEnd,
    pub sender: Sender,
    /// The error that its stream ended in.
    pub error: Option<Error>,
    /// The name and the call site of the node that feeds it.
    origin: (String, &'static Location<'static>),
    /// A huge message that is being encoded. Those behind it wait.
    encoding: Option<Chore<Encoded>>,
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

impl Facing for Outlet {
    fn peer(&self) -> usize {
        self.peer
    }
}

impl Outlet {
    pub fn new(id: u32, peer: usize, end: LinkEnd, from: &Node, job: &Job) -> Self {
        Self {
            origin: (from.name.clone(), from.site),
            id,
            peer,
            sender: Sender::new(Terms::new(id, end.delivery, &job.config.links).with(end.overflow)),
            end,
            error: None,
            encoding: None,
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
            backlog: self.sender.backlog() + self.encoding.as_ref().map_or(0, |chore| chore.items),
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
            let error = lost_state(name, peer, here);
            self.give_up(path);
            return Err(error);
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
            let encoded = if self.encoding.is_some() {
                let Some(encoded) = Chore::finish(&mut self.encoding) else { return };
                Some(encoded)
            } else {
                let Some(message) = self.end.pipe.receive(waker) else { return };
                self.take(job, message, waker)
            };
            if let Some(Err(error)) = encoded.map(|encoded| self.send(now, job, encoded)) {
                let error = error.at(&self.origin.0, self.origin.1);
                self.close_pipe();
                let sent = self.send(now, job, encode(&job.codec, Message::End(End::Error(error))));
                sent.expect("an error's text always encodes");
            }
        }
        waker.wake_by_ref();
    }

    /// Gives up the link. What the fragment still emits is counted, so that it can finish.
    pub fn abandon(&mut self, peer: &mut Peer) {
        if self.undelivered.is_none() && !self.sender.is_finished() {
            self.give_up(&mut peer.session.path);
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

    fn give_up(&mut self, path: &mut Path) {
        let unencoded = self.encoding.take().map_or(0, |chore| chore.items);
        self.undelivered = Some(self.sender.backlog() + unencoded);
        self.sender.cancel(path);
    }

    fn note_end(&mut self, end: &End) {
        if let End::Error(error) = end {
            self.error = Some(error.clone());
        }
    }

    fn close_pipe(&mut self) {
        self.encoding = None;
        if !std::mem::replace(&mut self.drained, true) {
            self.end.pipe.set_demand(executor::Demand::Cancelled);
        }
    }

    /// Encodes a message from the pipe, unless it is only to be counted or is encoded aside.
    fn take(&mut self, job: &Job, message: Message, waker: &Waker) -> Option<Encoded> {
        self.drained = matches!(message, Message::End(_));
        match (&message, &mut self.undelivered, &job.offload) {
            (Message::Items(batch), Some(undelivered), _) => *undelivered += batch.count() as u64,
            (Message::End(end), Some(_), _) => self.note_end(end),
            (_, Some(_), _) => {}
            (Message::Items(batch), None, Some(offload)) if is_heavy(batch) => {
                let (items, codec) = (batch.count() as u64, job.codec.clone());
                let work = move || encode(&codec, message);
                self.encoding = Some(Chore::start(offload, items, waker, work));
            }
            _ => return Some(encode(&job.codec, message)),
        }
        None
    }

    fn send(&mut self, now: Duration, job: &Job, (message, encoded): Encoded) -> Result<()> {
        let (kind, batch) = match message {
            Message::Items(batch) => (Kind::Items, Some(batch)),
            Message::Time(_) => (Kind::Mark(0), None),
            Message::Stalled(_) => (Kind::Mark(1), None),
            Message::End(end) => {
                self.note_end(&end);
                (Kind::End, None)
            }
        };
        let limit = Terms::max_items(&job.config.links);
        let (bytes, batch) = match (encoded, batch) {
            (Ok(bytes), batch) if bytes.len() <= limit || batch.is_none() => (bytes, batch),
            // Halving finds the one item at fault, and delivers those ahead of it.
            (_, Some(mut batch)) if batch.len() > 1 => {
                let rest = batch.split_off(batch.len() / 2);
                self.send(now, job, encode(&job.codec, Message::Items(batch)))?;
                return self.send(now, job, encode(&job.codec, Message::Items(rest)));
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

/// Measuring runs the item's `Serialize`. If that panics, encoding reports it.
fn is_heavy(batch: &Batch) -> bool {
    catch_unwind(AssertUnwindSafe(|| batch.bytes())).is_ok_and(|bytes| bytes >= HEAVY)
}

fn encode(codec: &Codec, message: Message) -> Encoded {
    let bytes = catch_unwind(AssertUnwindSafe(|| codec.encode_message(&message)));
    (message, bytes.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))))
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
