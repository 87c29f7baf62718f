//! Turns the payloads of a link, in order, back into messages.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};

use super::queue::{Dated, Parcel};
use super::wire::{FrameError, RECORD_HEADER, Record};
use crate::spare;
use crate::strategy::Frame;

#[derive(Debug, Default)]
pub(super) struct Joiner {
    pieces: VecDeque<Bytes>,
    /// The header of the message that is being read.
    record: Option<Record>,
    /// What has been read of a header or a message that spans pieces.
    partial: Vec<u8>,
    /// The bytes in `pieces`.
    pub unread: usize,
    /// The offset of the stream up to which it has been read.
    pub read: u64,
}

impl Joiner {
    pub fn push(&mut self, payload: Frame) {
        self.unread += payload.len();
        self.pieces.extend([payload.head, payload.body].into_iter().filter(|p| !p.is_empty()));
    }

    /// The next message, if all of it is here. It may have up to `limit` bytes.
    pub fn next(&mut self, limit: usize) -> Result<Option<Dated>, FrameError> {
        let record = match self.record {
            Some(record) => record,
            None => match self.take(RECORD_HEADER) {
                Some(header) => *self.record.insert(Record::get(&header, limit)?),
                None => return Ok(None),
            },
        };
        Ok(self.take(record.length).map(|bytes| {
            self.record = None;
            let parcel = Parcel { kind: record.kind, items: record.items, bytes };
            Dated { parcel, born: record.born }
        }))
    }

    /// The next `length` bytes: shared if one piece holds them all, else copied once.
    fn take(&mut self, length: usize) -> Option<Bytes> {
        while self.partial.len() < length {
            let piece = self.pieces.front_mut()?;
            let count = piece.len().min(length - self.partial.len());
            let whole = (count == length).then(|| piece.slice(..count));
            if whole.is_none() {
                if self.partial.is_empty() {
                    self.partial = spare::buffer(length);
                }
                self.partial.extend_from_slice(&piece[..count]);
            }
            piece.advance(count);
            self.pieces.pop_front_if(|piece| piece.is_empty());
            self.unread -= count;
            self.read += count as u64;
            if whole.is_some() {
                return whole;
            }
        }
        Some(spare::share(std::mem::take(&mut self.partial)))
    }
}
