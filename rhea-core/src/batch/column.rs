//! What can be done to a `Vec<T>` without knowing `T`.

use std::any::Any;

use super::retain::retain;
use super::size::Size;
use crate::codec::Codec;
use crate::{Data, Result};

pub(super) trait Column: Any + Send {
    fn len(&self) -> usize;
    fn truncate(&mut self, len: usize);
    fn skip(&mut self, count: usize);
    fn retain(&mut self, mask: &[bool]);
    fn split_off(&mut self, at: usize) -> Box<dyn Column>;
    fn append(&mut self, other: &mut dyn Column);
    fn clone_box(&self) -> Box<dyn Column>;
    fn item(&self, at: usize) -> &dyn erased_serde::Serialize;
    /// The mean size of a few items.
    fn sample_size(&self) -> Size;
    fn encode(&self, codec: &Codec, out: &mut Vec<u8>) -> Result<()>;
    fn decode(&mut self, codec: &Codec, bytes: &[u8]) -> Result<()>;
}

impl<T: Data> Column for Vec<T> {
    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn truncate(&mut self, len: usize) {
        Vec::truncate(self, len);
    }

    fn skip(&mut self, count: usize) {
        self.drain(..count.min(Vec::len(self)));
    }

    fn retain(&mut self, mask: &[bool]) {
        retain(self, mask);
    }

    fn split_off(&mut self, at: usize) -> Box<dyn Column> {
        Box::new(Vec::split_off(self, at))
    }

    fn append(&mut self, other: &mut dyn Column) {
        let other: &mut dyn Any = other;
        Vec::append(self, other.downcast_mut().expect(super::WRONG_TYPE));
    }

    fn clone_box(&self) -> Box<dyn Column> {
        Box::new(self.clone())
    }

    fn item(&self, at: usize) -> &dyn erased_serde::Serialize {
        &self[at]
    }

    fn sample_size(&self) -> Size {
        const SAMPLES: usize = 4;
        let mut size = Size::default();
        let sampled = self.iter().step_by(Vec::len(self).div_ceil(SAMPLES).max(1));
        let count = sampled.map(|item| size.add(item)).count();
        size.bytes /= count.max(1);
        size
    }

    fn encode(&self, codec: &Codec, out: &mut Vec<u8>) -> Result<()> {
        codec.encode(self, out)
    }

    fn decode(&mut self, codec: &Codec, bytes: &[u8]) -> Result<()> {
        *self = codec.decode(bytes)?;
        Ok(())
    }
}
