//! One slot for each machine, which lives as long as its owner renews it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::holding::{Change, Holding, encode};
use super::{Replicas, View};
use crate::codec::from_msgpack;
use crate::{Data, Error, Moment, Result};

/// An owner renews its slot this many times in a time to live.
const BEATS: u32 = 4;
/// For this many times to live, an expired slot's version is kept to turn late frames away.
const MOURNING: u32 = 100;
const MAX_SLOTS: usize = 1 << 16;

/// A time in milliseconds, and the run that wrote it.
type Version = (u64, u64);

/// A slot on the wire. A heartbeat is one without content.
#[derive(Serialize, Deserialize)]
struct Part<'a> {
    machine: &'a str,
    /// Stands for the version.
    tag: [u8; 4],
    beat: u64,
    age_millis: u64,
    content: Option<(Version, &'a [u8])>,
}

struct Slot<P> {
    version: Version,
    /// Of the machine and the version.
    fingerprint: u64,
    beat: u64,
    /// When its age was last learnt, and what that was. An age is taken only with a new beat: were
    /// the lower of two taken, the time that frames spend under way would keep a dead slot young.
    dated: (Moment, Duration),
    /// With its encoding. `None` once it has expired.
    content: Option<(P, Bytes)>,
}

impl<P> Slot<P> {
    fn new(machine: &str, version: Version, content: (P, Bytes), now: Moment) -> Self {
        let fingerprint = xxh3_64_with_seed(machine.as_bytes(), version.0 ^ version.1);
        Self { version, fingerprint, beat: 0, dated: (now, Duration::ZERO), content: Some(content) }
    }

    fn age(&self, now: Moment) -> Duration {
        self.dated.1.saturating_add(now.since(self.dated.0))
    }

    fn tag(&self) -> [u8; 4] {
        (self.fingerprint as u32).to_le_bytes()
    }

    /// The fingerprint of its last heartbeat, if it has had one.
    fn pulse(&self) -> Option<u64> {
        (self.beat > 0).then(|| xxh3_64_with_seed(&self.beat.to_le_bytes(), self.fingerprint))
    }

    fn encode(&self, machine: &str, now: Moment, is_whole: bool) -> Option<Bytes> {
        let (_, encoded) = self.content.as_ref()?;
        let part = Part {
            machine,
            tag: self.tag(),
            beat: self.beat,
            age_millis: self.age(now).as_micros().div_ceil(1000) as u64,
            content: is_whole.then_some((self.version, encoded)),
        };
        Some(postcard::to_stdvec(&part).expect("plain data can be encoded").into())
    }
}

pub(super) struct Slots<K, P> {
    /// This machine's partials by key, and the generation that its slot is of.
    local: (View<Vec<(K, P)>>, Option<u64>),
    machine: String,
    time_to_live: Duration,
    slots: BTreeMap<Arc<str>, Slot<Vec<(K, P)>>>,
    /// The time of the newest slot that a former run of this machine left.
    former: Option<u64>,
    /// The machines whose slots, or only their heartbeats, are to be passed on.
    fresh: BTreeSet<Arc<str>>,
    pulsed: BTreeSet<Arc<str>>,
    /// No slot expires before this.
    sweep_at: Moment,
}

impl<K: Data, P: Data> Slots<K, P> {
    pub fn new(local: View<Vec<(K, P)>>, time_to_live: Option<Duration>) -> Self {
        Self {
            local: (local, None),
            machine: String::new(),
            time_to_live: time_to_live.unwrap_or(Duration::MAX),
            slots: BTreeMap::new(),
            former: None,
            fresh: BTreeSet::new(),
            pulsed: BTreeSet::new(),
            sweep_at: Moment::START,
        }
    }

    /// Each live slot's machine, age and partials, in order of machine.
    pub fn live(&self, now: Moment) -> impl Iterator<Item = (&str, Duration, &[(K, P)])> {
        self.slots.iter().filter_map(move |(machine, slot)| {
            let age = if **machine == self.machine { Duration::ZERO } else { slot.age(now) };
            Some((&**machine, age, &slot.content.as_ref()?.0[..]))
        })
    }

    /// Writes this machine's slot, if its partials have changed or a former slot must be outdone.
    fn publish(&mut self, replicas: &Replicas) -> Result<Change> {
        let generation = Some(replicas.generation(&self.local.0.uses)?);
        if generation == self.local.1 && self.former.is_none() {
            return Ok(Change::Nothing);
        }
        let partials = (self.local.0.read)(replicas)?;
        let encoded = encode(&partials)?;
        self.local.1 = generation;
        let own = self.slots.get(&*self.machine);
        let is_same = match own.and_then(|own| own.content.as_ref()) {
            Some((_, published)) => *published == encoded,
            None => partials.is_empty(),
        };
        if is_same && self.former.is_none() {
            return Ok(Change::Nothing);
        }
        let seen = own.map(|own| own.version.0).max(self.former.take());
        let clock = replicas.0.clock.wall().as_millis().max(0) as u64;
        let version = (clock.max(seen.map_or(0, |it| it.saturating_add(1))), replicas.0.run);
        let machine = Arc::from(&*self.machine);
        let slot = Slot::new(&machine, version, (partials, encoded), replicas.now());
        self.fresh.insert(Arc::clone(&machine));
        self.slots.insert(machine, slot);
        Ok(Change::Value)
    }

    fn renew(&mut self, now: Moment) -> Change {
        match self.slots.get_mut(&*self.machine) {
            Some(own) if own.age(now) >= self.time_to_live / BEATS => {
                (own.beat, own.dated) = (own.beat + 1, (now, Duration::ZERO));
                self.pulsed.insert(self.machine.as_str().into());
                Change::Pulse
            }
            _ => Change::Nothing,
        }
    }

    fn sweep(&mut self, now: Moment) -> Change {
        if now < self.sweep_at {
            return Change::Nothing;
        }
        let (life, mut has_expired) = (self.time_to_live, false);
        let mut least_left = life;
        self.slots.retain(|_, slot| {
            let age = slot.age(now);
            match life.saturating_sub(age) {
                Duration::ZERO => has_expired |= slot.content.take().is_some(),
                left => least_left = least_left.min(left),
            }
            age < life.saturating_mul(MOURNING)
        });
        self.sweep_at = now + least_left;
        Change::of_value(has_expired)
    }
}

impl<K: Data, P: Data> Holding for Slots<K, P> {
    fn refresh(&mut self, replicas: &Replicas) -> Result<Change> {
        if self.machine.is_empty() {
            self.machine.clone_from(&replicas.0.machine);
        }
        let now = replicas.now();
        Ok(self.publish(replicas)?.max(self.renew(now)).max(self.sweep(now)))
    }

    fn absorb(&mut self, now: Moment, part: &[u8], passes_on: bool) -> Result<Change> {
        let Part { machine, tag, beat, age_millis, content } =
            postcard::from_bytes(part).map_err(Error::new)?;
        let age = Duration::from_millis(age_millis);
        if age >= self.time_to_live {
            return Ok(Change::Nothing);
        }
        let is_full = self.slots.len() >= MAX_SLOTS;
        let known = self.slots.get_mut(machine);
        if machine == self.machine {
            let newer = content.filter(|(version, _)| known.is_none_or(|it| *version > it.version));
            self.former = self.former.max(newer.map(|((time, _), _)| time));
            return Ok(Change::Nothing);
        }
        let change = match (known, content) {
            (Some(slot), _) if slot.tag() == tag && beat <= slot.beat => Change::Nothing,
            (Some(slot), _) if slot.tag() == tag && slot.content.is_some() => {
                (slot.beat, slot.dated) = (beat, (now, age));
                Change::Pulse
            }
            // An expired slot is not sent, so a later run whose clock went back cannot outdo it.
            (Some(slot), Some((version, _)))
                if version < slot.version
                    && (slot.content.is_some() || version.1 == slot.version.1) =>
            {
                Change::Nothing
            }
            (_, None) => Change::Nothing,
            (None, _) if is_full => return Err(format!("it has {MAX_SLOTS} members").into()),
            (_, Some((version, encoded))) => {
                let content = (from_msgpack(encoded)?, Bytes::copy_from_slice(encoded));
                let slot = Slot::new(machine, version, content, now);
                self.slots.insert(machine.into(), Slot { beat, dated: (now, age), ..slot });
                Change::Value
            }
        };
        if change > Change::Nothing {
            self.sweep_at = self.sweep_at.min(now + (self.time_to_live - age));
            if passes_on {
                let news = if change == Change::Value { &mut self.fresh } else { &mut self.pulsed };
                news.insert(machine.into());
            }
        }
        Ok(change)
    }

    fn take_fresh(&mut self, now: Moment) -> Result<Vec<Bytes>> {
        let (fresh, pulsed) = (std::mem::take(&mut self.fresh), std::mem::take(&mut self.pulsed));
        let encode =
            |name: &Arc<str>| self.slots.get(name)?.encode(name, now, fresh.contains(name));
        Ok(fresh.union(&pulsed).filter_map(encode).collect())
    }

    fn fingerprints(&self) -> Vec<u64> {
        let live = self.slots.values().filter(|slot| slot.content.is_some());
        live.flat_map(|slot| slot.pulse().into_iter().chain([slot.fingerprint])).collect()
    }

    fn encode(&self, now: Moment, is_wanted: &dyn Fn(u64) -> bool) -> Result<Vec<Bytes>> {
        let wanted = self.slots.iter().filter_map(|(machine, slot)| {
            let is_whole = is_wanted(slot.fingerprint);
            let is_sent = is_whole || slot.pulse().is_some_and(is_wanted);
            is_sent.then(|| slot.encode(machine, now, is_whole))?
        });
        Ok(wanted.collect())
    }
}
