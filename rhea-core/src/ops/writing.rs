//! The operator that drives a sink's writer.

use std::sync::Arc;
use std::task::{self, Poll};

use super::SinkWriter;
use super::outbox::Outbox;
use crate::batch::Batch;
use crate::executor::End;
use crate::operator::{Context, RawOperator};
use crate::state::{Deferred, State};
use crate::{Data, Moment, Result, Timestamp};

pub(super) type Open<T> = Arc<dyn Fn() -> Result<Box<dyn SinkWriter<T>>> + Send + Sync>;

pub(super) struct Writing<T> {
    open: Open<T>,
    writer: Option<Box<dyn SinkWriter<T>>>,
    saved: Option<Deferred>,
    /// What is left of the write that is under way.
    items: Vec<T>,
    reads_time: bool,
    /// Whether a write is under way.
    busy: bool,
    outbox: Outbox<T>,
    uses_outbox: bool,
    /// While a batch of the outbox is being written: what the writer held before.
    held_before: Option<usize>,
    end: Option<End>,
    is_stopping: bool,
}

impl<T: Data> Writing<T> {
    pub fn new(open: Open<T>, reads_time: bool) -> Self {
        Self {
            open,
            writer: None,
            saved: None,
            items: Vec::new(),
            reads_time,
            busy: false,
            outbox: Outbox::new(),
            uses_outbox: false,
            held_before: None,
            end: None,
            is_stopping: false,
        }
    }

    fn advance(&mut self, node: &Context<'_>) -> Poll<Result<()>> {
        let cx = &mut task::Context::from_waker(node.waker());
        let Some(writer) = &mut self.writer else { return Poll::Ready(Ok(())) };
        let has_failed = matches!(self.end, Some(End::Error(_)));
        let no_commit_follows = node.is_durable() && (self.is_stopping || has_failed);
        loop {
            while self.busy {
                let written = writer.poll_write(&mut self.items, cx);
                if written.is_pending() && no_commit_follows && !self.uses_outbox {
                    // It would wait for ever. The next run gets these items again.
                    self.items.clear();
                } else {
                    task::ready!(written)?;
                }
                self.busy = !self.items.is_empty();
            }
            if let Some(before) = self.held_before.take() {
                self.outbox.written(writer.held().saturating_sub(before));
                self.outbox.confirm(writer.held());
            }
            // The items ahead of a failure are still to be written.
            if let Some((items, times)) = self.outbox.take(has_failed, node.waker(), node.limits())
            {
                set_times(&mut **writer, self.reads_time, times, items.len(), node);
                (self.items, self.busy, self.held_before) = (items, true, Some(writer.held()));
                continue;
            }
            if self.outbox.len() > 0 && !self.is_stopping {
                return Poll::Pending;
            }
            let Some(end) = &self.end else { return Poll::Ready(Ok(())) };
            match writer.take_last_item() {
                Some(last) => {
                    set_times(&mut **writer, self.reads_time, Vec::new(), 1, node);
                    (self.items, self.busy) = (vec![last], true);
                }
                None => return writer.poll_close(end, cx),
            }
        }
    }

    fn close(&mut self, end: End, cx: &mut Context<'_>) -> Result<()> {
        self.end.get_or_insert(end);
        cx.keep_open();
        self.poll(cx)
    }

    fn held_by_writer(&self) -> usize {
        self.writer.as_ref().map_or(0, |writer| writer.held())
    }
}

/// A link brings no times if its sender was started with another sink in this one's place.
fn set_times<T: Data>(
    writer: &mut dyn SinkWriter<T>,
    reads_time: bool,
    mut times: Vec<Timestamp>,
    len: usize,
    cx: &Context<'_>,
) {
    if reads_time {
        times.resize(len, cx.wall());
        writer.set_times(&times);
    }
}

impl<T: Data> RawOperator for Writing<T> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let writer = self.writer.insert((self.open)()?);
        let saved = self.saved.take();
        let is_restored = saved.is_some();
        saved.map_or(Ok(()), |saved| saved.restore(|state| writer.state(state)))?;
        writer.start(cx)?;
        self.uses_outbox = cx.is_durable() && !writer.rewinds();
        self.busy = !self.items.is_empty();
        if self.busy {
            set_times(&mut **writer, self.reads_time, Vec::new(), self.items.len(), cx);
        }
        if is_restored { self.poll(cx) } else { Ok(()) }
    }

    fn wants(&self, _: usize) -> bool {
        if self.uses_outbox { !self.outbox.is_full() } else { !self.busy }
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        if self.uses_outbox {
            self.outbox.push(batch, cx.limits());
        } else if let Some(writer) = &mut self.writer {
            let (len, times) = (batch.len(), std::mem::take(batch.times_mut()));
            set_times(&mut **writer, self.reads_time, times, len, cx);
            std::mem::swap(&mut self.items, batch.parts().0);
            self.busy = true;
        }
        batch.clear();
        self.poll(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        self.close(end.map_or_else(End::Error, |()| End::Complete), cx)
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_stopping = true;
        if self.outbox.len() > 0 {
            self.end.take_if(|end| *end == End::Complete);
        }
        self.close(End::Stop, cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match (self.advance(cx), &self.end) {
            (Poll::Pending, _) => {
                cx.wait();
                if self.outbox.needs_commit() || (self.busy && !self.uses_outbox) {
                    cx.request_commit();
                }
            }
            // The stream's own error came first, and matters more than one from closing.
            (Poll::Ready(_), Some(End::Error(error))) => return Err(error.clone()),
            (Poll::Ready(Err(error)), _) => return Err(error),
            (Poll::Ready(Ok(())), Some(_)) => cx.complete(),
            (Poll::Ready(Ok(())), None) => {}
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Moment> {
        self.writer.as_ref()?.deadline()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn held(&self) -> usize {
        self.items.len() + self.held_by_writer() + self.outbox.len()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.outbox.confirm(self.held_by_writer());
        self.outbox.state(state)?;
        let (mut none, is_in_outbox) = (Vec::new(), self.held_before.is_some());
        state.value("unwritten", if is_in_outbox { &mut none } else { &mut self.items })?;
        let mut is_complete = self.end == Some(End::Complete);
        state.value("input_completed", &mut is_complete)?;
        if is_complete {
            self.end = Some(End::Complete);
        }
        match &mut self.writer {
            Some(writer) => writer.state(state),
            None => {
                self.saved = state.defer().or(self.saved.take());
                Ok(())
            }
        }
    }
}
