//! An edge that enters this machine: the receiving end of a link, joined to a fragment's pipe.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;
use std::time::Duration;

use super::by_peer::Facing;
use super::chore::{Chore, HEAVY};
use super::ending::Stop;
use super::notice::Tally;
use super::outlet::lost_state;
use super::peer::Peer;
use crate::batch::ItemType;
use crate::codec::Codec;
use crate::config::Delivery;
use crate::executor::{self, End, Message};
use crate::link::wire::FrameError;
use crate::link::{Dated, Demand, Kind, Receiver, Terms, earliest};
use crate::share::LinkEnd;
use crate::strategy::Job;
use crate::{Error, Moment, Progress, Result};

pub(super) struct Inlet {
    pub id: u32,
    pub peer: usize,
    pub end: LinkEnd,
    pub receiver: Receiver,
    /// This machine's name.
    here: String,
    /// What a former run of the sender left.
    leftovers: VecDeque<Dated>,
    /// A huge message that is being decoded. Those behind it wait.
    decoding: Option<Chore<Result<Message>>>,
    /// The end to pass on once all that has arrived is read, if the sender's own does not come.
    verdict: Option<End>,
    /// Whether the pipe has had its end, or wants none.
    ended: bool,
    /// Whether a live sender has stopped, and its next run is waited for.
    paused: bool,
    progress: Progress,
    /// Since when no sender has been there.
    away_since: Option<Duration>,
    /// Whether the consumer was told that this link no longer holds time back.
    idle: bool,
    dropped: u64,
    /// Items that had arrived, and that a stop kept from the consumer.
    pub undelivered: u64,
}

impl Facing for Inlet {
    fn peer(&self) -> usize {
        self.peer
    }
}

impl Inlet {
    pub fn new(id: u32, peer: usize, end: LinkEnd, here: &str, job: &Job) -> Self {
        Self {
            here: here.to_owned(),
            id,
            peer,
            receiver: Receiver::new(Terms::new(id, end.delivery, &job.config.links)),
            end,
            leftovers: VecDeque::new(),
            decoding: None,
            verdict: None,
            ended: false,
            paused: false,
            progress: Progress::START,
            away_since: None,
            idle: false,
            dropped: 0,
            undelivered: 0,
        }
    }

    /// Whether it has ended, and a sender that is there knows all that it must.
    pub fn is_finished(&self, peer: &Peer) -> bool {
        let is_owed = self.receiver.demand() >= Demand::Left && !self.receiver.is_confirmed();
        self.ended && !(is_owed && peer.is_linked() && peer.said.finished.is_none())
    }

    /// Whether the sender has stopped, and all that it sent is in the pipe.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    pub fn tally(&self) -> Tally {
        let dropped = self.receiver.dropped() + self.dropped + self.undelivered;
        Tally { dropped, closed: self.ended, ..Tally::default() }
    }

    /// The sender lost its state. The stream fails, unless it can go on with a gap.
    pub fn handle_restart(&mut self, now: Duration) {
        let LinkEnd { name, peer, live, .. } = &self.end;
        let has_begun = self.receiver.has_begun();
        self.leftovers.extend(self.receiver.restart(now));
        if self.ended || (has_begun && !live) {
            self.receiver.set_demand(now, Demand::Cancelled);
            self.verdict.get_or_insert(End::Error(lost_state(name, peer, &self.here)));
        } else if has_begun {
            tracing::warn!(
                "link `{name}` has a gap: machine `{peer}` restarted, and what its sources \
                 produced meanwhile is missing"
            );
        }
        self.paused = false;
    }

    /// Moves messages from the link to the pipe. Returns whether a stop has reached the consumer.
    pub fn advance(
        &mut self,
        now: Duration,
        job: &Job,
        peer: &Peer,
        stop: Option<&Stop>,
        waker: &Waker,
    ) -> bool {
        if self.ended {
            return false;
        }
        let demand = self.end.pipe.demand(waker);
        match demand {
            executor::Demand::Cancelled => {
                self.receiver.set_demand(now, Demand::Cancelled);
                self.ended = true;
            }
            executor::Demand::Stopped => self.abandon(now),
            executor::Demand::Open | executor::Demand::Dormant => {
                if demand == executor::Demand::Open && !self.end.open {
                    self.receiver.set_demand(now, Demand::Open);
                }
                self.follow_sender(now, job, peer, stop);
            }
        }
        if let Err(error) = self.deliver(now, job, stop, waker) {
            self.receiver.set_demand(now, Demand::Cancelled);
            self.pass_on(Message::End(End::Error(error)));
        }
        if self.ended {
            self.leftovers.clear();
            self.decoding = None;
        }
        demand == executor::Demand::Stopped
    }

    /// Takes no more, and counts what has arrived but was not read.
    pub fn abandon(&mut self, now: Duration) {
        if self.ended {
            return;
        }
        self.receiver.set_demand(now, Demand::Left);
        self.undelivered += self.decoding.take().map_or(0, |chore| chore.items);
        while let Ok(Some(dated)) = self.next(now) {
            self.undelivered += u64::from(dated.parcel.items);
        }
        self.pass_on(Message::End(End::Stop));
    }

    /// When the link, being down, stops holding time back.
    pub fn idle_deadline(&self, job: &Job) -> Option<Duration> {
        let since = self.away_since.filter(|_| !self.idle && !self.ended);
        since.zip(job.config.links.give_up_after).map(|(since, wait)| since.saturating_add(wait))
    }

    pub fn poll_timeout(&self, job: &Job, peer: &Peer) -> Option<Duration> {
        earliest(self.receiver.poll_timeout().filter(|_| peer.is_linked()), self.idle_deadline(job))
    }

    fn follow_sender(&mut self, now: Duration, job: &Job, peer: &Peer, stop: Option<&Stop>) {
        let is_away = self.paused || !peer.is_linked();
        self.away_since = is_away.then(|| self.away_since.unwrap_or(now));
        if self.idle_deadline(job).is_some_and(|at| at <= now) {
            tracing::warn!("link `{}` is down, and no longer holds time back", self.end.name);
            self.pass_on(Message::Time(Progress { idle: true, ..self.progress }));
            self.idle = true;
        }
        let live = self.end.live;
        let leaves = match stop {
            _ if self.paused => stop.is_some(),
            _ if peer.said.finished == Some(true) => !live || stop.is_some(),
            None => false,
            Some(stop) if now >= stop.give_up => true,
            Some(stop) if stop.is_everywhere && !stop.has_failed => false,
            Some(_) if peer.is_member() && !peer.is_linked() && peer.session.is_up() => false,
            Some(_) if !peer.is_linked() => true,
            // A live sender goes on for our successor, unless it is being stopped as well.
            Some(stop) if live && !stop.is_everywhere && !peer.said.stopping => {
                now >= stop.grace || self.end.delivery == Delivery::Latest
            }
            Some(_) => false,
        };
        if leaves {
            self.receiver.set_demand(now, Demand::Left);
            self.verdict.get_or_insert(End::Stop);
        } else if peer.said.finished == Some(false) && !self.receiver.has_begun() {
            // It gave the stream to a former run of this machine.
            let error = lost_state(&self.end.name, &self.here, &peer.name);
            // A fleet's stream may also have ended before this machine joined.
            self.verdict.get_or_insert(if self.end.fleet {
                End::Complete
            } else {
                End::Error(error)
            });
        }
    }

    fn deliver(
        &mut self,
        now: Duration,
        job: &Job,
        stop: Option<&Stop>,
        waker: &Waker,
    ) -> Result<()> {
        let refuse = |name: &str, cause| {
            Error::new(format!("link `{name}` carried a message that was refused: {cause}"))
                .help("give every machine the same `max_item` under [links] in rhea.toml")
        };
        self.receiver.keep_newest().map_err(|cause| refuse(&self.end.name, cause))?;
        while !self.ended && self.end.pipe.has_room(waker) {
            if self.decoding.is_some() {
                let Some(items) = Chore::finish(&mut self.decoding) else { break };
                self.pass_on(items?);
                continue;
            }
            let is_leftover = !self.leftovers.is_empty();
            let Some(dated) = self.next(now).map_err(|cause| refuse(&self.end.name, cause))? else {
                if let Some(end) = self.verdict.take() {
                    let is_cut_short =
                        end == End::Stop && !self.end.live && self.receiver.has_begun();
                    if is_cut_short && stop.is_none_or(|stop| !stop.has_failed) {
                        let LinkEnd { name, peer, .. } = &self.end;
                        tracing::warn!(
                            "link `{name}` is cut short: what machine `{peer}` had not delivered is missing"
                        );
                    }
                    self.pass_on(Message::End(end));
                }
                break;
            };
            if std::mem::take(&mut self.idle) {
                self.pass_on(Message::Time(self.progress));
            }
            let (item_type, delivery) = (self.end.item_type, self.end.delivery);
            let is_heavy = dated.parcel.kind == Kind::Items && dated.parcel.bytes.len() >= HEAVY;
            if let Some(offload) = job.offload.as_ref().filter(|_| is_heavy) {
                let (items, codec) = (dated.parcel.items.into(), job.codec.clone());
                let work = move || decode(&codec, item_type, delivery, &dated);
                self.decoding = Some(Chore::start(offload, items, waker, work));
                continue;
            }
            match decode(&job.codec, item_type, delivery, &dated)? {
                // The run that stopped has a successor already.
                Message::End(End::Stop) if self.end.live && is_leftover => {}
                Message::End(End::Stop) if self.end.live && stop.is_none() => {
                    let peer = &self.end.peer;
                    tracing::info!("machine `{peer}` has stopped; waiting for it to come back");
                    self.paused = true;
                    self.away_since.get_or_insert(now);
                }
                Message::End(End::Stop) if stop.is_none() => {
                    let LinkEnd { name, peer, .. } = &self.end;
                    tracing::info!("machine `{peer}` has stopped, so link `{name}` ends early");
                    self.pass_on(Message::End(End::Stop));
                }
                Message::Time(progress) => {
                    // A sender that restarted may begin with an earlier time.
                    self.progress =
                        Progress { time: progress.time.max(self.progress.time), ..progress };
                    self.pass_on(Message::Time(self.progress));
                }
                message => self.pass_on(message),
            }
        }
        Ok(())
    }

    fn next(&mut self, now: Duration) -> Result<Option<Dated>, FrameError> {
        match self.leftovers.pop_front() {
            Some(dated) => Ok(Some(dated)),
            None => self.receiver.poll_parcel(now),
        }
    }

    fn pass_on(&mut self, message: Message) {
        self.ended |= matches!(message, Message::End(_));
        self.dropped += self.end.pipe.send(message) as u64;
    }
}

fn decode(codec: &Codec, item: ItemType, delivery: Delivery, dated: &Dated) -> Result<Message> {
    let decoded =
        catch_unwind(AssertUnwindSafe(|| codec.decode_message(item, &dated.parcel.bytes)));
    let mut message = decoded.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))?;
    if let (Message::Items(batch), Delivery::Latest) = (&mut message, delivery) {
        batch.born = Some(Moment::START + Duration::from_micros(dated.born.max(0) as u64));
    }
    Ok(message)
}
