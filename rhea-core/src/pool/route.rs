//! Which worker gets which key.

use std::hash::BuildHasher;
use std::mem::needs_drop;

use foldhash::quality::FixedState;
use smallvec::SmallVec;

use crate::batch::Batch;
use crate::keyed::Entry;
use crate::{Data, Key, Timestamp};

/// Past this many parts, a pass for each costs more than moving the entries one by one.
const FEW_PARTS: usize = 8;

/// Parts batches of one type of entry by key. Only a pool's head does so, which is why the hash
/// need not be the same on other platforms.
#[derive(Clone, Copy)]
pub(crate) struct Router(fn(&mut Batch, &mut [Batch]));

impl Router {
    pub fn of<K: Key, T: Data>() -> Self {
        Self(route::<K, T>)
    }

    /// Moves each entry of `batch`, with its time, to the end of its key's part.
    pub fn route(self, batch: &mut Batch, parts: &mut [Batch]) {
        match parts {
            [only] => only.append(batch),
            _ => self.0(batch, parts),
        }
    }
}

fn route<K: Key, T: Data>(batch: &mut Batch, parts: &mut [Batch]) {
    let count = parts.len() as u64;
    let part_of = |entry: &Entry<K, T>| {
        (((FixedState::default().hash_one(entry.key()) >> 32) * count) >> 32) as usize
    };
    let (entries, times) = batch.parts::<Entry<K, T>>();
    if !needs_drop::<Entry<K, T>>() && parts.len() <= FEW_PARTS {
        let owners: Vec<_> = entries.iter().map(|entry| part_of(entry) as u8).collect();
        copy_out(entries, times, &owners, parts);
        entries.clear();
        return times.clear();
    }
    // A fair share and a margin, so that a part seldom has to grow.
    let room = |len: usize| (len / parts.len() + len / 8).min(len);
    let (entry_room, time_room) = (room(entries.len()), room(times.len()));
    let mut parts: SmallVec<[_; 16]> = parts.iter_mut().map(Batch::parts::<Entry<K, T>>).collect();
    let parts = &mut parts[..];
    for (entries, times) in parts.iter_mut() {
        entries.reserve(entry_room);
        times.reserve(time_room);
    }
    if times.is_empty() {
        entries.drain(..).for_each(|entry| parts[part_of(&entry)].0.push(entry));
        return;
    }
    for (entry, time) in entries.drain(..).zip(times.drain(..)) {
        let (entries, times) = &mut parts[part_of(&entry)];
        entries.push(entry);
        times.push(time);
    }
}

/// Fills one part at a time. Pushing to parts at random makes each write wait for the one before.
fn copy_out<K: Key, T: Data>(
    entries: &[Entry<K, T>],
    times: &[Timestamp],
    owners: &[u8],
    parts: &mut [Batch],
) {
    let mut places = vec![0; owners.len()];
    for (number, part) in (0..).zip(parts) {
        let mut found = 0;
        for (place, &owner) in owners.iter().enumerate() {
            places[found] = place;
            found += usize::from(owner == number);
        }
        let (own_entries, own_times) = part.parts::<Entry<K, T>>();
        own_entries.extend(places[..found].iter().map(|&place| entries[place].clone()));
        if !times.is_empty() {
            own_times.extend(places[..found].iter().map(|&place| times[place]));
        }
    }
}
