//! How two machines find the parts that only one of them has, without keeping any state for it.
//!
//! ```text
//! a                      b
//!   ── Digest ─────────►     the digests differ
//!   ◄───────── Buckets ──    left out for a small variable, where b sends the Have
//!   ── Have ───────────►     a's parts in the buckets that differ
//!   ◄───── Parts, Want ──
//!   ── Parts ──────────►
//! ```

use std::collections::HashSet;

use super::cell::Cell;
use super::wire::{Short, Step};
use crate::{Moment, Result};

/// How many parts a bucket is meant to hold.
const BUCKET: usize = 16;
const MAX_BITS: u32 = 12;
/// A `Have` lists no more buckets once it has this many parts. Later repairs do the others.
const MAX_LISTED: usize = 8192;

/// The fingerprints of a variable's parts.
pub(super) struct Index {
    sorted: Vec<u64>,
    pub digest: [u8; 8],
}

impl Index {
    pub fn new(mut fingerprints: Vec<u64>) -> Self {
        // A user's own may be small numbers, which would share a bucket and have equal sums.
        fingerprints.iter_mut().for_each(|it| *it = spread(*it));
        fingerprints.sort_unstable();
        Self { digest: sum(&fingerprints).to_le_bytes(), sorted: fingerprints }
    }

    pub fn len(&self) -> usize {
        self.sorted.len()
    }

    /// The first step towards a machine with another digest, which has `their_parts`.
    pub fn open(&self, salt: u32, their_parts: usize) -> Step {
        match (self.len().max(their_parts) / BUCKET).checked_ilog2().unwrap_or(0).min(MAX_BITS) {
            0 => self.have(salt, 0, [0].into_iter()),
            bits => {
                let sums = (0..1 << bits).map(|at| short(sum(self.bucket(bits, at)), salt));
                Step::Buckets { salt, sums: sums.collect() }
            }
        }
    }

    fn bucket(&self, bits: u32, number: u32) -> &[u64] {
        let of = |fingerprint: &u64| fingerprint.checked_shr(64 - bits).unwrap_or(0);
        let rest = &self.sorted[self.sorted.partition_point(|it| of(it) < number.into())..];
        &rest[..rest.partition_point(|it| of(it) == u64::from(number))]
    }

    fn have(&self, salt: u32, bits: u32, numbers: impl Iterator<Item = u32>) -> Step {
        let mut listed = 0;
        let buckets = numbers.map_while(|number| {
            let (bucket, has_room) = (self.bucket(bits, number), listed < MAX_LISTED);
            listed += bucket.len();
            has_room.then(|| (number, bucket.iter().map(|it| short(*it, salt)).collect()))
        });
        Step::Have { salt, bits: bits as u8, buckets: buckets.collect() }
    }
}

/// Takes a step from another machine, and returns the answers.
pub(super) fn answer(now: Moment, cell: &Cell, step: Step) -> Result<Vec<Step>> {
    let parts = |is_wanted: &dyn Fn(u64) -> bool| {
        let parts = cell.with(|holding| holding.encode(now, &|it| is_wanted(spread(it))))?;
        Ok(Step::Parts { is_news: false, parts })
    };
    match step {
        Step::Parts { is_news, parts } => cell.absorb(now, &parts, is_news).map(|_| Vec::new()),
        Step::Buckets { salt, sums } if sums.len().is_power_of_two() => {
            let (index, bits, count) = (cell.index(), sums.len().ilog2(), sums.len() as u32);
            // From a random bucket on, so that those which keep changing starve no other.
            let numbers = (0..count).map(|at| at.wrapping_add(salt) % count);
            let differs = |&at: &u32| short(sum(index.bucket(bits, at)), salt) != sums[at as usize];
            Ok(vec![index.have(salt, bits, numbers.filter(differs))])
        }
        Step::Have { salt, bits, buckets } if u32::from(bits) <= MAX_BITS => {
            let (index, mut extra, mut lacking) = (cell.index(), HashSet::new(), Vec::new());
            for (number, listed) in buckets {
                let mut theirs = HashSet::<Short>::from_iter(listed);
                let ours = index.bucket(bits.into(), number).iter().copied();
                extra.extend(ours.filter(|it| !theirs.remove(&short(*it, salt))));
                lacking.extend(theirs);
            }
            lacking.sort_unstable();
            let sent = (!extra.is_empty()).then(|| parts(&|it| extra.contains(&it)));
            let wanted = (!lacking.is_empty()).then_some(Ok(Step::Want { salt, parts: lacking }));
            sent.into_iter().chain(wanted).collect()
        }
        Step::Want { salt, parts: wanted } => {
            let wanted = HashSet::<Short>::from_iter(wanted);
            Ok(vec![parts(&|it| wanted.contains(&short(it, salt)))?])
        }
        Step::Buckets { .. } | Step::Have { .. } => Err("it has an invalid bucket count".into()),
    }
}

fn sum(fingerprints: &[u64]) -> u64 {
    fingerprints.iter().fold(0, |sum, it| sum.wrapping_add(*it))
}

fn spread(fingerprint: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&fingerprint.to_le_bytes())
}

fn short(hash: u64, salt: u32) -> Short {
    (spread(hash ^ u64::from(salt)) as u32).to_le_bytes()
}
