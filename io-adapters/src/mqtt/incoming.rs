//! The receiving half of a connection: its subscriptions, and who gets each message.
//!
//! A broker may send one copy of a message for each matching subscription, or one in all. So the
//! filters subscribed to on one connection never overlap: where one covers another, only the wider
//! is sent, and messages are handed out here.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use rhea_core::Error;
use xxhash_rust::xxh3::xxh3_64;

use super::filter::Filter;
use super::owed::Uncommitted;
use super::packet::{REFUSAL, Reply, Terms, describe};
use super::{Qos, Version};
use crate::pubsub::{Inbox, MAX_PAYLOAD, Received};

/// How long a source that takes nothing may keep messages from others on its connection.
const PATIENCE: Duration = Duration::from_secs(2);
/// How many topics' last payloads a source remembers.
const MAX_REMEMBERED: usize = 100_000;
/// No broker has more messages unacknowledged, since each has a 16-bit id.
const MAX_OWED: usize = 1 << 16;
const MAX_UNCLAIMED: usize = 1024;
/// The packet ids of subscriptions. Publications use those below.
pub(super) const FIRST_ID: u16 = 60_000;

/// One source's interest.
pub(super) struct Listener {
    pub filter: Filter,
    pub qos: Qos,
    pub skips_retained: bool,
    pub inbox: Arc<Inbox>,
    /// Where its source is durable.
    pub uncommitted: Option<Uncommitted>,
    /// Its source is stopping, and takes nothing more.
    is_closed: bool,
    /// Whether a subscription was sent on this connection since it came.
    is_served: bool,
    /// The hash of the last payload, by the hash of its topic.
    last: HashMap<u64, u64>,
}

impl Listener {
    pub fn new(filter: Filter, qos: Qos, skips_retained: bool, inbox: Arc<Inbox>) -> Self {
        Self {
            filter,
            qos,
            skips_retained,
            inbox,
            uncommitted: None,
            is_closed: false,
            is_served: false,
            last: HashMap::new(),
        }
    }

    /// Every subscription brings the retained messages again. Only one that is news is passed on.
    fn offer(&mut self, message: Received, number: u64) {
        let mut is_news = false;
        if !self.skips_retained {
            let topic = xxh3_64(message.topic.as_bytes());
            let payload =
                message.payload.as_ref().map_or_else(|size| *size as u64, |it| xxh3_64(it));
            if self.last.len() >= MAX_REMEMBERED && !self.last.contains_key(&topic) {
                self.last.clear();
            }
            is_news = self.last.insert(topic, payload) != Some(payload);
        }
        if is_news || !message.retained {
            self.uncommitted.iter_mut().for_each(|uncommitted| uncommitted.push(number));
            self.inbox.push(message);
        }
    }

    fn first_uncommitted(&mut self) -> Option<u64> {
        self.uncommitted.as_mut()?.first()
    }
}

#[derive(Default)]
pub(super) struct Receiving {
    listeners: Vec<Listener>,
    /// What this connection has subscribed to, and the id of each request.
    subscribed: Vec<(Filter, u16)>,
    has_changed: bool,
    requests: u16,
    /// How many messages have come, which numbers them.
    received: u64,
    /// Acknowledgements, in order, each with its message's number. Keeping them back is what slows
    /// the broker.
    owed: VecDeque<(Reply, u16, u64)>,
    /// A message was left unacknowledged, and so is each behind it, until a new connection makes the
    /// broker send them again.
    has_declined: bool,
    /// Since when a message that no source matches may be for one that is starting or has ended.
    unsettled_since: Option<Instant>,
    owing_since: Option<Instant>,
    /// QoS 2 messages that were handed on, and that the broker may still repeat.
    unreleased: HashSet<u16>,
    /// What a kept session delivered before its source had started.
    unclaimed: VecDeque<(Received, u64)>,
    keeps_session: bool,
}

impl Receiving {
    pub fn new(keeps_session: bool) -> Self {
        Self { keeps_session, ..Self::default() }
    }

    /// Whether `filter` can join without two subscriptions overlapping, even for a moment.
    pub fn admits(&self, filter: &Filter) -> bool {
        let fits = |other: &Filter| other.covers(filter) || !other.overlaps(filter);
        self.subscribed.iter().all(|(other, _)| fits(other))
            && self.listeners.iter().all(|it| fits(&it.filter) || filter.covers(&it.filter))
    }

    pub fn add(&mut self, mut listener: Listener) {
        let (own, others) =
            self.unclaimed.drain(..).partition(|(it, _)| listener.filter.matches(&it.topic));
        self.unclaimed = others;
        own.into_iter().for_each(|(message, number)| listener.offer(message, number));
        self.listeners.push(listener);
        self.has_changed = true;
    }

    /// Gives the source of `inbox` nothing more. A durable one still has messages to commit.
    pub fn close(&mut self, inbox: &Arc<Inbox>) {
        let listener = self.listeners.iter_mut().find(|it| Arc::ptr_eq(&it.inbox, inbox));
        match listener.filter(|listener| listener.uncommitted.is_some()) {
            Some(listener) => listener.is_closed = true,
            None => self.remove(inbox),
        }
    }

    pub fn remove(&mut self, inbox: &Arc<Inbox>) {
        for mut listener in self.listeners.extract_if(.., |it| Arc::ptr_eq(&it.inbox, inbox)) {
            if let Some(first) = listener.first_uncommitted() {
                for (_, id, _) in self.owed.iter().filter(|(.., number)| *number >= first) {
                    self.unreleased.remove(id);
                }
                self.owed.retain(|(.., number)| *number < first);
                self.has_declined = true;
            }
            if listener.uncommitted.is_some() {
                self.unsettled_since = Some(Instant::now());
            }
        }
        self.has_changed = true;
    }

    pub fn fail(&self, error: &Error) {
        self.listeners.iter().for_each(|listener| listener.inbox.fail(error.clone()));
    }

    pub fn max_payload(&self) -> usize {
        self.listeners.iter().map(|it| it.inbox.max_payload).max().unwrap_or(MAX_PAYLOAD)
    }

    pub fn connected(&mut self, terms: &Terms) {
        if !terms.has_session {
            self.unreleased.clear();
        }
        self.listeners.iter_mut().for_each(|listener| listener.is_served = false);
        (self.has_changed, self.has_declined) = (true, false);
        self.unsettled_since.get_or_insert_with(Instant::now);
    }

    pub fn disconnected(&mut self) {
        self.subscribed.clear();
        self.owed.clear();
    }

    pub fn on_message(&mut self, message: Received, qos: Qos, id: u16) {
        if self.keeps_session && self.listeners.is_empty() && !self.subscribed.is_empty() {
            // The flow is ending. Unacknowledged, the message waits at the broker for the next run.
            return;
        }
        let is_unwelcome = |it: &Listener| {
            it.uncommitted.is_some()
                && (it.is_closed || (qos != Qos::AtMostOnce && it.inbox.is_full()))
                && it.filter.matches(&message.topic)
        };
        self.has_declined |= self.listeners.iter().any(is_unwelcome);
        if self.has_declined && qos != Qos::AtMostOnce {
            return;
        }
        self.received += 1;
        let number = self.received;
        match qos {
            Qos::AtMostOnce => {}
            Qos::AtLeastOnce => self.owed.push_back((Reply::PubAck, id, number)),
            Qos::ExactlyOnce => self.owed.push_back((Reply::PubRec, id, number)),
        }
        if qos == Qos::ExactlyOnce && !self.unreleased.insert(id) {
            return;
        }
        let Some(last) = self.listeners.iter().rposition(|it| it.filter.matches(&message.topic))
        else {
            if self.keeps_session && self.unclaimed.len() < MAX_UNCLAIMED {
                self.unclaimed.push_back((message, number));
                if self.unclaimed.len() == MAX_UNCLAIMED {
                    tracing::warn!(
                        "the MQTT session brings messages that no source matches, and further ones \
                         are discarded\nhelp: after changing a filter, give the session a new id"
                    );
                }
            }
            return;
        };
        for listener in
            self.listeners[..last].iter_mut().filter(|it| it.filter.matches(&message.topic))
        {
            listener.offer(message.clone(), number);
        }
        self.listeners[last].offer(message, number);
    }

    pub fn on_release(&mut self, id: u16, out: &mut BytesMut) {
        self.unreleased.remove(&id);
        Reply::PubComp.write(id, out);
    }

    pub fn on_subscribed(&mut self, id: u16, reason: u8, broker: &str) {
        let Some(at) = self.subscribed.iter().position(|(_, request)| *request == id) else {
            return;
        };
        let filter = &self.subscribed[at].0;
        if reason < REFUSAL {
            return tracing::debug!("subscribed to `{}` at {broker}", filter.as_str());
        }
        let (name, why) = (filter.as_str(), describe(reason));
        let error = Error::new(format!("the broker {broker} refused the filter `{name}`: {why}"))
            .help("allow it in the broker's access rules, or subscribe to less");
        let refused = self.listeners.extract_if(.., |listener| listener.filter == *filter);
        refused.for_each(|listener| listener.inbox.fail(error.clone()));
        // Those that it covered may be allowed by themselves.
        self.listeners.iter_mut().for_each(|it| it.is_served &= !filter.covers(&it.filter));
        self.subscribed.remove(at);
        self.has_changed = true;
    }

    /// Whether [`transmit`](Self::transmit) keeps acknowledgements back.
    pub fn is_owing(&self) -> bool {
        !self.owed.is_empty()
    }

    pub fn transmit(&mut self, version: Version, out: &mut BytesMut) {
        if std::mem::take(&mut self.has_changed) {
            self.update_subscriptions(version, out);
        }
        if self.is_owing() && !self.holds_back() {
            let is_unsettled = self.unsettled_since.is_some_and(|it| it.elapsed() < PATIENCE);
            let unclaimed = self.unclaimed.front().filter(|_| is_unsettled).map(|(_, it)| *it);
            let uncommitted = self.listeners.iter_mut().filter_map(Listener::first_uncommitted);
            let end = uncommitted.chain(unclaimed).min().unwrap_or(u64::MAX);
            while let Some((reply, id, _)) = self.owed.pop_front_if(|(.., number)| *number < end) {
                reply.write(id, out);
            }
        }
    }

    /// Whether it is time for the new connection that brings what it has declined.
    pub fn needs_resending(&self) -> bool {
        let is_ready = |it: &Listener| !it.is_closed && !it.inbox.is_filling();
        self.has_declined
            && self.owed.is_empty()
            && !self.listeners.is_empty()
            && self.listeners.iter().all(is_ready)
    }

    fn holds_back(&mut self) -> bool {
        if !self.listeners.iter().any(|listener| listener.inbox.is_filling()) {
            self.owing_since = None;
            return false;
        }
        let is_stuck = self.owing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
        let starves_another = self.listeners.iter().any(|listener| !listener.inbox.is_filling());
        !(is_stuck && starves_another) && self.owed.len() < MAX_OWED
    }

    fn next_id(&mut self) -> u16 {
        self.requests = (self.requests + 1) % (u16::MAX - FIRST_ID);
        FIRST_ID + self.requests
    }

    fn update_subscriptions(&mut self, version: Version, out: &mut BytesMut) {
        while let Some(new) = self.listeners.iter().find(|listener| !listener.is_served) {
            let in_use = self.subscribed.iter().map(|(filter, _)| filter);
            let filters = in_use.chain(self.listeners.iter().map(|listener| &listener.filter));
            let widest = filters.fold(&new.filter, |a, b| if b.covers(a) { b } else { a }).clone();
            let mut qos = Qos::AtMostOnce;
            for listener in self.listeners.iter_mut().filter(|it| widest.covers(&it.filter)) {
                (listener.is_served, qos) = (true, qos.max(listener.qos));
            }
            let id = self.next_id();
            version.subscribe(id, widest.as_str(), qos, out);
            self.subscribed.retain(|(filter, _)| *filter != widest);
            self.subscribed.push((widest, id));
        }
        // A kept session's subscriptions are meant to outlive its sources.
        while !self.keeps_session
            && let Some(unused) = self.subscribed.iter().position(|(filter, _)| {
                !self.listeners.iter().any(|listener| filter.covers(&listener.filter))
            })
        {
            let (filter, _) = self.subscribed.remove(unused);
            version.unsubscribe(self.next_id(), filter.as_str(), out);
        }
    }
}
