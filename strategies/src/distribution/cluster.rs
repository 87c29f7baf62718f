//! One machine in this process, and the others across a transport.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rhea_core::Result;
use rhea_core::plan::Plan;
use rhea_core::replica::Replicas;
use rhea_core::status::{Status, Subject};
use rhea_core::strategy::{Distribution, Failure, Job, Run, Transport};

use super::Local;
use super::driver::Driver;

/// The control and link protocols over a [`Transport`], with the same guarantees on each.
///
/// A job that names no machine runs as under [`Local`].
#[derive(Clone)]
pub struct Cluster {
    transport: Arc<dyn Transport>,
}

impl Cluster {
    /// A cluster whose machines reach each other over `transport`.
    pub fn new(transport: impl Transport + 'static) -> Self {
        Self { transport: Arc::new(transport) }
    }
}

#[async_trait]
impl Distribution for Cluster {
    async fn start(&self, job: Job) -> Result<Box<dyn Run>> {
        let Some(name) = job.machine.clone() else { return Local.start(job).await };
        // A flow that cannot be placed is refused now, not after the wait for the other machines.
        job.planner.plan(&job.graph, &job.config, &job.profiler.distances(&job.config, &[]))?;
        let driver = Driver::open(job, &name, &*self.transport).await?;
        driver.start();
        Ok(Box::new(ClusterRun(driver)))
    }
}

struct ClusterRun(Arc<Driver>);

#[async_trait]
impl Run for ClusterRun {
    fn stop(&self) {
        self.0.machine().stop();
    }

    fn status(&self) -> Status {
        self.0.machine().status()
    }

    fn variables(&self) -> Replicas {
        self.0.machine().variables()
    }

    fn plan(&self) -> Option<Plan> {
        self.0.machine().running_plan().cloned()
    }

    async fn look(&self, machine: &str, subject: Subject) -> Option<Bytes> {
        let answer = self.0.machine().look(machine, subject);
        answer.await.ok()
    }

    async fn wait(&self) -> Result<(), Failure> {
        self.0.wait().await
    }
}
