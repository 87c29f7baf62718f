//! A parcel as timely carries it.

use std::io::Write;

use rhea_core::codec::Codec;
use rhea_core::pool::Parcel;
use rhea_core::{Error, Result};
use timely::Accountable;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use timely::progress::Stamp;

/// The most bytes in a letter to another process.
pub(super) const MAX_BYTES: usize = 1 << 30;

/// Timely's own containers are encoded with bincode, which cannot read every item type and panics
/// on a fault. So a letter that leaves the process is sealed beforehand, with the flow's serializer.
#[derive(Clone, Default)]
pub(super) struct Letter {
    /// Timely's number for the receiver.
    to: usize,
    /// `None` once it has been taken out.
    content: Option<Content>,
}

#[derive(Clone)]
enum Content {
    Open(Parcel),
    Sealed(Vec<u8>),
    Received(Result<Parcel>),
}

impl Letter {
    /// For a thread of this process.
    pub fn open(to: usize, parcel: Parcel) -> Self {
        Self { to, content: Some(Content::Open(parcel)) }
    }

    /// For a thread of another process.
    pub fn sealed(to: usize, parcel: Parcel, codec: &Codec) -> Result<Self> {
        let bytes = parcel.encode(codec)?;
        if bytes.len() > MAX_BYTES {
            return Err(Error::new(format!("{} bytes cannot cross a pool at once", bytes.len()))
                .help("keep its items, and `batch_bytes` under [limits], well below 1 GiB"));
        }
        Ok(Self { to, content: Some(Content::Sealed(bytes)) })
    }

    pub fn take(&mut self) -> Option<Result<Parcel>> {
        self.content.take().map(|content| match content {
            Content::Open(parcel) => Ok(parcel),
            Content::Sealed(bytes) => Parcel::decode(&bytes),
            Content::Received(parcel) => parcel,
        })
    }

    fn bytes(&self) -> &[u8] {
        match &self.content {
            Some(Content::Sealed(bytes)) => bytes,
            _ => unreachable!("a letter to another process is sealed"),
        }
    }
}

impl Accountable for Letter {
    fn record_count(&self) -> i64 {
        self.content.is_some().into()
    }
}

impl ContainerBytes for Letter {
    fn from_bytes(bytes: timely::bytes::arc::Bytes) -> Self {
        Self { to: 0, content: Some(Content::Received(Parcel::decode(&bytes))) }
    }

    fn length_in_bytes(&self) -> usize {
        self.bytes().len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(self.bytes()).expect("timely has reserved its length in memory");
    }
}

/// Sends each letter whole to its receiver.
pub(super) struct ByAddress;

impl Distributor<Letter> for ByAddress {
    fn partition<T: Clone, P: Push<Message<T, Letter>>>(
        &mut self,
        letter: &mut Letter,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let pusher = &mut pushers[letter.to];
        Message::push_at(letter, stamp.clone(), pusher);
    }

    fn flush<T: Clone, P: Push<Message<T, Letter>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
