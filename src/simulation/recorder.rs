//! A sink that a test can read and freeze.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use rhea_core::executor::End;
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::sync::lock;
use rhea_core::{Data, Result};

/// A sink that keeps all its items in memory. Its clones share them.
#[derive(Debug)]
pub struct Recorder<T>(Arc<Mutex<Record<T>>>);

#[derive(Debug)]
struct Record<T> {
    items: Vec<T>,
    end: Option<End>,
    frozen: bool,
    writer: Option<Waker>,
}

impl<T: Data> Recorder<T> {
    /// One with no items yet.
    pub fn new() -> Self {
        let record = Record { items: Vec::new(), end: None, frozen: false, writer: None };
        Self(Arc::new(Mutex::new(record)))
    }

    /// The items so far, of every run that wrote to it.
    pub fn items(&self) -> Vec<T> {
        self.lock().items.clone()
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.lock().items.len()
    }

    /// How it was last closed, if it was.
    pub fn end(&self) -> Option<End> {
        self.lock().end.clone()
    }

    /// Takes no item until it is thawed, like a disk that hangs.
    pub fn freeze(&self) {
        self.lock().frozen = true;
    }

    /// Takes items again.
    pub fn thaw(&self) {
        let mut record = self.lock();
        record.frozen = false;
        let writer = record.writer.take();
        drop(record);
        writer.into_iter().for_each(Waker::wake);
    }

    fn lock(&self) -> MutexGuard<'_, Record<T>> {
        lock(&self.0)
    }
}

impl<T: Data> Default for Recorder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Recorder<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Data> Sink<T> for Recorder<T> {
    type Writer = Self;

    fn op(&self) -> &'static str {
        "record"
    }

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Data> SinkWriter<T> for Recorder<T> {
    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let mut record = self.lock();
        if record.frozen {
            record.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        record.items.append(items);
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, end: &End, _: &mut Context<'_>) -> Poll<Result<()>> {
        self.lock().end = Some(end.clone());
        Poll::Ready(Ok(()))
    }
}
