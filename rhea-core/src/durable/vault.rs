//! The coordinator's side of failover: it stores the commits of movable units, and refuses those
//! of a machine that was replaced.
//!
//! That refusal is all the fencing there is. A unit releases and acknowledges only what is stored
//! here, so whatever a replaced machine still says is true of its successor too.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use futures::task::AtomicWaker;

use super::fit::Discard;
use super::keys::{Kind, PIECE, Space, after};
use super::layout::UnitPlan;
use super::letter::{FromVault, Lease, Letter, Owner, Owners, Post, ToVault};
use super::record::Head;
use super::unit::Site;
use super::{Commit, Store, Write};
use crate::sync::lock;
use crate::{Error, Result};

pub(crate) struct Vault {
    store: Arc<dyn Store>,
    head: Head,
    /// The table by which commits are refused, and the last that is stored. Only that one is told.
    owners: Owners,
    published: Option<Owners>,
    units: BTreeMap<String, Deposit>,
    receipts: Arc<Receipts>,
    /// By channel: the bytes that it has carried since they were last taken.
    pub traffic: BTreeMap<String, u64>,
}

struct Deposit {
    /// Where its keys are.
    spaces: Vec<Space>,
    /// The number of its last commit, unless its owner has since asked for what is stored.
    last: Option<u64>,
    last_head: Head,
    /// The pieces of the commit that is coming.
    writes: Vec<Write>,
    sending: Option<Sending>,
    /// The last lease whose refusal was logged.
    refused: Option<u64>,
}

/// A snapshot on its way.
struct Sending {
    lease: Lease,
    /// The ranges of keys that are still to be read.
    ranges: VecDeque<(Vec<u8>, Vec<u8>)>,
    is_first: bool,
}

/// What the store's thread leaves.
#[derive(Default)]
struct Receipts(Mutex<Vec<Result<Receipt>>>, AtomicWaker);

enum Receipt {
    Owners(Owners),
    Stored(Lease, u64),
    /// Every commit before the request to load is stored.
    Settled(Lease),
}

impl Vault {
    /// Takes up the table that `store` has for the plan of this `digest`, or else the plan's own.
    pub fn open(
        site: &Site,
        digest: u64,
        discard: &Discard,
        store: Arc<dyn Store>,
    ) -> Result<Self> {
        let mut head = Head::new(Kind::Machine, "owners");
        let movable = || site.layout.units.iter().filter(|unit| unit.is_movable);
        let mut owners = match head.load::<Owners>(&*store)? {
            Some(saved) if saved.plan == digest => saved,
            former => {
                // Receivers ignore an epoch below one that they have seen.
                let epoch = former.map_or(1, |former| former.epoch + 1);
                let owner = |unit: &UnitPlan| Owner { machine: unit.machine.clone(), epoch };
                let units = movable().map(|unit| (unit.name.clone(), owner(unit))).collect();
                Owners { plan: digest, id: site.seed, epoch, units, finished: Default::default() }
            }
        };
        if !discard.is_empty() {
            // An owner that runs on still has what was given up.
            owners.epoch += 1;
            owners.units.values_mut().for_each(|owner| owner.epoch = owners.epoch);
        }
        let deposit = |unit: &UnitPlan| {
            let mut last_head = Head::new(Kind::Machine, "commit").within(&unit.name);
            let last = Some(last_head.load(&*store)?.unwrap_or_default());
            let (spaces, writes) = (spaces(site, unit), Vec::new());
            let deposit = Deposit { spaces, last, last_head, writes, sending: None, refused: None };
            Ok((unit.name.clone(), deposit))
        };
        let units = movable().map(deposit).collect::<Result<_>>()?;
        let (receipts, traffic) = Default::default();
        let mut vault = Self { store, head, owners, published: None, units, receipts, traffic };
        vault.store_owners();
        Ok(vault)
    }

    pub fn owners(&self) -> &Owners {
        &self.owners
    }

    /// Gives `unit` to `machine`. From this call on, its former owner cannot commit.
    pub fn hand_over(&mut self, unit: &str, machine: &str) {
        self.owners.epoch += 1;
        let owner = Owner { machine: machine.to_owned(), epoch: self.owners.epoch };
        self.owners.units.insert(unit.to_owned(), owner);
        self.forget(|name, _| name == unit);
        self.store_owners();
    }

    /// Forgets what the former run of `machine` had begun.
    pub fn handle_restart(&mut self, machine: &str) {
        self.forget(|_, owner| owner.machine == machine);
    }

    pub fn handle(&mut self, from: &str, lease: Lease, letter: ToVault) {
        let Some(deposit) =
            self.units.get_mut(&lease.unit).filter(|_| lease.table == self.owners.id)
        else {
            return;
        };
        let owner = &self.owners.units[&lease.unit];
        if (&*owner.machine, owner.epoch) != (from, lease.epoch) {
            if deposit.refused.replace(lease.epoch) != Some(lease.epoch) {
                let (unit, Owner { machine, epoch }) = (&lease.unit, owner);
                tracing::info!(
                    "refused a commit of `{unit}` by machine `{from}`: `{machine}` has run it since epoch {epoch}"
                );
            }
            return;
        }
        match letter {
            ToVault::Load => {
                deposit.last = None;
                self.commit(Vec::new(), Receipt::Settled(lease));
            }
            ToVault::Finished => {
                self.owners.finished.insert(lease.unit);
                self.store_owners();
            }
            ToVault::Writes(writes) => {
                let is_own = |write: &Write| deposit.spaces.iter().any(|space| space.covers(write));
                deposit.writes.extend(writes.into_iter().filter(is_own));
            }
            // A commit holds only what has changed, so on any state but its owner's it is damage.
            // That may be an older copy of the store. Under a new lease, the owner loads it.
            ToVault::Commit { number, .. }
                if deposit.last.is_some_and(|last| number.wrapping_sub(last) > 1) =>
            {
                self.hand_over(&lease.unit, from);
            }
            ToVault::Commit { number, traffic } => {
                let mut writes = std::mem::take(&mut deposit.writes);
                deposit.last_head.save(deposit.last.insert(number), &mut writes);
                for (channel, bytes) in traffic {
                    *self.traffic.entry(channel).or_default() += bytes;
                }
                self.commit(writes, Receipt::Stored(lease, number));
            }
        }
    }

    /// Answers what the store has done, and sends snapshots to the machines that have room.
    /// Returns the table, if a new one may be told.
    pub fn advance(
        &mut self,
        has_room: impl Fn(&str) -> bool,
        post: &mut Post,
        waker: &Waker,
    ) -> Result<Option<Owners>> {
        self.receipts.1.register(waker);
        let receipts = std::mem::take(&mut *lock(&self.receipts.0));
        let mut news = None;
        for receipt in receipts {
            match receipt? {
                Receipt::Owners(owners) => news = Some(self.published.insert(owners).clone()),
                Receipt::Stored(lease, number) => {
                    post.extend(self.answer(lease, FromVault::Stored { number }));
                }
                Receipt::Settled(lease) => {
                    let Some(deposit) = self.units.get_mut(&lease.unit) else { continue };
                    let ranges = deposit.spaces.iter().map(|it| (it.head(), it.end())).collect();
                    if self.owners.units[&lease.unit].epoch == lease.epoch {
                        deposit.sending = Some(Sending { lease, ranges, is_first: true });
                    }
                }
            }
        }
        for (unit, deposit) in &mut self.units {
            let to = &self.owners.units[unit].machine;
            let Some(sending) = deposit.sending.as_mut().filter(|_| has_room(to)) else { continue };
            let piece = sending.read(&*self.store)?;
            post.push((to.clone(), Letter::FromVault(sending.lease.clone(), piece)));
            deposit.sending.take_if(|sending| sending.ranges.is_empty());
            waker.wake_by_ref();
        }
        Ok(news)
    }

    /// Whether every movable unit has finished.
    pub fn has_finished(&self) -> bool {
        self.published.as_ref().is_some_and(|owners| owners.finished.len() == owners.units.len())
    }

    /// The table that may be told.
    pub fn published(&self) -> Option<&Owners> {
        self.published.as_ref()
    }

    fn answer(&self, lease: Lease, letter: FromVault) -> Option<(String, Letter)> {
        let owner = self.owners.units.get(&lease.unit).filter(|it| it.epoch == lease.epoch)?;
        Some((owner.machine.clone(), Letter::FromVault(lease, letter)))
    }

    fn forget(&mut self, is_over: impl Fn(&str, &Owner) -> bool) {
        let over =
            self.units.iter_mut().filter(|(unit, _)| is_over(unit, &self.owners.units[*unit]));
        over.for_each(|(_, deposit)| (deposit.writes, deposit.sending) = (Vec::new(), None));
    }

    fn store_owners(&mut self) {
        let mut writes = Vec::new();
        self.head.save(&self.owners, &mut writes);
        self.commit(writes, Receipt::Owners(self.owners.clone()));
    }

    fn commit(&self, writes: Vec<Write>, receipt: Receipt) {
        let receipts = self.receipts.clone();
        self.store.commit(Commit::new(writes, move |outcome| {
            lock(&receipts.0).push(outcome.map(|()| receipt));
            receipts.1.wake();
        }));
    }
}

impl Sending {
    fn read(&mut self, store: &dyn Store) -> Result<FromVault> {
        let (mut entries, mut size) = (Vec::new(), 0);
        while let Some((from, to)) = self.ranges.front_mut().filter(|_| size < PIECE) {
            let read = store.read(from, to, PIECE)?;
            match read.last() {
                Some(last) => *from = after(last),
                None => drop(self.ranges.pop_front()),
            }
            size += read.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
            entries.extend(read.into_iter().map(|(key, value)| Write::Put(key, value)));
        }
        let (is_first, is_last) = (std::mem::take(&mut self.is_first), self.ranges.is_empty());
        Ok(FromVault::Snapshot { entries, is_first, is_last })
    }
}

fn spaces(Site { graph, .. }: &Site, unit: &UnitPlan) -> Vec<Space> {
    let mut spaces = Vec::new();
    for &id in &unit.nodes {
        spaces.extend([Kind::State, Kind::Run].map(|kind| Space::new(kind, &graph[id].name)));
        for name in graph.inputs(id).into_iter().map(|edge| graph.edge_name(edge)) {
            spaces.extend([Kind::Queue, Kind::Feed].map(|kind| Space::new(kind, &name)));
        }
        let outputs = graph.outputs(id).into_iter();
        spaces.extend(outputs.map(|edge| Space::new(Kind::Journal, &graph.edge_name(edge))));
    }
    spaces
}

pub(crate) fn lost_commits(coordinator: &str) -> Error {
    Error::new(format!(
        "the coordinator `{coordinator}` has lost the commits of the nodes that may move"
    ))
    .help(format!(
        "restore the `state_dir` of `{coordinator}` as it last was, or start every machine afresh \
         with `--discard-state all`"
    ))
}
