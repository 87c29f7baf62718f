//! Which machines are there, and making sure that they know this one is.
//!
//! Zenoh 1.10 numbers routers by a reused index, and works out what to tell whom at most every
//! 100 ms. When one link ends and another begins within that time, it takes the new router for the
//! old and never sends it the standing declarations, so frames go one way only, for good. A
//! machine therefore declares itself anew when one that may call it comes or goes, when it first
//! sends to any other that has, and when one that is there does not answer. If all did so for all,
//! the cost would grow with the square of a fleet.

use std::collections::{HashMap, HashSet};

use rhea_core::strategy::Identity;
use zenoh::liveliness::LivelinessToken;
use zenoh::pubsub::Subscriber;
use zenoh::{Session, Wait};

use super::Keys;
use crate::transport::topology::Topology;

/// Up to this many listed machines, each may probe any other.
const FEW_MACHINES: usize = 32;

/// The machines that may have to reach this one before it has sent them anything.
pub(super) enum Callers {
    Only(HashSet<String>),
    AllBut(HashSet<String>),
}

impl Callers {
    pub fn new(Identity { machine, config, .. }: Identity<'_>, topology: &Topology) -> Self {
        let has_joined = config.machines.get(machine).is_some_and(|own| own.like.is_some());
        let (hubs, others) = config.machines.keys().cloned().partition(|it| topology.is_hub(it));
        if has_joined {
            Self::Only(hubs)
        } else if topology.is_hub(machine) || config.machines.len() <= FEW_MACHINES {
            Self::AllBut(HashSet::new())
        } else {
            Self::AllBut(others)
        }
    }

    pub fn contains(&self, machine: &str) -> bool {
        match self {
            Self::Only(these) => these.contains(machine),
            Self::AllBut(these) => !these.contains(machine),
        }
    }
}

/// This machine's declarations that can be made again with no gap in what it receives.
#[derive(Default)]
pub(super) struct Announcement {
    subscriber: Option<Subscriber<()>>,
    token: Option<LivelinessToken>,
    /// Which of two keys the token has. A link remembers every key that was ever declared over it.
    is_second: bool,
}

impl Announcement {
    pub fn renew(&mut self, session: &Session, keys: &Keys) -> zenoh::Result<()> {
        // It only attracts frames. Its key differs from the real subscriber's, or Zenoh would
        // treat it as declared already.
        self.subscriber = None;
        let subscriber = session.declare_subscriber(keys.frames(&keys.me, "**"));
        self.subscriber = Some(subscriber.callback(drop).wait()?);
        // The new token comes before the old one goes, so the others see no change to answer.
        let key = keys.presence(&keys.me, if self.is_second { "0" } else { "1" });
        self.token = Some(session.liveliness().declare_token(key).wait()?);
        self.is_second = !self.is_second;
        Ok(())
    }
}

/// The tokens that each present machine holds.
#[derive(Default)]
pub(super) struct Roster(HashMap<String, HashSet<String>>);

impl Roster {
    pub fn has(&self, machine: &str) -> bool {
        self.0.contains_key(machine)
    }

    /// Notes a token that came or went, and returns whether its machine did.
    pub fn update(&mut self, machine: &str, token: &str, held: bool) -> bool {
        let was_present = self.has(machine);
        let tokens = self.0.entry(machine.into()).or_default();
        if held {
            tokens.insert(token.into());
        } else {
            tokens.remove(token);
        }
        if tokens.is_empty() {
            self.0.remove(machine);
        }
        was_present != self.has(machine)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewed_token_is_no_change() {
        let mut roster = Roster::default();
        let tokens = [("0", false), ("1", true), ("2", true), ("1", false), ("2", false)];
        let changes = tokens.map(|(token, held)| roster.update("a", token, held));
        assert_eq!(changes, [false, true, false, false, true]);
    }
}
