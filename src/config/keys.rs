//! What each key of `rhea.toml` means.

use std::path::{Path, PathBuf};

use rhea_core::Result;
use rhea_core::config::{
    Config, Delivery, Limits, Links, Machine, Mqtt, Overflow, Rtt, Security, Strategies, WhenFull,
};
use rhea_core::fleet::check_name;

use super::tree::Value;
use crate::Registry;
use crate::registry::Kind;

/// Reads the table `$value`: each key in it must be listed, and runs its statement.
macro_rules! keys {
    ($value:expr, |$entry:ident| { $($key:literal => $action:expr,)* }) => {{
        let table = $value.table(&[$($key),*])?;
        $(if let Some($entry) = table.get($key) {
            $action;
        })*
    }};
}

pub(super) struct Reader<'a> {
    /// Paths are relative to it.
    pub directory: &'a Path,
    /// If given, strategies must be among its own.
    pub registry: Option<&'a Registry>,
}

impl Reader<'_> {
    pub fn config(&self, root: &Value) -> Result<Config> {
        let mut config = Config::default();
        let mut coordinator = None;
        // In this order, because later keys name machines.
        keys!(root, |value| {
            "coordinator" => coordinator = Some(value),
            "machines" => self.machines(value, &mut config)?,
            "strategies" => self.strategies(value, &mut config.strategies)?,
            "links" => links(value, &mut config.links)?,
            "mqtt" => self.mqtt(value, &mut config.mqtt)?,
            "security" => self.security(value, &mut config.security)?,
            "pool" => keys!(value, |value| {
                "meet_within" => config.pool.meet_within = value.period()?,
                "lost_after" => config.pool.lost_after = value.period()?,
            }),
            "limits" => limits(value, &mut config.limits)?,
            // Read in `deployment`.
            "deploy" => _ = value,
            "replication" => replication(value, &mut config)?,
            "rtt" => config.rtt = rtts(value, &config)?,
        });
        let mut names = config.machines.keys().map(String::as_str);
        config.coordinator = match (coordinator, names.len()) {
            (Some(name), _) => name.one_of("machine", names)?,
            (None, 1) => names.next().unwrap_or_default().to_owned(),
            (None, _) => {
                let help = format!(
                    "add `coordinator = \"...\"` at the top, naming one of: {}",
                    Vec::from_iter(names).join(", ")
                );
                return Err(root.fault("there are several machines, but no coordinator", help));
            }
        };
        Ok(config)
    }

    fn path(&self, value: &Value) -> Result<PathBuf> {
        Ok(self.directory.join(value.text()?))
    }

    fn strategy(&self, value: &Value, kind: Kind) -> Result<String> {
        match self.registry {
            Some(registry) => value.one_of(kind.noun(), registry.names(kind)),
            None => value.text(),
        }
    }

    fn strategies(&self, table: &Value, strategies: &mut Strategies) -> Result<()> {
        keys!(table, |value| {
            "evaluation" => strategies.evaluation = self.strategy(value, Kind::Evaluation)?,
            "distribution" => strategies.distribution = self.strategy(value, Kind::Distribution)?,
            "serializer" => strategies.serializer = self.strategy(value, Kind::Serializer)?,
            "profiler" => strategies.profiler = self.strategy(value, Kind::Profiler)?,
            "optimizers" => strategies.optimizers = each(value, |name| self.strategy(name, Kind::Optimizer))?,
            "plan_from" => strategies.plan_from = Some(self.path(value)?),
        });
        Ok(())
    }

    fn machines(&self, tables: &Value, config: &mut Config) -> Result<()> {
        config.machines.clear();
        for (name, table) in tables.entries()? {
            check_name(name).map_err(|(cause, help)| table.fault(cause, help))?;
            let (machine, keys) = (self.machine(table)?, table.entries()?);
            if !keys.get("template").map_or(Ok(false), Value::flag)? {
                config.machines.insert(name.clone(), machine);
            } else if let Some(address) = keys.get("address") {
                let help = "remove it: a machine that joins dials out";
                return Err(address.fault("a template cannot have an address", help));
            } else {
                config.templates.insert(name.clone(), machine);
            }
        }
        if config.machines.is_empty() {
            let (cause, help) = match config.templates.is_empty() {
                true => ("`machines` is empty", "add a table such as `[machines.robot]`"),
                false => ("every machine is a template", "add one to be the coordinator"),
            };
            return Err(tables.fault(cause, help));
        }
        Ok(())
    }

    fn machine(&self, table: &Value) -> Result<Machine> {
        let mut machine = Machine::default();
        keys!(table, |value| {
            "address" => machine.address = Some(address(value)?),
            "pool_address" => machine.pool_address = Some(address(value)?),
            "skills" => machine.skills = each(value, Value::text)?,
            "threads" => machine.threads = Some(value.count()?),
            "cpu" => machine.cpu = Some(value.positive()?),
            "evaluation" => machine.evaluation = Some(self.strategy(value, Kind::Evaluation)?),
            "state_dir" => machine.state_dir = Some(self.path(value)?),
            "metered" => machine.metered = Some(value.positive()?),
            // Read in `machines`.
            "template" => _ = value,
            // Read in `deployment`.
            "ssh" => _ = value,
            "dir" => _ = value,
            "target" => _ = value,
            "program" => _ = value,
            "args" => _ = value,
            "env" => _ = value,
            "files" => _ = value,
            "wrapper" => _ = value,
            "service" => _ = value,
        });
        Ok(machine)
    }

    fn mqtt(&self, table: &Value, mqtt: &mut Mqtt) -> Result<()> {
        keys!(table, |value| {
            "broker" => mqtt.broker = value.text()?,
            "username" => mqtt.username = Some(value.text()?),
            "password_file" => mqtt.password_file = Some(self.path(value)?),
            "ca_file" => mqtt.ca_file = Some(self.path(value)?),
            "max_packet" => mqtt.max_packet = value.bytes()?,
        });
        Ok(())
    }

    fn security(&self, table: &Value, security: &mut Security) -> Result<()> {
        keys!(table, |value| {
            "certs" => security.certs = Some(self.path(value)?),
            "insecure" => security.insecure = value.flag()?,
        });
        Ok(())
    }
}

fn each<T>(list: &Value, read: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    list.list()?.iter().map(read).collect()
}

fn choice<T: Copy>(value: &Value, what: &str, choices: &[(&str, T)]) -> Result<T> {
    let name = value.one_of(what, choices.iter().map(|(name, _)| *name))?;
    let chosen = choices.iter().find(|(valid, _)| *valid == name);
    Ok(chosen.expect("`one_of` returns only a valid name").1)
}

fn address(value: &Value) -> Result<String> {
    let address = value.text()?;
    let is_valid = address.rsplit_once(':').is_some_and(|(name, port)| {
        !name.is_empty() && !name.contains('/') && port.parse::<u16>().is_ok_and(|port| port > 0)
    });
    if !is_valid {
        let help = "write a name or an IP address and a port, like \"127.0.0.1:7447\"";
        return Err(value.fault(format!("`{address}` is not an address"), help));
    }
    Ok(address)
}

const WHEN_FULL: &[(&str, WhenFull)] = &[
    ("block", WhenFull::Block),
    ("drop_oldest", WhenFull::DropOldest),
    ("drop_newest", WhenFull::DropNewest),
];

fn links(table: &Value, links: &mut Links) -> Result<()> {
    const DELIVERIES: &[(&str, Delivery)] = &[
        ("reliable", Delivery::Reliable),
        ("durable", Delivery::Durable),
        ("latest", Delivery::Latest),
    ];
    keys!(table, |value| {
        "delivery" => links.delivery = choice(value, "delivery", DELIVERIES)?,
        "failover" => links.failover = value.flag()?,
        "max_backlog" => (links.max_backlog, links.max_durable_backlog) = (value.bytes()?, value.bytes()?),
        "from" => links.from = overflows(value)?,
        "when_full" => links.when_full = choice(value, "rule", WHEN_FULL)?,
        "max_age" => links.max_age = value.period()?,
        "max_item" => links.max_item = value.bytes()?,
        "down_after" => links.down_after = value.period()?,
        "give_up_after" => links.give_up_after = Some(value.duration()?),
    });
    Ok(())
}

fn overflows(tables: &Value) -> Result<std::collections::BTreeMap<String, Overflow>> {
    let overflows = tables.entries()?.iter().map(|(node, table)| {
        let mut overflow = Overflow::default();
        keys!(table, |value| {
            "max_backlog" => overflow.max_backlog = Some(value.bytes()?),
            "when_full" => overflow.when_full = Some(choice(value, "rule", WHEN_FULL)?),
        });
        Ok((node.clone(), overflow))
    });
    overflows.collect()
}

fn limits(table: &Value, limits: &mut Limits) -> Result<()> {
    keys!(table, |value| {
        "batch_items" => limits.batch_items = value.count()?,
        "batch_bytes" => limits.batch_bytes = value.bytes()?,
        "max_queue" => limits.max_queue = value.count()?,
        "max_queue_bytes" => limits.max_queue_bytes = value.bytes()?,
        "max_keys" => limits.max_keys = value.count()?,
        "max_held" => limits.max_held = value.count()?,
        "max_machines" => limits.max_machines = max_machines(value)?,
        "max_partial_matches" => limits.max_partial_matches = value.count()?,
        "max_inner_streams" => limits.max_inner_streams = value.count()?,
        "stop_deadline" => limits.stop_deadline = value.period()?,
    });
    Ok(())
}

fn max_machines(value: &Value) -> Result<usize> {
    /// Below the 4,096 peers that a transport keeps a path to.
    const MOST: usize = 4000;
    match value.count()? {
        count @ ..=MOST => Ok(count),
        _ => Err(value.fault(format!("at most {MOST} machines can join a flow"), "lower it")),
    }
}

fn replication(table: &Value, config: &mut Config) -> Result<()> {
    let Config { replication, machines, .. } = config;
    keys!(table, |value| {
        "namespace" => replication.namespace = Some(value.text()?),
        "round" => replication.round = value.period()?,
        "peers" => for (name, peer) in value.entries()? {
            if replication.namespace.is_none() {
                let help = "add `namespace = \"...\"` under [replication], in both flows";
                return Err(peer.fault("a peer in another flow needs a namespace", help));
            }
            if machines.contains_key(name) {
                let help = "give each machine of a namespace a name of its own";
                return Err(peer.fault(format!("`{name}` is a machine of this flow too"), help));
            }
            let own = replication.peers.entry(name.clone()).or_default();
            keys!(peer, |value| { "address" => own.address = Some(address(value)?), });
        },
    });
    Ok(())
}

fn rtts(list: &Value, config: &Config) -> Result<Vec<Rtt>> {
    let machine = |name: &Value| name.one_of("machine", config.machines.keys().map(String::as_str));
    each(list, |table| {
        let (mut between, mut time) = (Vec::new(), None);
        keys!(table, |value| {
            "between" => between = each(value, machine)?,
            "time" => time = Some(value.duration()?),
        });
        match (&between[..], time) {
            ([a, b], Some(time)) if a != b => Ok(Rtt::new(a, b, time)),
            _ => Err(table.fault(
                "an `[[rtt]]` table needs two different machines and a time",
                "write `between = [\"edge\", \"server\"]` and `time = \"40ms\"`",
            )),
        }
    })
}
