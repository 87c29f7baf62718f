//! Every frame on the wire, with its limits. Numbers are little-endian.
//!
//! ```text
//! frame    version:1 checksum:4 from:8 to:8 tag:1, then one of
//! ping     stamp:8
//! pong     stamp:8 echo:8
//! segment  link:4 sequence:8 stamp:8 wants_ack:1 payload
//! ack      link:4 next:8 limit:8 echo:8 held:8 demand:1 wants_probe:1 bitmap
//! probe    link:4 seen:1 wants_ack:1
//! bye      nothing
//! record   length:4 items:4 kind:1 born:8 bytes       (the payloads of a link, joined)
//! ```
//!
//! The version and the checksum (CRC-32 of all other bytes) keep their place in every version.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, TryGetError};

use super::Kind;
use crate::strategy::Frame;

/// The version of the link and control protocols.
pub(crate) const VERSION: u8 = 1;
/// The link that carries control notices. Those of the plan count from 1.
pub(crate) const CONTROL_LINK: u32 = 0;
/// The most payload in one segment, however much the transport takes.
pub(crate) const MAX_PAYLOAD: usize = 4 << 20;
/// A frame of this size is taken, however little the transport says that it carries.
pub(crate) const MIN_FRAME_LIMIT: usize = 256;
/// How far a segment may be ahead of the oldest unacknowledged one.
pub(crate) const MAX_SPAN: u64 = 1024;
/// The largest control notice.
pub(crate) const MAX_NOTICE: usize = 16 << 20;
/// An end with its error may be this large, however small `max_item` is.
pub(crate) const MAX_END: usize = 1 << 20;
/// What a message may add to the one item in it, such as its time.
pub(crate) const ITEM_WRAPPING: usize = 64;
/// The bytes of a segment's frame that are not payload.
pub(crate) const SEGMENT_OVERHEAD: usize = 43;
/// The bytes in front of each message in a link's stream.
pub(crate) const RECORD_HEADER: usize = 17;

const CHECKSUM: std::ops::Range<usize> = 1..5;
/// A century, so that arithmetic on a peer's times cannot overflow.
const MAX_MICROS: u64 = 100 * 365 * 86_400 * 1_000_000;

/// Why a frame was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum FrameError {
    #[error("it is truncated")]
    Truncated,
    #[error("it is truncated or garbled: its checksum is wrong")]
    Garbled,
    #[error("it has {size} bytes, and the limit is {limit}")]
    Oversize { size: usize, limit: usize },
    #[error(
        "it is in version {0} of the protocol, and this machine speaks version {VERSION}\n\
         help: build every machine's program with the same version of Rhea"
    )]
    Version(u8),
    #[error("it has an invalid {0}")]
    Invalid(&'static str),
}

impl From<TryGetError> for FrameError {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

/// A frame, decoded. An incarnation is a random number that names one run of one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Packet {
    /// The sender's incarnation.
    pub from: u64,
    /// The incarnation that it is meant for, or 0 if the sender knows of none.
    pub to: u64,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Body {
    Ping {
        stamp: Duration,
    },
    Pong {
        stamp: Duration,
        echo: Duration,
    },
    Segment(Segment),
    Ack(Ack),
    Probe(Probe),
    /// The sender exits, and needs no answer to anything.
    Bye,
    /// Another process runs under the name of the run that this is sent to.
    Taken,
}

/// A numbered stretch of a link's stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    pub link: u32,
    pub sequence: u64,
    /// When this copy left, on the sender's clock.
    pub stamp: Duration,
    /// The acknowledgement should not wait for more segments.
    pub wants_ack: bool,
    pub payload: Frame,
}

/// All that a receiver has to say. A later one replaces any that were lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ack {
    pub link: u32,
    /// Every segment before this one has arrived.
    pub next: u64,
    /// Credit: a segment may start before this offset of the stream.
    pub limit: u64,
    /// The stamp of the newest segment since the last ack, and how long ago it arrived.
    pub echo: Option<(Duration, Duration)>,
    pub demand: Demand,
    /// The sender has not yet confirmed `demand`.
    pub wants_probe: bool,
    /// Bit `i` says that segment `next + i` has arrived.
    pub bitmap: Bytes,
}

/// A sender confirms a demand, or asks for credit that it may have missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Probe {
    pub link: u32,
    pub seen: Demand,
    pub wants_ack: bool,
}

/// What a receiver wants of its sender. It only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Demand {
    /// Nothing yet: the consumer has not reached this input.
    Unopened,
    Open,
    /// This process takes no more. Keep the rest for its successor.
    Left,
    /// No more is wanted, ever.
    Cancelled,
}

impl Packet {
    /// The frame, which shares a segment's bulk instead of copying it.
    pub fn encode(self) -> Frame {
        let packed = if let Body::Segment(s) = &self.body { s.payload.head.len() } else { 0 };
        let mut head = Vec::with_capacity(64 + packed);
        head.put_u8(VERSION);
        head.put_u32_le(0);
        head.put_u64_le(self.from);
        head.put_u64_le(self.to);
        let body = self.body.put(&mut head);
        let checksum = checksum(&head, &body);
        head[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
        Frame { head: head.into(), body }
    }

    /// Checks and reads a frame of at most `limit` bytes.
    pub fn decode(frame: Frame, limit: usize) -> Result<Self, FrameError> {
        let limit = limit.min(MAX_PAYLOAD + SEGMENT_OVERHEAD);
        if frame.len() > limit {
            return Err(FrameError::Oversize { size: frame.len(), limit });
        }
        let actual = checksum(&frame.head, &frame.body);
        let mut bytes = frame.head.chain(frame.body);
        let version = bytes.try_get_u8()?;
        if bytes.try_get_u32_le()? != actual {
            return Err(FrameError::Garbled);
        }
        if version != VERSION {
            return Err(FrameError::Version(version));
        }
        let (from, to) = (bytes.try_get_u64_le()?, bytes.try_get_u64_le()?);
        if from == 0 {
            return Err(FrameError::Invalid("incarnation"));
        }
        Ok(Self { from, to, body: Body::get(bytes)? })
    }
}

impl Body {
    /// Appends the fields, and returns the bulk that follows them.
    fn put(self, out: &mut Vec<u8>) -> Bytes {
        match self {
            Self::Ping { stamp } => {
                out.put_u8(0);
                out.put_u64_le(micros(stamp));
            }
            Self::Pong { stamp, echo } => {
                out.put_u8(1);
                out.put_u64_le(micros(stamp));
                out.put_u64_le(micros(echo));
            }
            Self::Segment(segment) => {
                out.put_u8(2);
                out.put_u32_le(segment.link);
                out.put_u64_le(segment.sequence);
                out.put_u64_le(micros(segment.stamp));
                out.put_u8(segment.wants_ack.into());
                out.put_slice(&segment.payload.head);
                return segment.payload.body;
            }
            Self::Ack(ack) => {
                out.put_u8(3);
                out.put_u32_le(ack.link);
                out.put_u64_le(ack.next);
                out.put_u64_le(ack.limit);
                out.put_u64_le(ack.echo.map_or(u64::MAX, |(stamp, _)| micros(stamp)));
                out.put_u64_le(ack.echo.map_or(0, |(_, held)| micros(held)));
                out.put_u8(ack.demand as u8);
                out.put_u8(ack.wants_probe.into());
                out.put_slice(&ack.bitmap);
            }
            Self::Probe(probe) => {
                out.put_u8(4);
                out.put_u32_le(probe.link);
                out.put_u8(probe.seen as u8);
                out.put_u8(probe.wants_ack.into());
            }
            Self::Bye => out.put_u8(5),
            Self::Taken => out.put_u8(6),
        }
        Bytes::new()
    }

    fn get(mut bytes: bytes::buf::Chain<Bytes, Bytes>) -> Result<Self, FrameError> {
        let body = match bytes.try_get_u8()? {
            0 => Self::Ping { stamp: time(bytes.try_get_u64_le()?)? },
            1 => Self::Pong {
                stamp: time(bytes.try_get_u64_le()?)?,
                echo: time(bytes.try_get_u64_le()?)?,
            },
            2 => {
                let (link, sequence) = (bytes.try_get_u32_le()?, bytes.try_get_u64_le()?);
                let stamp = time(bytes.try_get_u64_le()?)?;
                let wants_ack = flag(bytes.try_get_u8()?)?;
                let (head, body) = bytes.into_inner();
                let payload = Frame { head, body };
                return Ok(Self::Segment(Segment { link, sequence, stamp, wants_ack, payload }));
            }
            3 => Self::Ack(Ack {
                link: bytes.try_get_u32_le()?,
                next: bytes.try_get_u64_le()?,
                limit: bytes.try_get_u64_le()?,
                echo: match (bytes.try_get_u64_le()?, bytes.try_get_u64_le()?) {
                    (u64::MAX, _) => None,
                    (stamp, held) => Some((time(stamp)?, time(held)?)),
                },
                demand: demand(bytes.try_get_u8()?)?,
                wants_probe: flag(bytes.try_get_u8()?)?,
                bitmap: bytes.copy_to_bytes(bytes.remaining().min(MAX_SPAN as usize / 8)),
            }),
            4 => Self::Probe(Probe {
                link: bytes.try_get_u32_le()?,
                seen: demand(bytes.try_get_u8()?)?,
                wants_ack: flag(bytes.try_get_u8()?)?,
            }),
            5 => Self::Bye,
            6 => Self::Taken,
            _ => return Err(FrameError::Invalid("tag")),
        };
        if bytes.has_remaining() { Err(FrameError::Invalid("length")) } else { Ok(body) }
    }
}

/// What precedes each message in a link's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub length: usize,
    pub items: u32,
    pub kind: Kind,
    /// No later than the message was made, in microseconds on the receiver's clock.
    pub born: i64,
}

impl Record {
    pub fn put(self, out: &mut Vec<u8>) {
        out.put_u32_le(self.length as u32);
        out.put_u32_le(self.items);
        out.put_u8(match self.kind {
            Kind::Items => 0,
            Kind::End => 1,
            Kind::Mark(slot) => 2 + slot,
        });
        out.put_i64_le(self.born);
    }

    /// Reads the header of a message of at most `limit` bytes.
    pub fn get(mut bytes: &[u8], limit: usize) -> Result<Self, FrameError> {
        let (length, items) = (bytes.try_get_u32_le()? as usize, bytes.try_get_u32_le()?);
        if length > limit {
            return Err(FrameError::Oversize { size: length, limit });
        }
        let kind = match bytes.try_get_u8()? {
            0 => Kind::Items,
            1 => Kind::End,
            mark => Kind::Mark(mark - 2),
        };
        Ok(Self { length, items, kind, born: bytes.try_get_i64_le()? })
    }
}

pub(crate) fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

fn time(micros: u64) -> Result<Duration, FrameError> {
    (micros <= MAX_MICROS).then(|| Duration::from_micros(micros)).ok_or(FrameError::Invalid("time"))
}

fn flag(byte: u8) -> Result<bool, FrameError> {
    (byte <= 1).then_some(byte == 1).ok_or(FrameError::Invalid("flag"))
}

fn demand(byte: u8) -> Result<Demand, FrameError> {
    use Demand::*;
    let all = [Unopened, Open, Left, Cancelled];
    all.get(usize::from(byte)).copied().ok_or(FrameError::Invalid("demand"))
}

/// Covers every byte but the checksum's own, wherever the frame is split.
fn checksum(head: &[u8], body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for (part, offset) in [(head, 0), (body, head.len())] {
        let within = |at: usize| at.saturating_sub(offset).min(part.len());
        hasher.update(&part[..within(CHECKSUM.start)]);
        hasher.update(&part[within(CHECKSUM.end)..]);
    }
    hasher.finalize()
}

/// Gives any bytes a right checksum, so that a test of bad input gets past it.
pub(crate) fn seal(mut bytes: Vec<u8>) -> Frame {
    let checksum = checksum(&bytes, &[]).to_le_bytes();
    if let Some(place) = bytes.get_mut(CHECKSUM) {
        place.copy_from_slice(&checksum);
    }
    Bytes::from(bytes).into()
}
