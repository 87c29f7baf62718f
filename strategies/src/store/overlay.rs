//! A file whose changes stay in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Mutex;

use redb::{BackendError, StorageBackend};
use rhea_core::sync::lock;

#[derive(Debug)]
pub(super) struct Overlay(Mutex<Layers>);

#[derive(Debug)]
struct Layers {
    file: File,
    /// How much of the file has not been cut off.
    visible: u64,
    len: u64,
    /// Each with its offset, the oldest first. Opening a store makes few.
    writes: Vec<(u64, Vec<u8>)>,
}

impl Overlay {
    pub fn new(file: File, len: u64) -> Self {
        Self(Mutex::new(Layers { file, visible: len, len, writes: Vec::new() }))
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(lock(&self.0).len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let Layers { file, visible, len, writes } = &mut *lock(&self.0);
        let end = offset.saturating_add(out.len() as u64);
        if end > *len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let (stored, blank) = out.split_at_mut(end.min(*visible).saturating_sub(offset) as usize);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(stored)?;
        blank.fill(0);
        for (at, bytes) in writes {
            let (from, to) = (offset.max(*at), end.min(*at + bytes.len() as u64));
            if from < to {
                let within = |start: u64| (from - start) as usize..(to - start) as usize;
                out[within(offset)].copy_from_slice(&bytes[within(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let layers = &mut *lock(&self.0);
        (layers.len, layers.visible) = (len, layers.visible.min(len));
        for (at, bytes) in &mut layers.writes {
            bytes.truncate(usize::try_from(len.saturating_sub(*at)).unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        lock(&self.0).writes.push((offset, data.to_vec()));
        Ok(())
    }
}
