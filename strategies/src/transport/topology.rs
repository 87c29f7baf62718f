//! Who listens, who dials and who relays, over Zenoh and QUIC alike.

use std::collections::BTreeMap;
use std::io;

use rhea_core::config::Config;
use rhea_core::strategy::{Identity, TransportError};
use rhea_io::net::Address;

/// The machines that have an address, as one machine sees them.
#[derive(Clone, Debug)]
pub(crate) struct Topology {
    pub me: String,
    hubs: BTreeMap<String, Address>,
}

/// The address of each machine that has one.
pub fn addresses(config: &Config) -> Result<BTreeMap<String, Address>, TransportError> {
    let written = config.machines.iter().filter_map(|(name, m)| Some((name, m.address.as_ref()?)));
    written
        .map(|(name, text)| match Address::parse(text, None) {
            Ok(address) => Ok((name.clone(), address)),
            Err(why) => Err(TransportError::new(
                format!("the address `{text}` of machine `{name}` is not valid: {why}"),
                "write it as HOST:PORT, such as \"127.0.0.1:7447\"",
            )),
        })
        .collect()
}

impl Topology {
    /// Refuses addresses that cannot work, or that would leave loopback unprotected.
    pub fn new(identity: Identity<'_>) -> Result<Self, TransportError> {
        let config = identity.config;
        let topology = Self { me: identity.machine.into(), hubs: addresses(config)? };
        if topology.hubs.is_empty() && config.machines.keys().any(|name| *name != topology.me) {
            return Err(TransportError::new(
                "no machine has an address, so none can reach another",
                format!("set `address = \"HOST:PORT\"` under [machines.{}]", config.coordinator),
            ));
        }
        if let Some((name, address)) = topology.dials().find(|(_, at)| at.is_unspecified()) {
            return Err(TransportError::new(
                format!("machine `{name}` cannot be dialled at {address}"),
                "give it the address at which the others reach it",
            ));
        }
        let unprotected = config.security.certs.is_none() && !config.security.insecure;
        let exposed = topology.hubs.iter().find(|(_, address)| !address.is_loopback());
        if let Some((name, address)) = exposed.filter(|_| unprotected) {
            return Err(TransportError::new(
                format!("machine `{name}` is at {address}, off loopback, with no certificates"),
                "run `rhea certs` and set `certs = \"certs\"` under [security], or set \
                 `insecure = true` there to let anyone on the network read and forge the data",
            ));
        }
        Ok(topology)
    }

    /// Where this machine listens.
    pub fn listen(&self) -> Option<&Address> {
        self.hubs.get(&self.me)
    }

    /// Whom this machine dials. Of two with an address, the later name dials the earlier.
    pub fn dials(&self) -> impl Iterator<Item = (&String, &Address)> {
        self.hubs.iter().filter(|(name, _)| self.listen().is_none() || **name < self.me)
    }

    /// Whether `machine` has an address.
    pub fn is_hub(&self, machine: &str) -> bool {
        self.hubs.contains_key(machine)
    }

    /// Whether `relay` may carry, and so vouch for, what `from` sends to `to`.
    pub fn may_relay(&self, from: &str, relay: &str, to: &str) -> bool {
        self.is_hub(relay) && !self.is_hub(from) && !self.is_hub(to) && from != to
    }

    /// Why this machine cannot listen at `address`.
    pub fn cannot_listen(&self, address: &Address, error: &io::Error) -> TransportError {
        let me = &self.me;
        let help = match error.kind() {
            io::ErrorKind::AddrInUse => format!(
                "stop the program that uses port {} (is `{me}` running already?), or change \
                 `address` under [machines.{me}]",
                address.port()
            ),
            io::ErrorKind::PermissionDenied => "choose a port above 1023".into(),
            _ => format!(
                "run `{me}` on the computer that has this address, or correct `address` under \
                 [machines.{me}]; behind a forwarded port, make it 0.0.0.0:{} on that computer only",
                address.port()
            ),
        };
        TransportError::new(format!("machine `{me}` cannot listen at {address}: {error}"), help)
    }
}

/// Why a machine with an address was not reached. `protocol` is "TCP" or "UDP".
pub(crate) fn unreachable(
    machine: &str,
    address: &Address,
    protocol: &str,
    why: impl std::fmt::Display,
) -> TransportError {
    TransportError::new(
        format!("cannot reach machine `{machine}` at {address}: {why}"),
        format!(
            "start it, and check its `address` and that {protocol} port {} is open; \
             Rhea keeps trying",
            address.port()
        ),
    )
}
