//! Every machine in this process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use rhea_core::cluster::saved_plan;
use rhea_core::plan::Plan;
use rhea_core::replica::Replicas;
use rhea_core::status::{Status, Subject};
use rhea_core::strategy::{Distances, Distribution, Failure, Job, Run};
use rhea_core::sync::lock;
use rhea_core::{Error, Result, hours, millis};

use super::driver::Driver;
use super::joining::join;
use crate::store::Snapshot;
use crate::transport::Memory;

/// Runs every machine in this process, with the plan and the serialisation of a real cluster.
///
/// Nothing is probed: the plan follows the `[[rtt]]` tables.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Local;

#[async_trait]
impl Distribution for Local {
    async fn start(&self, mut job: Job) -> Result<Box<dyn Run>> {
        let tables = job.config.machines.len() + job.config.templates.len();
        if let Some(name) = job.machine.as_ref().filter(|_| tables > 1) {
            return Err(Error::new(format!(
                "machine `{name}` cannot run alone: the `local` distribution reaches no other process"
            ))
            .help(
                "set `distribution` under [strategies] in rhea.toml to `zenoh`, `mqtt` or `quic`, \
                 or leave out `--machine`",
            ));
        }
        let distances = job.profiler.distances(&job.config, &[]);
        let plan = job.planner.plan(&job.graph, &job.config, &distances)?;
        let plan = former_plan(&job).unwrap_or(plan);
        // No machine can be lost without the others, so an idle flow needs no heartbeat.
        job.config.links.down_after = hours(24);
        let (network, mut drivers) = (Memory::default(), Vec::new());
        for name in job.config.machines.keys() {
            drivers.push(Driver::open(job.clone(), name, &network).await?);
        }
        // The coordinator comes first, since it knows of every machine.
        drivers.sort_by_key(|driver| driver.machine().name() != job.config.coordinator);
        drivers.iter().for_each(|driver| driver.machine().await_plan());
        drivers.iter().for_each(Driver::start);
        // No fragment starts, and so no machine can end, before all know of each other.
        while !drivers.iter().all(|driver| driver.machine().has_met_everyone()) {
            tokio::time::sleep(millis(1)).await;
        }
        let mut machines: Vec<_> = drivers.iter().map(|driver| driver.machine()).collect();
        machines.iter_mut().for_each(|machine| machine.adopt(plan.clone()));
        drop(machines);
        Ok(Box::new(LocalRun { drivers, joined: Mutex::default(), network, job, distances }))
    }
}

/// The saved plan, if it is to be kept. A store that cannot be read is reported when it is opened.
fn former_plan(job: &Job) -> Option<Plan> {
    let directories = job.config.machines.values().filter_map(|it| it.state_dir.as_ref());
    let mut directories = directories.filter(|_| !job.discard.is_all());
    directories.find_map(|it| saved_plan(&Snapshot::open(it).ok()??, job).ok()?)
}

struct LocalRun {
    drivers: Vec<Arc<Driver>>,
    joined: Mutex<BTreeMap<String, Arc<Driver>>>,
    network: Memory,
    job: Job,
    distances: Distances,
}

impl LocalRun {
    /// Always in one order, since their machines are locked together.
    fn all(&self) -> Vec<Arc<Driver>> {
        self.drivers.iter().chain(lock(&self.joined).values()).cloned().collect()
    }
}

#[async_trait]
impl Run for LocalRun {
    fn stop(&self) {
        let drivers = self.all();
        let mut machines: Vec<_> = drivers.iter().map(|driver| driver.machine()).collect();
        machines.iter_mut().for_each(|machine| machine.stop_with_all());
    }

    fn status(&self) -> Status {
        let drivers = self.all();
        let mut machines: Vec<_> = drivers.iter().map(|driver| driver.machine()).collect();
        // One that has left is shown as the coordinator last heard of it.
        machines.retain(|it| {
            it.outcome().is_none() || self.job.config.machines.contains_key(it.name())
        });
        let Some((first, others)) = machines.split_first() else { return Status::default() };
        let mut status = first.status_with(others.iter().map(|machine| &**machine));
        let names: Vec<_> = status.machines.iter().map(|machine| machine.name.clone()).collect();
        for machine in &mut status.machines {
            let assumed = names.iter().filter_map(|other| {
                let (rtt, _) = self.distances.get(&machine.name, other)?;
                Some((other.clone(), rtt.as_secs_f64() * 1e3))
            });
            machine.rtt_ms = assumed.collect::<BTreeMap<_, _>>();
        }
        status
    }

    fn variables(&self) -> Replicas {
        self.drivers[0].machine().variables()
    }

    fn plan(&self) -> Option<Plan> {
        self.drivers.first()?.machine().running_plan().cloned()
    }

    async fn look(&self, machine: &str, subject: Subject) -> Option<Bytes> {
        let driver = self.all().into_iter().find(|driver| driver.machine().name() == machine)?;
        let answer = driver.machine().look(machine, subject);
        answer.await.ok()
    }

    async fn join(&self, machine: &str, like: &str) -> Result<()> {
        if self.drivers[0].machine().outcome().is_some() {
            return Err(Error::new(format!(
                "machine `{machine}` cannot join a flow that has ended"
            )));
        }
        let mut job = self.job.clone();
        join(&mut job.config, &job.graph, machine, like)?;
        job.evaluations
            .extend(self.job.evaluations.get(like).map(|it| (machine.to_owned(), it.clone())));
        let driver = Driver::open(job, machine, &self.network).await?;
        driver.start();
        lock(&self.joined).insert(machine.to_owned(), driver);
        Ok(())
    }

    async fn leave(&self, machine: &str) -> Result<()> {
        let Some(driver) = lock(&self.joined).get(machine).cloned() else {
            return Err(Error::new(format!("machine `{machine}` has not joined"))
                .help("only a machine that `join` started can leave by itself"));
        };
        driver.machine().stop();
        driver.wait().await.map_err(|(Failure::Setup(error) | Failure::Flow(error))| error)
    }

    async fn wait(&self) -> Result<(), Failure> {
        let outcomes = futures::future::join_all(self.drivers.iter().map(|driver| driver.wait()));
        let mut outcomes = outcomes.await;
        // One that joined at the last moment has nobody left to meet.
        self.stop();
        for driver in &self.all()[self.drivers.len()..] {
            outcomes.push(driver.wait().await);
        }
        outcomes.into_iter().collect()
    }
}
