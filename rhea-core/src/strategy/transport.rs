//! How frames get from one machine to another.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use crate::config::Config;

/// Carries frames between the machines of a flow, with no promise that any arrives.
///
/// Frames may be lost, repeated or reordered: the link protocol above makes up for all three.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Starts listening and dialling for one machine, and returns without waiting for any peer.
    /// From then on the transport reconnects by itself, with back-off.
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError>;
}

/// Who opens a transport.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Identity<'a> {
    /// The flow's name. Frames of other flows never arrive.
    pub flow: &'a str,
    /// This machine's name.
    pub machine: &'a str,
    /// The addresses, broker and certificates.
    pub config: &'a Config,
}

impl<'a> Identity<'a> {
    /// The machine `machine` of the flow `flow`.
    pub fn new(flow: &'a str, machine: &'a str, config: &'a Config) -> Self {
        Self { flow, machine, config }
    }
}

/// Where a transport puts what arrives. No method blocks, and any thread may call them.
pub trait Inbox: Send + Sync {
    /// A frame arrived. `from` is as trustworthy as the transport's own security makes it.
    fn frame(&self, from: &str, frame: Frame);

    /// A path came up, so frames sent earlier may be worth sending again at once.
    fn connected(&self);

    /// Something is wrong that the transport outlives, such as an absent broker or a refused peer.
    /// It keeps trying, and repeats one problem only now and then.
    fn problem(&self, problem: &TransportError) {
        tracing::warn!("{problem}");
    }
}

/// One machine's open transport.
#[async_trait]
pub trait Connection: Send + Sync {
    /// Queues a frame for `to` without blocking. Returns `false` if it was dropped here, because
    /// there is no path or the queue for that peer and lane is full.
    fn send(&self, to: &str, lane: Lane, frame: Frame) -> bool;

    /// What the link protocol must stay within.
    fn capacity(&self) -> Capacity;

    /// Sends what is queued, for a moment at most, then releases sockets and tasks.
    async fn close(&self);
}

/// One message between machines, in two parts so that bulk data is not copied to gain a header.
/// A transport may deliver the same bytes split at another place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The first bytes.
    pub head: Bytes,
    /// The rest.
    pub body: Bytes,
}

impl Frame {
    /// The length of both parts together.
    pub fn len(&self) -> usize {
        self.head.len() + self.body.len()
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl From<Bytes> for Frame {
    fn from(body: Bytes) -> Self {
        Self { head: Bytes::new(), body }
    }
}

/// How soon a frame should go. An urgent frame does not queue behind bulk ones. A transport
/// treats a lane that it does not know as `Bulk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Lane {
    /// Control, acknowledgements and small `latest` items.
    Urgent,
    /// Items.
    Bulk,
}

/// How much a connection takes without dropping, while its path is healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    /// The largest frame, in bytes.
    pub frame_bytes: usize,
    /// The most unacknowledged bulk frames towards one machine, from all its peers together.
    pub frames_in_flight: usize,
    /// The most unacknowledged bulk bytes from one machine to another.
    pub bytes_in_flight: usize,
}

impl Capacity {
    /// A capacity with the given fields.
    pub const fn new(frame_bytes: usize, frames_in_flight: usize, bytes_in_flight: usize) -> Self {
        Self { frame_bytes, frames_in_flight, bytes_in_flight }
    }
}

/// Why a transport could not be opened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}\nhelp: {help}")]
#[non_exhaustive]
pub struct TransportError {
    /// What went wrong, in the user's own names.
    pub cause: String,
    /// What to do about it.
    pub help: String,
}

impl TransportError {
    /// An error with its cause and its fix.
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }
}
