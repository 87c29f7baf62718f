//! The sending half of a connection: each message is kept until the broker has acknowledged it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::{Bytes, BytesMut};
use futures::task::AtomicWaker;
use rhea_core::operator::Tally;

use super::Qos;
use super::incoming::FIRST_ID;
use super::packet::{Flags, REFUSAL, Reply, Terms, describe};
use crate::payload::brief;

/// What one sink may have waiting. It is little, since the other sinks' messages queue behind it.
const MAX_MESSAGES: usize = 2048;
const MAX_BYTES: usize = 1 << 20;
/// How much is handed to the socket at once.
const WRITE_BYTES: usize = 128 << 10;
/// What a packet holds beside its topic and payload, at most.
const OVERHEAD: usize = 10;
/// Mosquitto's default limit on unfinished QoS 2 messages, which MQTT 3.1.1 cannot state.
const EXACTLY_ONCE_WINDOW: usize = 20;
/// How often a broker must hang up on a message, sent alone, before that is taken for a refusal.
const STRIKES: u8 = 3;

/// What one sink has handed over.
pub(super) struct Account {
    pub tally: Tally,
    pub waker: AtomicWaker,
    messages: AtomicUsize,
    bytes: AtomicUsize,
}

impl Account {
    pub fn new(tally: Tally) -> Self {
        Self { tally, waker: AtomicWaker::new(), messages: 0.into(), bytes: 0.into() }
    }

    pub fn held(&self) -> usize {
        self.messages.load(SeqCst)
    }

    pub fn has_room(&self) -> bool {
        self.held() < MAX_MESSAGES && self.bytes.load(SeqCst) < MAX_BYTES
    }
}

/// A message that counts against its sink's [`Account`] until it is dropped.
pub(super) struct Publication {
    topic: String,
    payload: Bytes,
    flags: Flags,
    account: Arc<Account>,
    is_sent: bool,
    /// At QoS 2: the broker has it, and only the release is unconfirmed.
    is_received: bool,
    strikes: u8,
}

impl Publication {
    pub fn new(
        account: &Arc<Account>,
        topic: String,
        payload: Bytes,
        qos: Qos,
        retain: bool,
    ) -> Self {
        account.messages.fetch_add(1, SeqCst);
        account.bytes.fetch_add(topic.len() + payload.len(), SeqCst);
        let (flags, account) = (Flags { id: 0, qos, retain, dup: false }, account.clone());
        Self { topic, payload, flags, account, is_sent: false, is_received: false, strikes: 0 }
    }

    fn size(&self) -> usize {
        self.topic.len() + self.payload.len()
    }

    fn reject(self, why: &str) {
        let (topic, bytes) = (brief(&self.topic), self.payload.len());
        self.account
            .tally
            .count_rejected(format_args!("a message of {bytes} bytes for `{topic}`: {why}"));
    }

    fn misfit(&self, terms: &Terms) -> Option<String> {
        if self.size() + OVERHEAD > terms.max_packet {
            return Some(format!("the broker takes packets of {} bytes at most", terms.max_packet));
        }
        (self.flags.retain && !terms.retains).then(|| "the broker retains no messages".into())
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        let bytes = self.account.bytes.fetch_sub(self.size(), SeqCst) - self.size();
        let messages = self.account.messages.fetch_sub(1, SeqCst) - 1;
        if messages <= MAX_MESSAGES / 2 && bytes <= MAX_BYTES / 2 {
            self.account.waker.wake();
        }
    }
}

#[derive(Default)]
pub(super) struct Sending {
    queue: VecDeque<Publication>,
    unacknowledged: VecDeque<Publication>,
    /// QoS 0 messages that are not yet in the socket.
    unwritten: Vec<Publication>,
    last_id: u16,
}

impl Sending {
    pub fn extend(&mut self, publications: impl IntoIterator<Item = Publication>) {
        self.queue.extend(publications);
    }

    /// Forgets the unsent messages of a sink that has gone. Its node has counted them as dropped.
    pub fn withdraw(&mut self, account: &Arc<Account>) {
        self.queue.retain(|publication| !Arc::ptr_eq(&publication.account, account));
    }

    pub fn connected(&mut self, terms: &Terms) {
        if !terms.has_session {
            self.unacknowledged.retain(|publication| !publication.is_received);
        }
    }

    /// MQTT 3.1.1 refuses a message by hanging up, so each that was under way is a suspect.
    pub fn disconnected(&mut self, hung_up: bool) {
        for lost in self.unwritten.drain(..) {
            lost.account
                .tally
                .count_dropped(1, "the connection was lost, and QoS 0 is not sent again");
        }
        if let Some(first) = self.unacknowledged.front_mut()
            && hung_up
            && first.is_sent
            && first.flags.dup
            && !first.is_received
        {
            first.strikes += 1;
        }
        if let Some(culprit) = self.unacknowledged.pop_front_if(|first| first.strikes == STRIKES) {
            culprit.reject("the broker hangs up on it each time; it may be too large or forbidden");
        }
        for publication in &mut self.unacknowledged {
            (publication.is_sent, publication.flags.dup) = (false, true);
        }
    }

    pub fn on_written(&mut self) {
        self.unwritten.clear();
    }

    pub fn on_reply(&mut self, kind: Reply, id: u16, reason: u8, out: &mut BytesMut) {
        let Some(at) = self.unacknowledged.iter().position(|it| it.flags.id == id) else { return };
        if kind == Reply::PubRec && reason < REFUSAL {
            self.unacknowledged[at].is_received = true;
            Reply::PubRel.write(id, out);
        } else if let Some(answered) = self.unacknowledged.remove(at)
            && reason >= REFUSAL
            && kind != Reply::PubComp
        {
            answered.reject(&format!("the broker refused it: {}", describe(reason)));
        }
    }

    pub fn transmit(&mut self, terms: &Terms, out: &mut BytesMut) {
        // What an earlier connection left goes one at a time, so that a hang-up names its cause.
        while let Some(first) = self.unacknowledged.front_mut().filter(|it| it.flags.dup) {
            if let Some(why) = first.misfit(terms) {
                self.unacknowledged.pop_front().into_iter().for_each(|it| it.reject(&why));
                continue;
            }
            match (std::mem::replace(&mut first.is_sent, true), first.is_received) {
                (true, _) => {}
                (false, true) => Reply::PubRel.write(first.flags.id, out),
                (false, false) => {
                    terms.version.publish(first.flags, &first.topic, &first.payload, out)
                }
            }
            return;
        }
        let is_socket_free = self.unwritten.is_empty();
        while out.len() < WRITE_BYTES
            && let Some(mut next) = self.queue.pop_front_if(|next| match next.flags.qos {
                Qos::AtMostOnce => is_socket_free,
                Qos::AtLeastOnce => self.unacknowledged.len() < terms.window,
                Qos::ExactlyOnce => {
                    self.unacknowledged.len() < terms.window.min(EXACTLY_ONCE_WINDOW)
                }
            })
        {
            if let Some(why) = next.misfit(terms) {
                next.reject(&why);
                continue;
            }
            next.flags.qos = next.flags.qos.min(terms.max_qos);
            if next.flags.qos != Qos::AtMostOnce {
                (next.flags.id, next.is_sent) = (self.free_id(), true);
            }
            terms.version.publish(next.flags, &next.topic, &next.payload, out);
            if next.is_sent {
                self.unacknowledged.push_back(next)
            } else {
                self.unwritten.push(next)
            }
        }
    }

    /// Ids go round in order, so the first to come up again is the oldest message's.
    fn free_id(&mut self) -> u16 {
        self.last_id = self.last_id % (FIRST_ID - 1) + 1;
        if self.unacknowledged.front().is_some_and(|oldest| oldest.flags.id == self.last_id) {
            while self.unacknowledged.iter().any(|it| it.flags.id == self.last_id) {
                self.last_id = self.last_id % (FIRST_ID - 1) + 1;
            }
        }
        self.last_id
    }
}
