//! A topic as the source of a stream.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Poll;

use rhea_core::operator::{Context, Output};
use rhea_core::ops::{Read, Source, SourceInfo, SourceReader, SourceStream};
use rhea_core::{Data, Result, Stream};

use super::Queue;
use crate::msgs::{Decoder, Packet, Typing};

/// How much one read decodes before it lets other nodes run.
const READ_BYTES: usize = 1 << 20;

/// An error in it fails the stream.
pub(crate) type Inbox = Arc<Queue<Result<Packet>>>;

/// Whatever fills an inbox, until it is dropped.
pub(crate) type Subscription = Box<dyn Send>;

type Subscribe = Arc<dyn Fn(&Context<'_>, &Typing, Inbox) -> Result<Subscription> + Send + Sync>;

#[track_caller]
pub(crate) fn subscription<T: Data>(
    skill: &'static str,
    typing: &Typing,
    subscribe: impl Fn(&Context<'_>, &Typing, Inbox) -> Result<Subscription> + Send + Sync + 'static,
) -> SourceStream<T> {
    let (typing, subscribe) = (typing.of::<T>(), Arc::new(subscribe));
    Stream::from_source(Subscriber { skill, typing, subscribe, item: PhantomData })
}

/// A misspelt topic looks just like a quiet one.
pub(crate) fn note_silence(scheme: &str, topic: &str) {
    tracing::info!("nobody publishes `{topic}` yet; `rhea topic list {scheme}:` shows the topics");
}

struct Subscriber<T> {
    skill: &'static str,
    typing: Typing,
    subscribe: Subscribe,
    item: PhantomData<fn() -> T>,
}

impl<T: Data> Source for Subscriber<T> {
    type Item = T;
    type Reader = Subscribed;

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo::live("read");
        info.hints.skill = Some(self.skill);
        info
    }

    fn open(&self) -> Result<Subscribed> {
        Ok(Subscribed {
            typing: self.typing.clone(),
            subscribe: self.subscribe.clone(),
            decoder: Decoder::new(self.typing.clone()),
            inbox: Inbox::default(),
            subscription: None,
        })
    }
}

struct Subscribed {
    typing: Typing,
    subscribe: Subscribe,
    decoder: Decoder,
    inbox: Inbox,
    subscription: Option<Subscription>,
}

impl<T: Data> SourceReader<T> for Subscribed {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.subscription = Some((self.subscribe)(cx, &self.typing, self.inbox.clone())?);
        Ok(())
    }

    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        let mut bytes = 0;
        for _ in 0..out.room() {
            let packet = match self.inbox.poll_pop(out.waker()) {
                Poll::Ready(Some(packet)) => packet?,
                Poll::Ready(None) => return Ok(Read::End),
                Poll::Pending => return Ok(Read::Pending),
            };
            // One publisher of the wrong type must not end the stream of the others.
            let item = match self.typing.check(&packet.channel) {
                Ok(()) => self.decoder.decode(&packet)?,
                Err(wrong_type) => Err(wrong_type),
            };
            match item {
                Ok(item) => out.push(item),
                Err(cause) => {
                    out.reject(format_args!("a message of {}", packet.channel.topic), cause)
                }
            }
            bytes += packet.data.len();
            if bytes > READ_BYTES {
                break;
            }
        }
        Ok(Read::More)
    }

    fn held(&self) -> usize {
        self.inbox.len()
    }

    fn drains_on_stop(&mut self) -> bool {
        self.inbox.close();
        true
    }
}
