//! The machines of each pool, and what a pool cannot do.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::Stretch;
use crate::config::{Config, Machine};
use crate::durable::Reach;
use crate::executor::Environment;
use crate::fleet::skill_at;
use crate::graph::{FlowGraph, NodeId};
use crate::{Error, Result};

/// The evaluation under which a stretch runs on a pool.
const EVALUATION: &str = "timely";

/// Whether `machine` has the evaluation that makes pools.
pub(crate) fn is_pooled(machine: &Machine, config: &Config) -> bool {
    machine.evaluation.as_ref().unwrap_or(&config.strategies.evaluation) == EVALUATION
}
/// Each worker has a channel to every other, and hears of all their progress.
pub const MAX_THREADS: usize = 256;

/// A stretch, and the machines that run it together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pool {
    /// What its workers run.
    pub stretch: Stretch,
    /// Its machines.
    pub members: Vec<Member>,
}

/// One machine of a pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// The machine's name.
    pub name: String,
    /// How many workers it has, unless that is one for each core.
    pub threads: Option<usize>,
    /// Where the others reach it.
    pub address: Option<String>,
}

impl Pool {
    /// The pools of `graph` on the machines of `config`, or why one cannot be.
    pub fn all(graph: &FlowGraph, config: &Config) -> Result<Vec<Self>> {
        let mut pools = Vec::new();
        let mut listening = BTreeSet::new();
        for stretch in Stretch::all(graph) {
            let start = &graph[stretch.start];
            let pool = Self::of(stretch, graph, config, &mut listening);
            pools.extend(pool.map_err(|error| error.at(&start.name, start.site))?);
        }
        Ok(pools)
    }

    /// The nodes that get what a pool's workers have emitted. Since the workers do not keep in
    /// step, the time of one item there says nothing of how far the stream has got.
    pub(crate) fn nodes_behind(graph: &FlowGraph, environment: &Environment) -> BTreeSet<NodeId> {
        let pools = environment.pooling.iter().flat_map(|it| Self::all(graph, &it.config));
        let outlets = pools.flatten().flat_map(|pool| pool.stretch.outlets(graph));
        outlets.flat_map(|edge| graph.downstream(edge.to).into_iter().chain([edge.to])).collect()
    }

    fn of(
        stretch: Stretch,
        graph: &FlowGraph,
        config: &Config,
        listening: &mut BTreeSet<String>,
    ) -> Result<Option<Self>> {
        let skill = &stretch.skill;
        // Timely's workers are a fixed set, so a machine that joins a running flow is not one.
        let is_listed =
            |name, machine: &Machine| machine.like.is_none() && skill_at(name).is_none();
        let machines = config.machines.iter();
        let machines = machines.filter(|(name, it)| it.offers(skill) && is_listed(name, it));
        let (pooled, others): (Vec<_>, Vec<_>) =
            machines.partition(|(_, machine)| is_pooled(machine, config));
        match (pooled.first(), others.first()) {
            (None, _) => return Ok(None),
            (Some((one, _)), Some((other, _))) => {
                return Err(Error::new(format!(
                    "machines `{one}` and `{other}` both offer `{skill}`, but only `{one}` has \
                     the evaluation `{EVALUATION}`"
                ))
                .help(format!("give `{other}` that evaluation too, or take `{skill}` from it")));
            }
            (Some(_), None) => {}
        }
        let members = pooled.into_iter().map(|(name, machine)| Member::new(name, machine, config));
        let pool = Self { members: members.collect::<Result<_>>()?, stretch };
        pool.check_stretch(graph, config)?;
        if pool.members.len() > 1 && config.strategies.distribution != "local" {
            pool.check_addresses(config, listening)?;
        }
        Ok(Some(pool))
    }

    fn check_stretch(&self, graph: &FlowGraph, config: &Config) -> Result<()> {
        let Stretch { start, nodes, .. } = &self.stretch;
        if let Some(each) = &graph[*start].constraints.each {
            let cause = format!("it is copied to each `{each}`, where it must stay on its machine");
            return Err(Error::new(cause).help("put `partitioned` behind `gather`"));
        }
        if let Some(&id) = Reach::of(graph, &config.links).nodes.intersection(nodes).next() {
            return Err(Error::new(format!(
                "`durable` delivery reaches `{}`, but a pool cannot commit its workers' state",
                graph[id].name
            ))
            .help("use `reliable` delivery there, or the evaluation `native` on those machines"));
        }
        let bound = graph.inseparable().into_iter().find(|set| set.contains(start));
        match bound.into_iter().flatten().find(|id| !nodes.contains(id)) {
            None => Ok(()),
            Some(id) => Err(Error::new(format!(
                "a cycle, a `together` or a `retry` keeps it in one fragment with `{}`, so it \
                 cannot run on a pool",
                graph[id].name
            ))
            .help("put `partitioned` and its keyed nodes behind that, or remove `partitioned`")),
        }
    }

    fn check_addresses(&self, config: &Config, listening: &mut BTreeSet<String>) -> Result<()> {
        for Member { name, address, .. } in &self.members {
            let set = format!("set `pool_address = \"HOST:PORT\"` under [machines.{name}]");
            let Some(address) = address else {
                let cause = format!("machine `{name}` has no address for its pool to reach it at");
                return Err(Error::new(cause).help(format!("{set}, with a TCP port of its own")));
            };
            let host = address.rsplit_once(':').map_or("", |(host, _)| host);
            let ip = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
            if ip.is_some_and(|ip| ip.is_unspecified()) {
                let cause = format!("machine `{name}` cannot be dialled at {address}");
                return Err(Error::new(cause).help(format!("{set}, as the others reach it")));
            }
            let is_loopback = ip.map_or(host == "localhost", |ip| ip.is_loopback());
            if !is_loopback && !config.security.insecure {
                return Err(Error::new(format!(
                    "machine `{name}` of its pool is at {address}, off loopback, and a pool's \
                     connections are plain text even with certificates"
                ))
                .help(
                    "keep the pool on a private network, and set `insecure = true` under \
                     [security]: anyone on that network can read and forge its data",
                ));
            }
            if !listening.insert(address.clone()) {
                let cause = format!("machine `{name}` cannot listen at {address}, which is taken");
                return Err(Error::new(cause).help(
                    "give each machine of a pool its own address, and put it in one pool only: \
                     several `partitioned` nodes may name the same skill",
                ));
            }
        }
        Ok(())
    }
}

impl Member {
    fn new(name: &str, machine: &Machine, config: &Config) -> Result<Self> {
        if let Some(threads) = machine.threads.filter(|&threads| threads > MAX_THREADS) {
            return Err(Error::new(format!("machine `{name}` would have {threads} workers"))
                .help(format!("set its `threads` to at most {MAX_THREADS}")));
        }
        // QUIC takes only the UDP port of an address, and MQTT none. Zenoh takes the TCP port.
        let is_free = matches!(&*config.strategies.distribution, "quic" | "mqtt");
        let address =
            machine.pool_address.as_ref().or(machine.address.as_ref().filter(|_| is_free));
        Ok(Self { name: name.to_owned(), threads: machine.threads, address: address.cloned() })
    }
}
