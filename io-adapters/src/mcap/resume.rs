//! Keeps a durable sink from recording a message twice.
//!
//! Sinks share a file, so none can cut it back. Each writes only what is committed instead, and
//! after a restart passes over the messages that had reached the file since its last commit.

use std::collections::HashMap;
use std::path::Path;

use rhea_core::durable::manifest::checksum;
use rhea_core::{Error, Result};

use super::scan::{Found, Scan};
use crate::msgs::Packet;

/// How often each message is in the file past the committed part.
#[derive(Default)]
pub(super) struct Surplus(HashMap<[u8; 8], u32>);

fn digest(packet: &Packet) -> [u8; 8] {
    let time = packet.time.as_nanos().max(0).to_be_bytes();
    checksum(&checksum(packet.channel.topic.as_bytes(), &time), &packet.data)
}

impl Surplus {
    /// What follows the first `committed` messages of `path`. Fails if it has fewer.
    pub fn of(path: &Path, committed: u64) -> Result<Self> {
        let (mut surplus, mut count) = (Self::default(), 0);
        if path.metadata().is_ok_and(|about| about.len() > 0) {
            let mut scan = Scan::open(path)?;
            loop {
                match scan.next(|_| count >= committed)? {
                    Found::Packet(packet) => *surplus.0.entry(digest(&packet)).or_default() += 1,
                    Found::Skipped(_) => count += 1,
                    Found::End => break,
                }
            }
        }
        if count < committed {
            return Err(Error::new(format!(
                "`{}` has {count} of the {committed} messages that were recorded in it",
                path.display()
            ))
            .help("put the file back, or begin it anew with `--discard-state {node}`"));
        }
        Ok(surplus)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `packet` is in the file already. After the first that is not, none is.
    pub fn has(&mut self, packet: &Packet) -> bool {
        if self.is_empty() {
            return false;
        }
        match self.0.get_mut(&digest(packet)) {
            Some(count @ 1..) => *count -= 1,
            _ => *self = Self::default(),
        }
        !self.is_empty()
    }
}
