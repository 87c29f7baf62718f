//! One machine's place in a pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::workshop::Workshop;
use super::{Head, Member, Pool, Worker};
use crate::codec::Codec;
use crate::config::{self, Config};
use crate::executor::{Blueprint, Demand, End, Environment, Message, Pipe};
use crate::graph::{Fingerprint, FlowGraph, NodeId};
use crate::plan::Plan;
use crate::status::Counters;
use crate::strategy::Job;
use crate::{Error, Result};

/// What a machine must know of its job to take a seat.
pub(crate) struct Pooling {
    pub config: Config,
    pub codec: Codec,
    pub flow: String,
    pub version: String,
    /// Whether this process is every machine.
    pub is_whole_fleet: bool,
}

impl Pooling {
    /// `None` if the job has no stretch.
    pub fn of(job: &Job) -> Option<Arc<Self>> {
        let pooling = || Self {
            config: job.config.clone(),
            codec: job.codec.clone(),
            flow: job.flow.clone(),
            version: job.version.clone(),
            is_whole_fleet: job.machine.is_none(),
        };
        (!super::Stretch::all(&job.graph).is_empty()).then(|| Arc::new(pooling()))
    }
}

/// All that an evaluation needs to run this machine's workers of a pool, and perhaps its head.
#[derive(Clone)]
pub struct Seat {
    workshop: Arc<Workshop>,
    /// The machines in each process of the pool. The head is the first of the first.
    processes: Vec<Vec<Member>>,
    process: usize,
    token: u64,
    times: config::Pool,
    ends: Ends,
}

/// Where the stretch meets the rest of the flow, on the head's machine.
#[derive(Clone, Default)]
pub(super) struct Ends {
    pub inlets: Vec<Pipe>,
    pub outlets: Vec<Pipe>,
    pub counters: BTreeMap<NodeId, Arc<Counters>>,
}

impl Seat {
    /// The seats of `machine`, each under the number of a fragment that it adds to `fragments`.
    /// That has the stretch where the machine is the head, and no node elsewhere.
    pub(crate) fn all(
        (graph, plan): (&FlowGraph, &Plan),
        machine: &str,
        environment: &Environment,
        blueprint: &mut Blueprint<'_>,
        fragments: &mut BTreeMap<usize, BTreeSet<NodeId>>,
    ) -> Result<BTreeMap<usize, Self>> {
        let mut seats = BTreeMap::new();
        let Some(pooling) = &environment.pooling else { return Ok(seats) };
        for Pool { stretch, mut members } in Pool::all(graph, &pooling.config)? {
            let head = &plan.assignments[&stretch.start].machine;
            members.sort_by_key(|member| member.name != *head);
            let processes = match pooling.is_whole_fleet {
                true => vec![members],
                false => members.into_iter().map(|member| vec![member]).collect(),
            };
            let Some(process) = processes.iter().position(|it| it[0].name == machine) else {
                continue;
            };
            let names: Vec<_> = processes.iter().map(|members| &members[0].name).collect();
            let program = Fingerprint::of(graph, &pooling.version).digest();
            let serializer = &pooling.config.strategies.serializer;
            let identity =
                format!("{:?}", (&pooling.flow, program, serializer, &stretch.skill, names));
            let token = xxhash_rust::xxh3::xxh3_64(identity.as_bytes());

            let own = if process == 0 { stretch.nodes.clone() } else { BTreeSet::new() };
            let workshop = Workshop::new(graph, stretch, environment, &pooling.codec);
            let ends = if process == 0 { Ends::new(&workshop, blueprint) } else { Ends::default() };
            fragments.values_mut().for_each(|nodes| nodes.retain(|id| !own.contains(id)));
            fragments.retain(|number, nodes| !nodes.is_empty() || seats.contains_key(number));
            let number = fragments.keys().last().map_or(0, |last| last + 1);
            fragments.insert(number, own);
            let times = pooling.config.pool.clone();
            seats.insert(number, Self { workshop, processes, process, token, times, ends });
        }
        Ok(seats)
    }

    /// The machines in each process of the pool. The head is in the first.
    pub fn processes(&self) -> &[Vec<Member>] {
        &self.processes
    }

    /// Which of those processes this is.
    pub fn process(&self) -> usize {
        self.process
    }

    /// A number that only the processes of this pool, of this program and plan, have in common.
    pub fn token(&self) -> u64 {
        self.token
    }

    /// How long to wait for the other processes.
    pub fn times(&self) -> &config::Pool {
        &self.times
    }

    /// What encodes parcels for other processes.
    pub fn codec(&self) -> &Codec {
        &self.workshop.codec
    }

    /// The time by the machine's clock.
    pub fn now(&self) -> crate::Moment {
        self.workshop.environment.clock.now()
    }

    /// How many edges enter the stretch.
    pub fn inlets(&self) -> usize {
        self.workshop.inlets.len()
    }

    /// The head of a pool whose workers are on these `machines`. Only the first process has it.
    pub fn head(&self, machines: &[String]) -> Head {
        Head::new(self.workshop.clone(), &self.ends, machines)
    }

    /// The worker of this number, which is on `machine`.
    pub fn worker(&self, number: usize, machine: &str) -> Worker {
        Worker::new(&self.workshop, number, machine)
    }

    pub(crate) fn has_items_waiting(&self) -> bool {
        self.ends.inlets.iter().any(|pipe| pipe.queued() > 0)
    }

    /// Ends the streams that leave the stretch with `error`, which it returns with the node named.
    pub(crate) fn break_up(&self, error: Error) -> Error {
        let error = self.workshop.blame(self.workshop.stretch.start)(error);
        for pipe in &self.ends.outlets {
            _ = pipe.send(Message::End(End::Error(error.clone())));
        }
        for (pipe, inlet) in self.ends.inlets.iter().zip(&self.workshop.inlets) {
            self.ends.counters[&inlet.edge.to].dropped.add(pipe.set_demand(Demand::Stopped));
        }
        error
    }
}

impl Ends {
    fn new(workshop: &Workshop, blueprint: &mut Blueprint<'_>) -> Self {
        Self {
            inlets: workshop.inlets.iter().map(|inlet| blueprint.pipe(inlet.edge)).collect(),
            outlets: workshop.outlets.iter().map(|outlet| blueprint.pipe(outlet.edge)).collect(),
            counters: workshop
                .stretch
                .nodes
                .iter()
                .map(|&id| (id, blueprint.counters(id)))
                .collect(),
        }
    }
}
