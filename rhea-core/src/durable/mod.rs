//! `durable` delivery: what is committed, and how it crosses links and moves between machines.

pub mod fit;
pub mod keys;
pub mod manifest;
mod memory;
mod reach;
mod store;

pub use memory::MemoryStore;
pub use reach::Reach;
pub use store::{Commit, Entry, Store, Write};
