//! `durable` delivery: what is committed, and how it crosses links and moves between machines.
//!
//! The durable nodes that are joined on one machine form a *unit*, which is committed as a whole.
//! An edge between two units is a *channel*: a *journal* at the sender and a *feed* at the receiver.

mod channel;
mod check;
mod feed;
pub mod fit;
mod format;
mod held;
mod intake;
mod journal;
mod keeping;
pub mod keys;
mod layout;
mod letter;
mod mailbox;
pub mod manifest;
mod memory;
mod outflow;
mod overflow;
mod reach;
pub(crate) mod record;
mod store;
mod unit;
mod vault;

pub(crate) use channel::Count;
pub use check::{check_plan, check_program, stored_on};
pub(crate) use keeping::Keeping;
pub(crate) use layout::{Layout, UnitPlan};
pub(crate) use letter::{Lease, Letter, Owners, Post, ToVault};
pub(crate) use mailbox::{Halting, Mailbox, News, Presence};
pub use memory::MemoryStore;
pub use reach::Reach;
pub(crate) use record::Head;
pub use store::{Commit, Entry, Store, Write};
pub(crate) use unit::{Site, Unit};
pub(crate) use vault::{Vault, lost_commits};
