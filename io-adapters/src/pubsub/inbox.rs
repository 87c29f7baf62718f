//! Messages on their way from a connection's thread to a source.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::task::Waker;

use bytes::Bytes;
use rhea_core::operator::{Output, Tally};
use rhea_core::ops::Read;
use rhea_core::{Data, Error, Result};

use crate::payload::brief;
use crate::{Message, Payload, lock};

/// The largest payload that a source takes by default.
pub(crate) const MAX_PAYLOAD: usize = 16 << 20;
const MAX_MESSAGES: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

/// A message's payload, or its size if it was too large to keep.
pub(crate) type Received = Message<Result<Bytes, usize>>;

/// Makes an item of a message, or gives its topic back with the cause.
pub(crate) struct Decode<T>(fn(Payload, Message<Bytes>) -> Result<T, TopicAndCause>);

type TopicAndCause = (String, String);

impl<T> Clone for Decode<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T: Data> Decode<T> {
    pub fn items() -> Self {
        Self(|format, it| format.decode(it.payload).map_err(|cause| (it.topic, cause)))
    }
}

impl<T: Data> Decode<Message<T>> {
    pub fn messages() -> Self {
        Self(|format, Message { topic, payload, retained }| match format.decode(payload) {
            Ok(payload) => Ok(Message { topic, payload, retained }),
            Err(cause) => Err((topic, cause)),
        })
    }
}

/// A bounded queue. Past its bound the oldest message is dropped and counted.
pub(crate) struct Inbox {
    state: Mutex<State>,
    tally: Tally,
    pub max_payload: usize,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Received>,
    bytes: usize,
    /// How many messages have come in all.
    pushed: u64,
    reader: Option<Waker>,
    failure: Option<Error>,
}

impl State {
    fn is_full(&self) -> bool {
        self.queue.len() >= MAX_MESSAGES || self.bytes >= MAX_BYTES
    }
}

fn size(message: &Received) -> usize {
    message.topic.len() + message.payload.as_ref().map_or(0, Bytes::len)
}

impl Inbox {
    pub fn new(tally: Tally, max_payload: usize) -> Self {
        Self { state: Mutex::default(), tally, max_payload }
    }

    pub fn push(&self, mut message: Received) {
        if let Ok(payload) = &message.payload
            && payload.len() > self.max_payload
        {
            message.payload = Err(payload.len());
        }
        let mut state = lock(&self.state);
        while state.is_full()
            && let Some(oldest) = state.queue.pop_front()
        {
            state.bytes -= size(&oldest);
            self.tally.count_dropped(1, "messages come faster than the flow takes them");
        }
        state.bytes += size(&message);
        state.queue.push_back(message);
        state.pushed += 1;
        let reader = state.reader.take();
        drop(state);
        reader.into_iter().for_each(Waker::wake);
    }

    /// Fails the source, after the messages that it has.
    pub fn fail(&self, error: Error) {
        let mut state = lock(&self.state);
        state.failure = Some(error);
        state.reader.take().into_iter().for_each(Waker::wake);
    }

    pub fn len(&self) -> usize {
        lock(&self.state).queue.len()
    }

    /// How many messages have left it.
    #[cfg(feature = "mqtt")]
    pub fn taken(&self) -> u64 {
        let state = lock(&self.state);
        state.pushed - state.queue.len() as u64
    }

    /// Whether another message would push the oldest out.
    #[cfg(feature = "mqtt")]
    pub fn is_full(&self) -> bool {
        lock(&self.state).is_full()
    }

    /// Whether a sender that can be slowed should be. The room left is for what is under way.
    #[cfg(feature = "mqtt")]
    pub fn is_filling(&self) -> bool {
        let state = lock(&self.state);
        state.queue.len() >= MAX_MESSAGES / 8 || state.bytes >= MAX_BYTES / 8
    }

    /// Emits a batch of what has come, and rejects what cannot be read.
    pub fn read<T: Data>(
        &self,
        format: Payload,
        decode: &Decode<T>,
        out: &mut Output<'_, T>,
    ) -> Result<Read> {
        let mut state = lock(&self.state);
        if state.queue.is_empty() {
            state.reader = Some(out.waker().clone());
            return state.failure.clone().map_or(Ok(Read::Pending), Err);
        }
        let count = out.room().min(state.queue.len());
        let batch = Vec::from_iter(state.queue.drain(..count));
        state.bytes -= batch.iter().map(size).sum::<usize>();
        drop(state);
        for Message { topic, payload, retained } in batch {
            let item = match payload {
                Ok(payload) => decode.0(format, Message { topic, payload, retained }),
                Err(bytes) => {
                    let limit = self.max_payload;
                    Err((
                        topic,
                        format!("its {bytes} bytes are over `max_payload`, which is {limit}"),
                    ))
                }
            };
            match item {
                Ok(item) => out.push(item),
                Err((topic, cause)) => out.reject(format_args!("topic `{}`", brief(topic)), cause),
            }
        }
        Ok(Read::More)
    }
}
