//! How a flow gets onto its machines.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Distances, Evaluation, Profiler};
use crate::codec::Codec;
use crate::config::Config;
use crate::graph::FlowGraph;
use crate::plan::Plan;
use crate::status::{Status, Subject};
use crate::{Clock, Error, Result};

/// Gets a plan to the machines, runs their shares, and carries the links between them.
///
/// To reach machines over another network, a [`Transport`](super::Transport) is enough.
#[async_trait]
pub trait Distribution: Send + Sync {
    /// Starts `job` inside the caller's tokio runtime, and returns without waiting for any peer.
    async fn start(&self, job: Job) -> Result<Box<dyn Run>>;
}

/// A flow that a [`Distribution`] has started. It goes on if this is dropped.
#[async_trait]
pub trait Run: Send + Sync {
    /// Stops the sources, and delivers what they emitted within `stop_deadline`.
    fn stop(&self);

    /// The state of the whole flow, as far as it is known here. It stays readable after the end.
    fn status(&self) -> Status;

    /// The variables of this process's machine, or of the coordinator if it is every machine.
    fn variables(&self) -> crate::replica::Replicas;

    /// The plan that runs, for the dashboard.
    fn plan(&self) -> Option<Plan> {
        None
    }

    /// What a node of `machine` shows, for the dashboard.
    #[doc(hidden)]
    async fn look(&self, _machine: &str, _subject: Subject) -> Option<Bytes> {
        None
    }

    /// Starts one more machine in this process, with the settings of the table `like`.
    async fn join(&self, machine: &str, like: &str) -> Result<()> {
        Err(Error::new(format!("machine `{machine}` cannot join inside this process"))
            .help(format!("run the program with `--machine {machine} --like {like}`")))
    }

    /// Stops a machine that [joined](Self::join), and waits until it has gone.
    async fn leave(&self, machine: &str) -> Result<()> {
        Err(Error::new(format!("machine `{machine}` has not joined inside this process"))
            .help("stop its own process"))
    }

    /// Waits until the run is over. Any number of callers may wait.
    async fn wait(&self) -> Result<(), Failure>;
}

/// Why a run did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// The machine could not take part: its configuration, program or plan is wrong.
    #[error("{0}")]
    Setup(Error),
    /// The flow failed, here or on another machine.
    #[error("{0}")]
    Flow(Error),
}

/// The optimizer passes, as a distribution sees them.
pub trait PlanMaker: Send + Sync {
    /// The plan for `graph` on machines this far apart.
    fn plan(&self, graph: &FlowGraph, config: &Config, distances: &Distances) -> Result<Plan>;

    /// The same for a plan that may never run, so the user is warned of nothing in it.
    fn draft(&self, graph: &FlowGraph, config: &Config, distances: &Distances) -> Result<Plan> {
        self.plan(graph, config, distances)
    }

    /// `graph` after the rewrites of `plan`, which another machine may have made.
    fn replay(&self, graph: &FlowGraph, plan: &Plan) -> Result<FlowGraph>;
}

/// All that a distribution needs to run a flow.
#[derive(Clone)]
#[non_exhaustive]
pub struct Job {
    /// The flow's name.
    pub flow: String,
    /// The program's version, which machines must agree on.
    pub version: String,
    /// The graph as the program built it.
    pub graph: FlowGraph,
    /// The settings.
    pub config: Config,
    /// The machine that this process is. With none, it is every machine.
    pub machine: Option<String>,
    /// Makes and replays plans.
    pub planner: Arc<dyn PlanMaker>,
    /// Chooses the round trips to measure.
    pub profiler: Arc<dyn Profiler>,
    /// Encodes items for links.
    pub codec: Codec,
    /// The evaluation of each machine that runs in this process.
    pub evaluations: BTreeMap<String, Arc<dyn Evaluation>>,
    /// The time.
    pub clock: Arc<dyn Clock>,
    /// The saved state that the user gives up.
    #[doc(hidden)]
    pub discard: crate::durable::fit::Discard,
    /// What the nodes of one machine share, with each other and with the machine.
    pub(crate) resources: crate::executor::Resources,
    /// Where huge messages are encoded and decoded, if not in place.
    pub(crate) offload: Option<crate::cluster::Offload>,
}

impl Job {
    /// A job for every machine, with MessagePack, no version and no evaluation yet.
    pub fn new(
        flow: impl Into<String>,
        graph: FlowGraph,
        config: Config,
        planner: Arc<dyn PlanMaker>,
        profiler: Arc<dyn Profiler>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            flow: flow.into(),
            version: String::new(),
            graph,
            config,
            machine: None,
            planner,
            profiler,
            codec: Codec::MessagePack,
            evaluations: BTreeMap::new(),
            clock,
            discard: Default::default(),
            resources: Default::default(),
            offload: None,
        }
    }
}
