//! The edges that enter a unit.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::feed::Feed;
use super::keys::Kind;
use super::letter::{Post, ToFeed};
use super::record::Head;
use super::{Store, Write};
use crate::executor::{Border, End, Executor, Message, Pipe};
use crate::fleet::Junction;
use crate::{Moment, Progress, Result};

/// The most messages of one sender in a turn.
const ROUNDS: usize = 16;

/// An edge from a node that is not committed. Its items are safe from the unit's next commit on.
pub(super) struct Spout {
    pub border: Border,
    pub pipe: Pipe,
    pub has_stopped: bool,
    pub has_ended: bool,
}

impl Spout {
    /// Returns whether anything came.
    pub fn admit(&mut self, executor: &mut Executor, waker: &Waker) -> bool {
        let demand = executor.demand_at(self.border);
        self.pipe.set_demand(demand);
        self.has_ended |= demand.is_closed();
        let mut moved = false;
        for _ in 0..ROUNDS {
            let has_room = executor.has_room_at(self.border);
            let Some(message) = has_room.then(|| self.pipe.receive(waker)).flatten() else { break };
            self.has_ended |= matches!(message, Message::End(_));
            match message {
                Message::End(End::Stop) => self.has_stopped = true,
                message => executor.give(self.border, message),
            }
            moved = true;
        }
        moved
    }
}

/// A channel that ends here. Into a `gather`, it has a sender on each member of a fleet.
pub(super) struct Intake {
    border: Border,
    channel: Channel,
    /// By member, or else one under no name.
    senders: BTreeMap<String, Sender>,
    fleet: Option<Fleet>,
    /// The time last passed on.
    sent: Progress,
}

pub(super) struct Fleet {
    pub junction: Junction,
    /// The members that the configuration lists, and whether more may come.
    pub listed: Vec<String>,
    pub is_open: bool,
    pub max_members: usize,
}

struct Sender {
    feed: Feed,
    reached: Reached,
    head: Head,
    away_since: Option<Moment>,
    /// Whether it has been away for so long that it holds no time back.
    is_given_up: bool,
}

/// What a sender has said beside its items.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reached {
    progress: Progress,
    is_stalled: bool,
}

/// Sets a sender's record apart from its feed's.
const REACHED: &str = "reached";

impl Intake {
    pub fn new(border: Border, channel: Channel, fleet: Option<Fleet>, now: Moment) -> Self {
        let members = fleet.as_ref().map_or(vec![String::new()], |fleet| fleet.listed.clone());
        let senders = BTreeMap::new();
        let mut intake = Self { border, channel, senders, fleet, sent: Progress::START };
        members.iter().for_each(|member| intake.add(member, now));
        intake
    }

    pub fn name(&self) -> &str {
        &self.channel.name
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.senders.values().map(|sender| &sender.feed)
    }

    pub fn feeds_mut(&mut self) -> impl Iterator<Item = &mut Feed> {
        self.senders.values_mut().map(|sender| &mut sender.feed)
    }

    pub fn resume(&mut self, executor: &Executor, store: &dyn Store, now: Moment) -> Result<()> {
        let mut members = Vec::new();
        Head::new(Kind::Feed, self.name()).space().scan(store, |rest, _| {
            members.extend(super::keys::address(rest).map(|address| address.field));
            Ok(())
        })?;
        if self.fleet.is_some() {
            members.iter().filter(|it| !it.is_empty()).for_each(|member| self.add(member, now));
        }
        self.sent = executor.progress_at(self.border);
        self.senders.values_mut().try_for_each(|sender| {
            sender.reached = sender.head.load(store)?.unwrap_or(sender.reached);
            sender.feed.resume(store)
        })
    }

    pub fn checkpoint(&mut self, writes: &mut Vec<Write>) {
        for sender in self.senders.values_mut() {
            if sender.feed.has_changed() {
                sender.head.save(&sender.reached, writes);
                sender.feed.checkpoint(writes);
            }
        }
    }

    pub fn handle(
        &mut self,
        now: Moment,
        from: &str,
        letter: ToFeed,
        post: &mut Post,
    ) -> Result<()> {
        let member = if self.fleet.is_some() { from } else { "" };
        let has_room = self.fleet.as_ref().is_some_and(|it| self.senders.len() < it.max_members);
        if has_room && matches!(letter, ToFeed::Offer(_)) {
            self.add(member, now);
        }
        self.senders.get_mut(member).map_or(Ok(()), |sender| sender.feed.handle(from, letter, post))
    }

    /// Stops waiting for the time of senders that have been away for `patience`. Returns when the
    /// next will have been.
    pub fn follow_senders(
        &mut self,
        now: Moment,
        patience: Duration,
        is_away: impl Fn(&str) -> bool,
    ) -> Option<Moment> {
        let deadlines = self.senders.values_mut().filter_map(|sender| {
            let Channel { name, peer, .. } = &sender.feed.channel;
            sender.away_since = is_away(peer).then(|| sender.away_since.unwrap_or(now));
            let waits = !sender.is_given_up && !sender.feed.has_ended();
            let deadline = sender.away_since.filter(|_| waits)? + patience;
            if deadline <= now && !sender.feed.has_waiting() {
                tracing::warn!(
                    "link `{name}` from `{peer}` is down, and no longer holds time back"
                );
                sender.is_given_up = true;
            }
            (deadline > now).then_some(deadline)
        });
        deadlines.min()
    }

    /// Gives the executor what has come from the senders that `is_heard`. Returns whether any had.
    pub fn admit(
        &mut self,
        executor: &mut Executor,
        is_heard: impl Fn(&Feed) -> bool,
    ) -> Result<bool> {
        let (border, mut moved) = (self.border, false);
        let demand = executor.demand_at(border);
        self.feeds_mut().for_each(|feed| feed.set_demand(demand));
        let mut end = None;
        for _ in 0..ROUNDS {
            // A whole round at a time, so that no member is passed over.
            if !executor.has_room_at(border) {
                break;
            }
            let mut has_taken = false;
            for (member, sender) in self.senders.iter_mut().filter(|(_, it)| is_heard(&it.feed)) {
                let Some(message) = sender.feed.take()? else { continue };
                (has_taken, sender.is_given_up) = (true, false);
                match message {
                    Message::Items(mut batch) => {
                        if let Some(Junction::Gather(Some(tag))) =
                            self.fleet.as_ref().map(|it| it.junction)
                        {
                            batch = tag(&mut batch, &member.as_str().into());
                        }
                        executor.give(border, Message::Items(batch));
                    }
                    Message::Time(progress) => sender.reached.progress = progress,
                    Message::Stalled(is_stalled) => sender.reached.is_stalled = is_stalled,
                    Message::End(last) => end = Some(last),
                }
            }
            moved |= has_taken | self.pass_on_time(executor);
            if !has_taken {
                break;
            }
        }
        let is_open = self.fleet.as_ref().is_some_and(|fleet| fleet.is_open);
        if let Some(end) = end.filter(|_| !is_open && self.feeds().all(Feed::has_ended)) {
            executor.give(border, Message::End(end));
        }
        Ok(moved)
    }

    fn pass_on_time(&mut self, executor: &mut Executor) -> bool {
        let is_stalled = self.senders.values().any(|sender| sender.reached.is_stalled);
        executor.give(self.border, Message::Stalled(is_stalled));
        let is_member = self.fleet.is_some();
        let times = self.senders.values().map(|Sender { feed, reached, is_given_up, .. }| {
            let idle = reached.progress.idle || *is_given_up || (feed.has_ended() && is_member);
            Progress { idle, ..reached.progress }
        });
        let Some(met) = times.reduce(Progress::meet) else { return false };
        // A member that joins, or a sender that was begun afresh, may be behind.
        let progress = Progress { time: met.time.max(self.sent.time), ..met };
        let is_new = std::mem::replace(&mut self.sent, progress) != progress;
        if is_new {
            executor.give(self.border, Message::Time(progress));
        }
        is_new
    }

    fn add(&mut self, member: &str, now: Moment) {
        self.senders.entry(member.to_owned()).or_insert_with(|| {
            let mut channel = self.channel.clone();
            if self.fleet.is_some() {
                member.clone_into(&mut channel.peer);
            }
            Sender {
                head: Head::new(Kind::Feed, &channel.name).within(member).within(REACHED),
                feed: Feed::new(channel, self.fleet.as_ref().map(|_| member)),
                reached: Reached { progress: Progress::START, is_stalled: false },
                away_since: Some(now),
                is_given_up: false,
            }
        });
    }
}
