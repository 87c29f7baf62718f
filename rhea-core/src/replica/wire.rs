//! The frames of gossip.
//!
//! ```text
//! frame    0x80 + version:1  checksum:4  a message in postcard
//! ```
//!
//! The first byte tells them from the frames of links, with which they share a transport. A message
//! that fits no frame is cut into chunks, and is lost if one of those is.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::holding::MAX_PART;
use crate::link::wire::FrameError;
use crate::strategy::Frame;

const MARK: u8 = 0x80;
const VERSION: u8 = 1;
const HEADER: usize = 5;
/// What a frame holds beside a chunk's bytes, at most.
const CHUNK_OVERHEAD: usize = HEADER + 24;
const MAX_MESSAGE: usize = MAX_PART + 4096;
/// How many messages may be arriving in chunks at once. The oldest gives way.
const MAX_ASSEMBLIES: usize = 8;

/// A hash that is cut short. It is salted afresh for each repair, so no collision lasts.
pub(super) type Short = [u8; 4];

/// Whether `frame` belongs to gossip.
pub(crate) fn is_gossip(frame: &Frame) -> bool {
    frame.head.first().or(frame.body.first()).is_some_and(|first| first & MARK != 0)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Message {
    /// Opens a repair, or answers one. It names a machine that the sender has heard lately.
    Digest {
        is_answer: bool,
        summaries: Vec<Summary>,
        acquaintance: Option<String>,
    },
    /// A step for the variable `id`, whose type the sender knows by the tag `kind`.
    About {
        id: String,
        kind: Short,
        step: Step,
    },
    /// The sender, which has run for so long, has another type for the variable.
    Clash {
        is_answer: bool,
        id: String,
        kind: String,
        uptime_millis: u64,
    },
    Chunk {
        message: u32,
        index: u32,
        count: u32,
        bytes: Bytes,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Summary {
    pub id: String,
    pub kind: Short,
    pub parts: u32,
    pub digest: [u8; 8],
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Step {
    /// A hash of the sender's parts in each bucket. Their number is a power of two.
    Buckets { salt: u32, sums: Vec<Short> },
    /// All the sender's parts in some of `2^bits` buckets.
    Have { salt: u32, bits: u8, buckets: Vec<(u32, Vec<Short>)> },
    /// Those of a `Have` that the sender lacks.
    Want { salt: u32, parts: Vec<Short> },
    /// News is passed on by whoever did not have it. What a repair brings is not.
    Parts { is_news: bool, parts: Vec<Bytes> },
}

impl Message {
    /// Frames of at most `limit` bytes. `number` must differ from that of recent messages.
    pub fn encode(&self, limit: usize, number: u32) -> Vec<Frame> {
        let whole = self.seal();
        if whole.len() <= limit {
            return vec![whole.into()];
        }
        let pieces = whole[HEADER..].chunks(limit - CHUNK_OVERHEAD);
        let count = pieces.len() as u32;
        let chunk = |(piece, index)| {
            Self::Chunk { message: number, index, count, bytes: whole.slice_ref(piece) }
                .seal()
                .into()
        };
        pieces.zip(0..).map(chunk).collect()
    }

    pub fn decode(frame: &Frame, limit: usize) -> Result<Self, FrameError> {
        if frame.len() > limit {
            return Err(FrameError::Oversize { size: frame.len(), limit });
        }
        let bytes = [&frame.head[..], &frame.body[..]].concat();
        let (header, body) = bytes.split_at_checked(HEADER).ok_or(FrameError::Truncated)?;
        if header[1..] != checksum(header[0], body) {
            return Err(FrameError::Garbled);
        }
        match header[0] & !MARK {
            VERSION => Self::parse(body),
            other => Err(FrameError::Version(other)),
        }
    }

    fn parse(body: &[u8]) -> Result<Self, FrameError> {
        postcard::from_bytes(body).map_err(|_| FrameError::Invalid("gossip message"))
    }

    fn seal(&self) -> Bytes {
        let bytes = postcard::to_extend(self, vec![MARK | VERSION, 0, 0, 0, 0]);
        let mut bytes = bytes.expect("plain data can be encoded");
        let checksum = checksum(bytes[0], &bytes[HEADER..]);
        bytes[1..HEADER].copy_from_slice(&checksum);
        bytes.into()
    }
}

/// A frame of `body`, whatever that holds.
pub(super) fn sealed(body: &[u8]) -> Frame {
    let first = MARK | VERSION;
    Bytes::from([&[first][..], &checksum(first, body)[..], body].concat()).into()
}

fn checksum(first: u8, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[first]);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Puts chunks together again.
#[derive(Default)]
pub(super) struct Assemblies(VecDeque<Assembly>);

struct Assembly {
    /// The sender, and its number for the message.
    of: (String, u32),
    chunks: std::collections::BTreeMap<u32, Bytes>,
    bytes: usize,
}

impl Assemblies {
    /// The message, or the one that it completes if it is a chunk.
    pub fn complete(
        &mut self,
        from: &str,
        message: Message,
    ) -> Result<Option<Message>, FrameError> {
        let Message::Chunk { message, index, count, bytes } = message else {
            return Ok(Some(message));
        };
        if index >= count || bytes.is_empty() {
            return Err(FrameError::Invalid("chunk"));
        }
        let of = (from.to_owned(), message);
        let begun = self.0.iter().position(|it| it.of == of).and_then(|at| self.0.remove(at));
        let mut assembly = begun.unwrap_or(Assembly { of, chunks: Default::default(), bytes: 0 });
        assembly.bytes += bytes.len();
        assembly.bytes -= assembly.chunks.insert(index, bytes).map_or(0, |twin| twin.len());
        if assembly.bytes > MAX_MESSAGE {
            return Err(FrameError::Oversize { size: assembly.bytes, limit: MAX_MESSAGE });
        }
        if assembly.chunks.len() >= count as usize {
            return Message::parse(&Vec::from_iter(assembly.chunks.into_values()).concat())
                .map(Some);
        }
        if self.0.len() == MAX_ASSEMBLIES {
            self.0.pop_front();
        }
        self.0.push_back(assembly);
        Ok(None)
    }
}
