//! Starts and dismisses units as the coordinator's table of owners says.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::super::control::Control;
use super::mover::{Survey, can_host};
use super::{Custody, Hosted};
use crate::Result;
use crate::durable::{Keeping, Lease, Letter, Mailbox, News, Owners, ToVault, lost_commits};
use crate::strategy::Job;

impl Custody {
    pub(super) fn host(&mut self, job: &Job, at: usize, epoch: u64, keeping: Keeping) {
        let mailbox = Arc::new(Mailbox::default());
        for courier in self.couriers.iter().flatten() {
            mailbox.tell(News::Presence(courier.name.clone(), courier.presence));
        }
        let plan = (&self.site.layout.units[at], epoch);
        let (fragment, handle) = self.site.build(job, plan, keeping, mailbox.clone());
        self.units.insert(at, Hosted { mailbox, handle, epoch, is_reported: false });
        self.fragments.push(fragment);
        self.is_idle = false;
    }

    /// A run of `machine` has appeared, which has had no letter yet.
    pub(super) fn meet(&mut self, job: &Job, machine: &str) {
        self.tell_units(|| News::Met(machine.to_owned()));
        if self.is_over {
            self.post.push((machine.to_owned(), Letter::Over(self.digest)));
        }
        if machine == job.config.coordinator {
            self.units.values_mut().for_each(|unit| unit.is_reported = false);
        }
        if let Some((vault, _)) = &mut self.vault {
            vault.handle_restart(machine);
            let owners = vault.published().cloned().map(Letter::Owners);
            self.post.extend(owners.map(|owners| (machine.to_owned(), owners)));
        }
    }

    pub(super) fn adopt(&mut self, job: &Job, owners: Owners) {
        if owners.plan != self.digest {
            return;
        } else if self.owners.epoch > 0 && !owners.follows(&self.owners) {
            self.error.get_or_insert_with(|| lost_commits(&job.config.coordinator));
            return;
        } else if owners.epoch <= self.owners.epoch {
            return;
        }
        self.owners = owners.clone();
        for at in 0..self.site.layout.units.len() {
            let name = &self.site.layout.units[at].name;
            let Some(owner) = owners.units.get(name) else { continue };
            if self.units.get(&at).is_some_and(|unit| unit.epoch == owner.epoch) {
                continue;
            }
            if let Some(replaced) = self.units.remove(&at) {
                tracing::info!("`{name}` has moved to machine `{}`", owner.machine);
                replaced.handle.abort();
            }
            if owner.machine == self.site.here && self.halting.is_none() {
                let lease = self.lease(at, owner.epoch);
                let keeping =
                    Keeping::leased(lease, job.config.coordinator.clone(), self.site.seed);
                self.host(job, at, owner.epoch, keeping);
            }
        }
        self.tell_units(|| News::Owners(owners.clone()));
    }

    /// Tells the coordinator of each movable unit that has finished.
    pub(super) fn report_finished(&mut self, job: &Job) {
        let is_new = |unit: &Hosted| {
            unit.epoch > 0 && !unit.is_reported && unit.mailbox.standing(|it| it.is_finished)
        };
        let finished = self.units.iter().filter(|(_, unit)| self.halting.is_none() && is_new(unit));
        for (at, epoch) in Vec::from_iter(finished.map(|(at, unit)| (*at, unit.epoch))) {
            let letter = Letter::ToVault(self.lease(at, epoch), ToVault::Finished);
            self.post.push((job.config.coordinator.clone(), letter));
            self.units.entry(at).and_modify(|unit| unit.is_reported = true);
        }
    }

    /// On the coordinator: moves what should move, and answers the movable units.
    pub(super) fn coordinate(
        &mut self,
        now: Duration,
        job: &Job,
        control: &Control,
        waker: &Waker,
    ) -> Result<()> {
        let Some((vault, mover)) = &mut self.vault else { return Ok(()) };
        if self.halting.is_some() {
            *mover = Default::default();
        } else {
            mover.advance(&Survey { now, job, site: &self.site, control }, vault);
        }
        let has_room = |machine: &str| {
            let courier = control.find(machine).and_then(|at| self.couriers[at].as_ref());
            courier.is_none_or(|courier| courier.has_room())
        };
        if let Some(owners) = vault.advance(has_room, &mut self.post, waker)? {
            let met = self.couriers.iter().flatten().map(|courier| &courier.name);
            let everyone = met.chain([&control.name]);
            self.post.extend(everyone.map(|to| (to.clone(), Letter::Owners(owners.clone()))));
        }
        Ok(())
    }

    /// Has this machine wait for the end of those that have nodes now, and not of a replaced one.
    pub(super) fn follow_owners(&self, control: &mut Control) {
        if self.owners.epoch == 0 {
            return;
        }
        for peer in control.peers.iter_mut().filter(|peer| !peer.only_copies) {
            peer.has_nodes = self.site.layout.has_fixed_node_on(&peer.name)
                || self.owners.units.values().any(|owner| owner.machine == peer.name);
        }
    }

    /// Whether a movable unit may still need this machine. The coordinator finishes after the last
    /// of them, and so tells the others.
    pub(super) fn may_get_work(&self, job: &Job) -> bool {
        if let Some((vault, _)) = &self.vault {
            return !vault.has_finished();
        }
        let settings = job.config.machines.get(&self.site.here);
        let mut units = self.site.layout.units.iter();
        !self.is_over
            && units.any(|unit| settings.is_some_and(|it| can_host(it, unit, &self.site.graph)))
    }

    /// Passes on the news that the coordinator has finished.
    pub(super) fn follow_coordinator(&mut self, control: &Control) {
        let has_finished = |at: usize| control.peers[at].said.finished == Some(false);
        let has_movable = || self.site.layout.units.iter().any(|unit| unit.is_movable);
        if !self.is_over && control.coordinator.is_some_and(has_finished) && has_movable() {
            self.is_over = true;
            let met = self.couriers.iter().flatten().map(|courier| courier.name.clone());
            self.post.extend(met.map(|to| (to, Letter::Over(self.digest))));
        }
    }

    fn lease(&self, at: usize, epoch: u64) -> Lease {
        Lease { table: self.owners.id, unit: self.site.layout.units[at].name.clone(), epoch }
    }
}
