//! What `rhea.toml` says, as plain data. The `rhea` crate reads and checks the file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The settings of one flow, for all its machines.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The machine that plans, and that runs sources, sinks and effects with no constraint.
    pub coordinator: String,
    /// The strategies, by their registered names.
    pub strategies: Strategies,
    /// How links between machines behave.
    pub links: Links,
    /// The broker of the `mqtt` distribution.
    pub mqtt: Mqtt,
    /// Every machine, by name.
    pub machines: BTreeMap<String, Machine>,
    /// The tables with `template = true`. They are no machines, only patterns for those that join.
    pub templates: BTreeMap<String, Machine>,
    /// Round-trip times to assume until they are measured.
    pub rtt: Vec<Rtt>,
    /// Certificates, or the explicit choice to do without.
    pub security: Security,
    /// How long the machines of a pool wait for each other.
    pub pool: Pool,
    /// How variables are replicated.
    pub replication: Replication,
    /// Caps on whatever can grow.
    pub limits: Limits,
}

impl Config {
    /// The name of the one machine of a flow that has no configuration.
    #[doc(hidden)]
    pub const ONLY_MACHINE: &str = "local";
}

impl Default for Config {
    /// One machine that offers every skill.
    fn default() -> Self {
        let machine = Machine { skills: vec![Machine::EVERY_SKILL.into()], ..Machine::default() };
        Self {
            coordinator: Self::ONLY_MACHINE.into(),
            strategies: Strategies::default(),
            links: Links::default(),
            mqtt: Mqtt::default(),
            machines: BTreeMap::from([(Self::ONLY_MACHINE.into(), machine)]),
            templates: BTreeMap::new(),
            rtt: Vec::new(),
            security: Security::default(),
            pool: Pool::default(),
            replication: Replication::default(),
            limits: Limits::default(),
        }
    }
}

/// The `[strategies]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Strategies {
    /// How a machine runs its fragments, unless it sets its own.
    pub evaluation: String,
    /// How machines reach each other.
    pub distribution: String,
    /// How items cross a link.
    pub serializer: String,
    /// How round-trip times are learnt.
    pub profiler: String,
    /// The passes, in the order they run.
    pub optimizers: Vec<String>,
    /// The report of an earlier run, whose measurements take the place of hints.
    pub plan_from: Option<PathBuf>,
}

impl Default for Strategies {
    fn default() -> Self {
        Self {
            evaluation: "native".into(),
            distribution: "local".into(),
            serializer: "msgpack".into(),
            profiler: "ping".into(),
            optimizers: ["filtering", "granularity", "placement"].map(String::from).into(),
            plan_from: None,
        }
    }
}

/// What an edge promises about its items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// Each item once and in order, while both processes live. A full buffer slows the sender.
    #[default]
    Reliable,
    /// Never waits: the newest item wins, and the others are dropped and counted.
    Latest,
    /// Each item once and in order, through a crash or a power cut, with the backlog on disk.
    Durable,
}

/// What the sender of a link does when its backlog is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WhenFull {
    /// Slow the producer.
    #[default]
    Block,
    /// Drop and count the oldest items that were not sent yet.
    DropOldest,
    /// Drop and count the new items.
    DropNewest,
}

/// The `[links]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Links {
    /// The promise of a link whose stream sets none.
    pub delivery: Delivery,
    /// The most bytes that one link holds unacknowledged.
    pub max_backlog: u64,
    /// What happens past `max_backlog`.
    pub when_full: WhenFull,
    /// The same limit for a `durable` link, whose backlog is on disk. `max_backlog` in
    /// `rhea.toml` sets both.
    pub max_durable_backlog: u64,
    /// What differs for the links that carry one node's items, by the node's name.
    pub from: BTreeMap<String, Overflow>,
    /// Whether a durable fragment without sources, sinks or effects may move to another machine.
    pub failover: bool,
    /// The age past which a `latest` link drops an item.
    pub max_age: Duration,
    /// The largest encoded item, in bytes.
    pub max_item: usize,
    /// How long a machine may be silent before it counts as down.
    pub down_after: Duration,
    /// How long a link may be down before it stops holding time back. `None` waits for ever.
    pub give_up_after: Option<Duration>,
}

impl Default for Links {
    fn default() -> Self {
        Self {
            delivery: Delivery::default(),
            max_backlog: 8 << 20,
            when_full: WhenFull::default(),
            max_durable_backlog: 4 << 30,
            from: BTreeMap::new(),
            failover: false,
            max_age: Duration::from_secs(1),
            max_item: 256 << 20,
            down_after: Duration::from_secs(3),
            give_up_after: None,
        }
    }
}

/// One `[links.from.NODE]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overflow {
    /// The most bytes that the link holds unacknowledged.
    pub max_backlog: Option<u64>,
    /// What happens past that.
    pub when_full: Option<WhenFull>,
}

/// The `[mqtt]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mqtt {
    /// `mqtt://HOST:PORT`, or `mqtts://HOST:PORT` for TLS.
    pub broker: String,
    /// The name to log in with.
    pub username: Option<String>,
    /// A file that holds the password.
    pub password_file: Option<PathBuf>,
    /// The authority that signed the broker's certificate, if it is not the fleet's own.
    pub ca_file: Option<PathBuf>,
    /// The largest packet that the broker accepts, in bytes.
    pub max_packet: usize,
}

impl Default for Mqtt {
    fn default() -> Self {
        Self {
            broker: "mqtt://127.0.0.1:1883".into(),
            username: None,
            password_file: None,
            ca_file: None,
            max_packet: 128 << 10,
        }
    }
}

/// One `[machines.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Machine {
    /// Where it listens, as `HOST:PORT`. A machine without one dials out.
    pub address: Option<String>,
    /// Where the other machines of its pool reach it, as `HOST:PORT` over TCP.
    pub pool_address: Option<String>,
    /// What it offers to nodes that need something.
    pub skills: Vec<String>,
    /// How many threads its fragments may use.
    pub threads: Option<usize>,
    /// How many cores' worth of work placement may give it.
    pub cpu: Option<f64>,
    /// Its own evaluation, in place of the flow's.
    pub evaluation: Option<String>,
    /// Where it keeps what outlives a run.
    pub state_dir: Option<PathBuf>,
    /// How many times dearer a byte is on its links than on an ordinary one.
    pub metered: Option<f64>,
    /// For a machine that the file does not list: the table that it joined as.
    pub like: Option<String>,
}

impl Machine {
    /// The skill that stands for all others.
    pub const EVERY_SKILL: &str = "*";

    /// Whether a node that needs `skill` may run here.
    pub fn offers(&self, skill: &str) -> bool {
        self.skills.iter().any(|own| own == skill || own == Self::EVERY_SKILL)
    }
}

/// One `[[rtt]]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rtt {
    /// The two machines.
    pub between: [String; 2],
    /// The round-trip time between them.
    pub time: Duration,
}

impl Rtt {
    /// The round-trip time between machines `a` and `b`.
    pub fn new(a: impl Into<String>, b: impl Into<String>, time: Duration) -> Self {
        Self { between: [a.into(), b.into()], time }
    }
}

/// The `[security]` table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Security {
    /// The directory that `rhea certs` made.
    pub certs: Option<PathBuf>,
    /// Allows plain text off loopback.
    pub insecure: bool,
}

/// The `[pool]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pool {
    /// How long a machine that has the plan waits for the others before the run fails.
    pub meet_within: Duration,
    /// How long one may be silent before the run fails.
    pub lost_after: Duration,
}

impl Default for Pool {
    fn default() -> Self {
        Self { meet_within: Duration::from_secs(60), lost_after: Duration::from_secs(5) }
    }
}

/// The `[replication]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Replication {
    /// Flows that name the same one share their variables. Without it a flow shares with none.
    pub namespace: Option<String>,
    /// Machines of the namespace's other flows, by name.
    pub peers: BTreeMap<String, Peer>,
    /// How often a machine sends what has changed.
    pub round: Duration,
}

impl Default for Replication {
    fn default() -> Self {
        Self { namespace: None, peers: BTreeMap::new(), round: Duration::from_millis(200) }
    }
}

/// One `[replication.peers.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Peer {
    /// Where it listens, if it does.
    pub address: Option<String>,
}

/// The `[limits]` table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// The most items in a batch.
    pub batch_items: usize,
    /// The size in bytes that a batch of large items aims to stay under.
    pub batch_bytes: usize,
    /// The most items that a queue stretches to, when that is the only way forward.
    pub max_queue: usize,
    /// The most bytes that a queue stretches to, or that a ring of recent items holds.
    pub max_queue_bytes: usize,
    /// The most keys in one node's state.
    pub max_keys: usize,
    /// The most items or open windows that one node holds.
    pub max_held: usize,
    /// The most partial matches of one pattern, over all its keys.
    pub max_partial_matches: usize,
    /// The most inner streams that one node runs at once.
    pub max_inner_streams: usize,
    /// The most machines that may join a flow, beside those that the file lists.
    pub max_machines: usize,
    /// How long a stop may take to deliver what was emitted.
    pub stop_deadline: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            batch_items: 1024,
            batch_bytes: 1 << 20,
            max_queue: 1_000_000,
            max_queue_bytes: 256 << 20,
            max_keys: 1_000_000,
            max_held: 10_000_000,
            max_partial_matches: 1_000_000,
            max_inner_streams: 100_000,
            max_machines: 1000,
            stop_deadline: Duration::from_secs(10),
        }
    }
}
