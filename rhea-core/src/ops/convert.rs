//! Turns a source's items into others inside its own node, so that failures are its rejects.

use std::mem::swap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use super::SourceStream;
use crate::batch::{Batch, ItemType};
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Data, Error, Moment, Result, Stream};

impl<T: Data> SourceStream<T> {
    /// For a source that nothing reads yet. A converter fails with a place and a cause. If it has
    /// done so for every item when the source ends, the stream fails.
    #[doc(hidden)]
    pub fn convert<U: Data, F>(
        self,
        make: impl Fn() -> F + Send + Sync + 'static,
    ) -> SourceStream<U>
    where
        F: FnMut(T) -> Result<U, (String, String)> + Send + 'static,
    {
        let port = self.port().clone();
        {
            let mut node = port.node();
            let source = node.factory.clone();
            node.outputs[0] = ItemType::of::<U>();
            node.factory = Arc::new(move || {
                Box::new(Converting {
                    source: source(),
                    convert: Box::new(make()),
                    read: Batch::new(ItemType::of::<T>()),
                    has_item: false,
                    first_cause: None,
                })
            });
        }
        SourceStream(Stream::from_port(port))
    }
}

type Convert<T, U> = Box<dyn FnMut(T) -> Result<U, (String, String)> + Send>;

struct Converting<T, U> {
    source: Box<dyn RawOperator>,
    convert: Convert<T, U>,
    read: Batch,
    has_item: bool,
    first_cause: Option<String>,
}

impl<T: Data, U: Data> RawOperator for Converting<T, U> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.source.start(cx)
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // The node's own batch must be back in its place even after a panic.
        swap(cx.output(0), &mut self.read);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.source.poll(cx)));
        swap(cx.output(0), &mut self.read);
        let mut out = cx.typed::<U>();
        let (items, times) = self.read.parts::<T>();
        let mut times = times.drain(..);
        for item in items.drain(..) {
            let time = times.next().unwrap_or(out.time());
            match (self.convert)(item) {
                Ok(item) => {
                    self.has_item = true;
                    out.push_at(item, time);
                }
                Err((place, cause)) => {
                    out.reject(place, &cause);
                    self.first_cause.get_or_insert(cause);
                }
            }
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
        match self.first_cause.as_ref().filter(|_| out.control.complete && !self.has_item) {
            Some(cause) => Err(Error::new(format!("no message is readable: {cause}"))),
            None => Ok(()),
        }
    }

    fn deadline(&self) -> Option<Moment> {
        self.source.deadline()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn held(&self) -> usize {
        self.source.held()
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // A stop is no end of the source, so it proves nothing about the messages to come.
        self.has_item = true;
        self.source.on_stop(cx)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("has_converted", &mut self.has_item)?;
        self.source.state(state)
    }
}
