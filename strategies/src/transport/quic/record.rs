//! How frames lie in a QUIC stream: kind (1 byte), name length (1), frame length (4), name, frame.

use bytes::{BufMut, Bytes, BytesMut};
use quinn::{ReadExactError, RecvStream};
use rhea_core::strategy::{Frame, Lane};
use tokio::io::AsyncReadExt;

use super::CAPACITY;

const HEADER: usize = 6;
const URGENT: u8 = 0x80;

/// What the receiver of a record is to do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Take the frame as the peer's own.
    Direct = 0,
    /// Pass the frame on to the named machine.
    RelayTo = 1,
    /// Take the frame as the named machine's.
    RelayedFrom = 2,
    /// Try another relay: the peer has no path to the named machine.
    NoPathTo = 3,
}

pub(super) struct Record {
    pub kind: Kind,
    pub lane: Lane,
    pub name: String,
    pub frame: Frame,
}

/// Why a stream gave no record.
pub(super) enum Stop {
    /// The stream or its connection is over.
    Ended,
    /// The peer broke the format in this way.
    Garbled(&'static str),
}

/// The pieces to write, or `None` if the name or the frame is too long.
pub(super) fn encode(kind: Kind, lane: Lane, name: &str, frame: Frame) -> Option<[Bytes; 3]> {
    if frame.len() > CAPACITY.frame_bytes {
        return None;
    }
    let mut header = BytesMut::with_capacity(HEADER + name.len());
    header.put_u8(kind as u8 | if lane == Lane::Urgent { URGENT } else { 0 });
    header.put_u8(name.len().try_into().ok()?);
    header.put_u32_le(frame.len() as u32);
    header.put_slice(name.as_bytes());
    Some([header.freeze(), frame.head, frame.body])
}

pub(super) async fn read(stream: &mut RecvStream) -> Result<Record, Stop> {
    const TRUNCATED: Stop = Stop::Garbled("a truncated frame");
    let mut header = [0; HEADER];
    stream.read_exact(&mut header).await.map_err(|error| match error {
        ReadExactError::FinishedEarly(1..) => TRUNCATED,
        _ => Stop::Ended,
    })?;
    let [tag, name_len, frame_len @ ..] = header;
    let kind = [Kind::Direct, Kind::RelayTo, Kind::RelayedFrom, Kind::NoPathTo]
        .into_iter()
        .find(|kind| *kind as u8 == tag & !URGENT)
        .ok_or(Stop::Garbled("a frame of an unknown kind"))?;
    let lane = if tag & URGENT == 0 { Lane::Bulk } else { Lane::Urgent };
    let frame_len = u32::from_le_bytes(frame_len) as usize;
    if frame_len > CAPACITY.frame_bytes {
        return Err(Stop::Garbled("an oversize frame"));
    }

    let len = usize::from(name_len) + frame_len;
    let mut rest = BytesMut::with_capacity(len).limit(len);
    while rest.has_remaining_mut() {
        if stream.read_buf(&mut rest).await.map_err(|_| Stop::Ended)? == 0 {
            return Err(TRUNCATED);
        }
    }
    let mut body = rest.into_inner().freeze();
    let name = String::from_utf8(body.split_to(name_len.into()).to_vec())
        .map_err(|_| Stop::Garbled("a name that is not UTF-8"))?;
    Ok(Record { kind, lane, name, frame: body.into() })
}
