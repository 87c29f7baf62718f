//! The packets of both versions, as one set of types.
//!
//! rumqttc spells what is sent, and reads the broker's answer to the login. The rest is read here,
//! since rumqttc can neither skip a message that is too large nor read every reason for a refusal.

use bytes::{Buf, Bytes, BytesMut};
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::{self as bytes5, v5};

use super::{Broker, Qos, Version};
use crate::Message;
use crate::pubsub::Received;

/// The largest packet that MQTT can express.
const MAX_PACKET: usize = (256 << 20) - 1;
/// Room for a topic and properties beside a payload.
const MAX_HEAD: usize = 128 << 10;
/// Smaller payloads are copied, so that an item kept for long does not pin a whole read buffer.
const WORTH_SHARING: usize = 16 << 10;
/// How many unacknowledged messages a broker may send under MQTT 5.
const RECEIVE_MAXIMUM: u16 = 1024;

/// What a broker allows on one connection.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub version: Version,
    pub has_session: bool,
    /// How many messages may be unacknowledged.
    pub window: usize,
    pub max_packet: usize,
    pub max_qos: Qos,
    pub retains: bool,
    pub keep_alive: Option<u16>,
}

#[derive(Debug)]
pub(super) enum Incoming {
    Accepted(Terms),
    /// The login was refused, with a reason code of MQTT 5.
    Refused(u8),
    Publish {
        message: Received,
        qos: Qos,
        id: u16,
    },
    /// An answer about the packet `id`, with a reason code.
    Reply {
        kind: Reply,
        id: u16,
        reason: u8,
    },
    Disconnect(u8),
    Other,
}

/// The packets that only name another. Each has the value of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reply {
    PubAck = 0x40,
    PubRec = 0x50,
    PubRel = 0x62,
    PubComp = 0x70,
    SubAck = 0x90,
}

pub(super) const PING: [u8; 2] = [0xc0, 0];
pub(super) const DISCONNECT: [u8; 2] = [0xe0, 0];
/// Reason codes from this one on are refusals.
pub(super) const REFUSAL: u8 = 0x80;
pub(super) const WRONG_VERSION: u8 = 0x84;
pub(super) const BAD_LOGIN: [u8; 2] = [0x86, 0x87];

pub(super) fn describe(reason: u8) -> String {
    match reason {
        WRONG_VERSION => "it does not speak this version of MQTT",
        0x85 => "the client id is not valid",
        0x86 => "the user name or password is wrong",
        0x87 => "its access rules do not allow it",
        0x88 | 0x89 => "it is unavailable or busy",
        0x8b => "it is shutting down",
        0x8d => "it heard nothing for too long",
        0x8e => "another client has the same id",
        0x8f | 0x90 => "the topic is not valid there",
        0x95 => "the packet is too large",
        0x96 | 0x97 => "a quota is used up",
        0x99 => "the payload's format is not valid",
        _ => return format!("reason code {reason:#04x}"),
    }
    .into()
}

fn qos4(qos: Qos) -> rumqttc::QoS {
    rumqttc::qos(qos as u8).expect("both count from 0 to 2")
}

fn qos5(qos: Qos) -> bytes5::QoS {
    bytes5::qos(qos as u8).expect("both count from 0 to 2")
}

fn qos_of(level: u8) -> Option<Qos> {
    [Qos::AtMostOnce, Qos::AtLeastOnce, Qos::ExactlyOnce].get(usize::from(level)).copied()
}

fn write4(packet: v4::Packet, out: &mut BytesMut) {
    packet.write(out, usize::MAX).expect("sizes are checked beforehand");
}

fn write5(packet: v5::Packet, out: &mut BytesMut) {
    packet.write(out, None).expect("sizes are checked beforehand");
}

impl Reply {
    /// Both versions take this short form.
    pub fn write(self, id: u16, out: &mut BytesMut) {
        let [high, low] = id.to_be_bytes();
        out.extend_from_slice(&[self as u8, 2, high, low]);
    }
}

/// The header of one PUBLISH.
#[derive(Clone, Copy)]
pub(super) struct Flags {
    pub id: u16,
    pub qos: Qos,
    pub retain: bool,
    pub dup: bool,
}

impl Version {
    pub(super) fn connect(self, broker: &Broker, id: &str, out: &mut BytesMut) {
        let (keep_alive, client_id) = (broker.keep_alive_seconds(), id.to_owned());
        let (will, login) = (broker.will.clone(), broker.login.clone());
        if self == Self::V3 {
            let mut connect = v4::Connect::new(client_id);
            (connect.keep_alive, connect.clean_session) = (keep_alive, !broker.keeps_session);
            connect.last_will = will.map(|will| {
                v4::LastWill::new(will.topic, will.payload, qos4(Qos::AtLeastOnce), will.retain)
            });
            connect.login = login.map(|(name, password)| v4::Login::new(name, password));
            return write4(v4::Packet::Connect(connect), out);
        }
        let properties = Some(v5::ConnectProperties {
            session_expiry_interval: broker.keeps_session.then_some(u32::MAX),
            receive_maximum: Some(RECEIVE_MAXIMUM),
            ..v5::ConnectProperties::new()
        });
        let connect =
            v5::Connect { keep_alive, client_id, clean_start: !broker.keeps_session, properties };
        let will = will.map(|will| {
            v5::LastWill::new(will.topic, will.payload, qos5(Qos::AtLeastOnce), will.retain, None)
        });
        let login = login.map(|(name, password)| v5::Login::new(name, password));
        write5(v5::Packet::Connect(connect, will, login), out);
    }

    pub(super) fn subscribe(self, pkid: u16, filter: &str, qos: Qos, out: &mut BytesMut) {
        if self == Self::V3 {
            let subscribe = v4::Subscribe { pkid, ..v4::Subscribe::new(filter, qos4(qos)) };
            return write4(v4::Packet::Subscribe(subscribe), out);
        }
        let filters = vec![v5::Filter::new(filter, qos5(qos))];
        write5(v5::Packet::Subscribe(v5::Subscribe { pkid, filters, properties: None }), out);
    }

    pub(super) fn unsubscribe(self, pkid: u16, filter: &str, out: &mut BytesMut) {
        let filters = vec![filter.to_owned()];
        if self == Self::V3 {
            return write4(v4::Packet::Unsubscribe(v4::Unsubscribe { pkid, topics: filters }), out);
        }
        write5(v5::Packet::Unsubscribe(v5::Unsubscribe { pkid, filters, properties: None }), out);
    }

    pub(super) fn publish(self, flags: Flags, topic: &str, payload: &Bytes, out: &mut BytesMut) {
        let (Flags { id: pkid, qos, retain, dup }, payload) = (flags, payload.clone());
        if self == Self::V3 {
            let publish =
                v4::Publish { dup, qos: qos4(qos), retain, topic: topic.into(), pkid, payload };
            return write4(v4::Packet::Publish(publish), out);
        }
        let (qos, topic) = (qos5(qos), Bytes::copy_from_slice(topic.as_bytes()));
        let publish = v5::Publish { dup, qos, retain, topic, pkid, payload, properties: None };
        write5(v5::Packet::Publish(publish), out);
    }
}

/// Cuts what a broker sends into packets.
pub(super) struct Decoder {
    version: Version,
    pub buffer: BytesMut,
    /// How much of an oversize message is still to be thrown away.
    skipping: usize,
}

/// What was read is not MQTT.
#[derive(Debug)]
pub(super) struct Malformed;

impl Decoder {
    pub fn new(version: Version) -> Self {
        Self { version, buffer: BytesMut::new(), skipping: 0 }
    }

    /// The next packet, if it is all there. A payload far over `max_payload` is never buffered.
    pub fn next(&mut self, max_payload: usize) -> Result<Option<Incoming>, Malformed> {
        let skipped = self.skipping.min(self.buffer.len());
        self.buffer.advance(skipped);
        self.skipping -= skipped;
        let Some((&first, mut body)) = self.buffer.split_first() else { return Ok(None) };
        let (Some(len), is_publish) = (length(&mut body), first >> 4 == 3) else {
            return if self.buffer.len() < 5 { Ok(None) } else { Err(Malformed) };
        };
        let start = self.buffer.len() - body.len();
        let kept = if len > max_payload.saturating_add(MAX_HEAD) { MAX_HEAD } else { len };
        if !is_publish && len > MAX_HEAD {
            return Err(Malformed);
        }
        if body.len() < kept {
            self.buffer.reserve(start + kept - self.buffer.len());
            return Ok(None);
        }
        self.skipping = len - kept;
        let packet = self.buffer.split_to(start + kept);
        let incoming = match first {
            _ if is_publish => self.publish(packet.freeze(), start, len),
            0x20 => self.answer_to_login(packet, start),
            0xe0 => Some(Incoming::Disconnect(packet.get(start).copied().unwrap_or(0))),
            0xb0 | 0xd0 => Some(Incoming::Other),
            _ => reply(first, &packet[start..]),
        };
        incoming.map(Some).ok_or(Malformed)
    }

    fn publish(&self, packet: Bytes, start: usize, len: usize) -> Option<Incoming> {
        let (qos, retained) = (qos_of(packet[0] >> 1 & 3)?, packet[0] & 1 == 1);
        let mut rest = &packet[start..];
        let topic_len = rest.try_get_u16().ok()?;
        let topic = String::from_utf8_lossy(rest.split_off(..usize::from(topic_len))?).into_owned();
        let id = if qos == Qos::AtMostOnce { 0 } else { rest.try_get_u16().ok()? };
        let properties = if self.version == Version::V5 { length(&mut rest)? } else { 0 };
        let payload = match rest.get(properties..) {
            _ if self.skipping > 0 => Err(len.checked_sub(MAX_HEAD - rest.len() + properties)?),
            Some(payload) if payload.len() < WORTH_SHARING => Ok(Bytes::copy_from_slice(payload)),
            payload => Ok(packet.slice_ref(payload?)),
        };
        Some(Incoming::Publish { message: Message { topic, payload, retained }, qos, id })
    }

    fn answer_to_login(&self, mut packet: BytesMut, start: usize) -> Option<Incoming> {
        let mut terms = Terms {
            version: self.version,
            has_session: packet.get(start)? & 1 == 1,
            window: 100,
            max_packet: MAX_PACKET,
            max_qos: Qos::ExactlyOnce,
            retains: true,
            keep_alive: None,
        };
        match *packet.get(start + 1)? {
            0 => {}
            old @ 1..=5 => {
                let same_in_v5 = [WRONG_VERSION, 0x85, 0x88, 0x86, 0x87];
                return Some(Incoming::Refused(same_in_v5[usize::from(old) - 1]));
            }
            reason => return Some(Incoming::Refused(reason)),
        }
        if self.version == Version::V5
            && let v5::Packet::ConnAck(answer) = v5::Packet::read(&mut packet, None).ok()?
            && let Some(stated) = answer.properties
        {
            terms.window = stated.receive_max.unwrap_or(u16::MAX).clamp(1, RECEIVE_MAXIMUM).into();
            terms.max_packet =
                stated.max_packet_size.map_or(MAX_PACKET, |n| MAX_PACKET.min(n as usize));
            terms.max_qos = stated.max_qos.and_then(qos_of).unwrap_or(terms.max_qos);
            terms.retains = stated.retain_available != Some(0);
            terms.keep_alive = stated.server_keep_alive.filter(|seconds| *seconds > 0);
        }
        Some(Incoming::Accepted(terms))
    }
}

fn reply(first: u8, mut body: &[u8]) -> Option<Incoming> {
    use Reply::*;
    let kind =
        [PubAck, PubRec, PubRel, PubComp, SubAck].into_iter().find(|it| *it as u8 == first)?;
    let id = body.try_get_u16().ok()?;
    // Each subscription has one filter, whose code follows any properties.
    let reason = if kind == SubAck { body.last() } else { body.first() };
    Some(Incoming::Reply { kind, id, reason: reason.copied().unwrap_or(0) })
}

/// Takes a length of one to four bytes.
fn length(bytes: &mut &[u8]) -> Option<usize> {
    let end = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..=end)?;
    Some(digits.iter().rfold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversize_message_is_skipped_without_being_buffered() {
        for version in [Version::V3, Version::V5] {
            let mut wire = BytesMut::new();
            for (id, size) in [(1, 3), (2, 5 << 20), (3, 20 << 10)] {
                let flags = Flags { id, qos: Qos::AtLeastOnce, retain: false, dup: false };
                version.publish(flags, "a/é", &vec![7; size].into(), &mut wire);
            }
            let (mut decoder, mut read) = (Decoder::new(version), Vec::new());
            for chunk in wire.chunks(999) {
                decoder.buffer.extend_from_slice(chunk);
                assert!(decoder.buffer.len() < 2 * MAX_HEAD);
                while let Some(Incoming::Publish { message, id, .. }) =
                    decoder.next(64 << 10).unwrap()
                {
                    assert_eq!(message.topic, "a/é");
                    read.push((id, message.payload.map(|payload| payload.len())));
                }
            }
            assert_eq!(read, [(1, Ok(3)), (2, Err(5 << 20)), (3, Ok(20 << 10))]);
        }
    }

    #[test]
    fn noise_never_panics() {
        for seed in 0..20_000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let mut decoder = Decoder::new([Version::V3, Version::V5][dice.usize(..2)]);
            let len = dice.u8(..12);
            decoder.buffer.extend([dice.u8(..16) << 4 | (dice.u8(..16) & dice.u8(..16)), len]);
            decoder.buffer.extend((0..len).map(|_| dice.u8(..) >> dice.u8(..8)));
            let read =
                std::panic::catch_unwind(move || decoder.next(0).is_ok_and(|it| it.is_none()));
            assert_eq!(read.ok(), Some(false), "seed {seed}");
        }
    }
}
