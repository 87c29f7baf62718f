//! The link protocol: ordered, acknowledged messages over frames that may be lost.
//!
//! A link's messages form one stream of bytes, which the [`Sender`] cuts into numbered segments
//! and the [`Receiver`] joins again. Neither has a socket, a clock or a task. `now` is the time on
//! the caller's monotonic clock, and never goes backwards.

mod backlog;
mod joiner;
mod path;
mod queue;
mod receiver;
mod sender;
pub(crate) mod wire;

use std::time::Duration;

pub(crate) use path::Path;
pub(crate) use queue::{Dated, Kind, Parcel};
pub(crate) use receiver::Receiver;
pub(crate) use sender::Sender;
pub(crate) use wire::Demand;

use crate::config::{Delivery, Links, Overflow, WhenFull};

/// What both ends of one link agree on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// Tells this link's frames from those of the others between the same two machines.
    pub id: u32,
    pub class: Class,
    pub max_backlog: usize,
    pub when_full: WhenFull,
    pub max_age: Duration,
    pub max_parcel: usize,
}

/// What a link carries, which decides how it queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Reliable,
    Latest,
    /// The control protocol's own link: reliable, and never behind bulk data.
    Control,
}

impl Terms {
    pub fn new(id: u32, delivery: Delivery, links: &Links) -> Self {
        Self {
            id,
            class: match delivery {
                Delivery::Reliable | Delivery::Durable => Class::Reliable,
                Delivery::Latest => Class::Latest,
            },
            max_backlog: links.max_backlog.try_into().unwrap_or(usize::MAX),
            when_full: links.when_full,
            max_age: links.max_age,
            max_parcel: Self::max_items(links).max(wire::MAX_END),
        }
    }

    /// With the limits of one link in place of those of all.
    pub fn with(self, own: Overflow) -> Self {
        let own_limit = own.max_backlog.map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
        let max_backlog = own_limit.unwrap_or(self.max_backlog);
        Self { max_backlog, when_full: own.when_full.unwrap_or(self.when_full), ..self }
    }

    /// The largest message of items.
    pub fn max_items(links: &Links) -> usize {
        links.max_item.saturating_add(wire::ITEM_WRAPPING).min(u32::MAX as usize)
    }

    pub fn control() -> Self {
        Self {
            class: Class::Control,
            max_parcel: wire::MAX_NOTICE,
            ..Self::new(wire::CONTROL_LINK, Delivery::Reliable, &Links::default())
        }
    }
}

/// The earlier of two deadlines.
pub(crate) fn earliest(a: Option<Duration>, b: Option<Duration>) -> Option<Duration> {
    a.into_iter().chain(b).min()
}

#[cfg(test)]
mod tests;
