//! Who may join a flow, and the places that joiners take among the peers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::super::control::{Control, Event};
use super::super::notice::Notice;
use super::super::peer::{Peer, Standing};
use super::super::rota::Turns;
use super::super::session::Session;
use crate::Error;
use crate::config::{self, Config, Links};
use crate::fleet::{Roles, check_name};
use crate::strategy::Capacity;

/// Places beyond the cap, in which a caller can be heard and told why it is refused.
const ANTEROOM: usize = 64;

#[derive(Debug)]
pub(in super::super) struct Membership {
    pub roles: Roles,
    /// This machine's own table.
    pub settings: config::Machine,
    /// Whether this machine runs copies and nothing else.
    pub only_copies: bool,
    /// Whether a template offers a fleet's skill.
    pub is_open: bool,
    /// The tables that a machine may join as.
    patterns: BTreeMap<String, config::Machine>,
    max_machines: usize,
    links: Links,
    capacity: Capacity,
    /// That of the newest session with a joiner.
    incarnation: u64,
    /// The peers that were linked at their last turn.
    linked: BTreeSet<usize>,
}

impl Membership {
    pub fn new(
        roles: Roles,
        (name, incarnation): (&str, u64),
        config: &Config,
        capacity: Capacity,
    ) -> Self {
        let only_copies = roles.only_copies.contains(name);
        let tables = config.machines.iter().chain(&config.templates);
        let patterns = tables.filter(|(_, table)| !only_copies && roles.is_member(table));
        Self {
            settings: config.machines.get(name).cloned().unwrap_or_default(),
            only_copies,
            is_open: config.templates.values().any(|template| roles.is_member(template)),
            patterns: patterns.map(|(name, table)| (name.clone(), table.clone())).collect(),
            roles,
            max_machines: config.limits.max_machines,
            links: config.links.clone(),
            capacity,
            incarnation,
            linked: BTreeSet::new(),
        }
    }

    /// A session with a new incarnation, so that a machine which was forgotten starts afresh.
    fn caller(&mut self, now: Duration, name: String) -> Peer {
        self.incarnation = self.incarnation.wrapping_add(2) | 1;
        let session = Session::new(self.incarnation, self.links.down_after, self.capacity);
        Peer { is_listed: false, only_copies: true, ..Peer::new(now, name, None, session) }
    }
}

impl Control {
    /// Finds a place for a machine that the file does not list, until its hello says what it is.
    pub(in super::super) fn receive_caller(
        &mut self,
        now: Duration,
        name: &str,
    ) -> Result<usize, &'static str> {
        let membership = &mut self.membership;
        if membership.patterns.is_empty() || name == self.name {
            return Err("rhea.toml lists no such other machine");
        }
        if check_name(name).is_err() {
            return Err("that cannot be a machine's name");
        }
        let is_vacant = |peer: &Peer| {
            peer.settings.is_none() && peer.silence(now) >= membership.links.down_after
        };
        let vacant = self.peers.iter().position(is_vacant);
        let taken = self.peers.iter().filter(|peer| !peer.is_listed).count();
        if vacant.is_none() && taken >= membership.max_machines.saturating_add(ANTEROOM) {
            return Err("too many machines are joining at once");
        }
        let caller = membership.caller(now, name.to_owned());
        let at = vacant.unwrap_or(self.peers.len());
        match self.peers.get_mut(at) {
            Some(place) => _ = self.places.remove(&std::mem::replace(place, caller).name),
            None => self.peers.push(caller),
        }
        self.places.insert(name.to_owned(), at);
        Ok(at)
    }

    /// Lets the caller `at` take part like the table `like`, or tells it why not.
    pub(in super::super) fn admit(
        &mut self,
        now: Duration,
        at: usize,
        like: Option<String>,
    ) -> bool {
        let joined_as = self.peers[at].settings.as_ref().map(|settings| &settings.like);
        if joined_as == Some(&like) {
            return true;
        }
        if self.peers[at].settings.take().is_some() {
            self.events.push_back(Event::Forgotten(at));
        }
        let outcome = self.table_for(now, at, like);
        let peer = &mut self.peers[at];
        peer.has_nodes = outcome.is_ok();
        match outcome {
            Ok(settings) => {
                let like = settings.like.as_deref().unwrap_or_default();
                tracing::info!("machine `{}` has joined, like `{like}`", peer.name);
                peer.settings = Some(settings);
                self.events.push_back(Event::Joined(at));
            }
            Err(error) => {
                tracing::warn!("{error}");
                peer.said.standing = Standing::Foreign;
                peer.session.tell(now, &Notice::Refused(error));
            }
        }
        peer.has_nodes
    }

    fn table_for(
        &mut self,
        now: Duration,
        at: usize,
        like: Option<String>,
    ) -> crate::Result<config::Machine> {
        let refusal = format!("machine `{}` cannot join `{}`", self.peers[at].name, self.name);
        let Membership { patterns, max_machines, .. } = &self.membership;
        let Some(table) = like.as_ref().and_then(|like| patterns.get(like)).cloned() else {
            let table = like.as_deref().unwrap_or(&self.peers[at].name).escape_debug();
            return Err(Error::new(format!("{refusal}, whose rhea.toml has no member `{table}`"))
                .help("give every machine the same rhea.toml"));
        };
        let (cap, joined) = (*max_machines, self.peers.iter().filter(|peer| peer.has_joined()));
        if joined.count() >= cap && !self.forget_one(now) {
            let what = format!("{refusal}: the number of machines that have joined");
            return Err(Error::new(format!("{what} reached the cap of {cap}"))
                .help("raise `max_machines` under [limits] in rhea.toml, or stop another"));
        }
        Ok(config::Machine { like, address: None, ..table })
    }

    /// Frees the place of the joiner that left longest ago, if any has left.
    fn forget_one(&mut self, now: Duration) -> bool {
        let links = &self.membership.links;
        let has_left = |peer: &Peer| peer.session.has_exited() || peer.is_given_up(now, links);
        let left = self.peers.iter().enumerate().filter(|(_, it)| it.has_joined() && has_left(it));
        let Some((at, peer)) = left.max_by_key(|(_, peer)| peer.silence(now)) else { return false };
        tracing::info!("machine `{}` has left, and its place goes to another", peer.name);
        self.rtts.remove(&peer.name);
        self.peers[at] = self.membership.caller(now, peer.name.clone());
        self.events.push_back(Event::Forgotten(at));
        true
    }

    /// Tells each member roughly how many share the way here, since it cannot know the others.
    pub(in super::super) fn tell_crowd(&mut self, now: Duration, turns: &Turns) {
        if self.membership.patterns.is_empty() {
            return;
        }
        let linked = &mut self.membership.linked;
        let former = linked.len().next_power_of_two();
        for at in turns.peers() {
            _ = if self.peers[at].is_linked() { linked.insert(at) } else { linked.remove(&at) };
        }
        let crowd = linked.len().next_power_of_two();
        if crowd != former {
            turns.wake_all();
        }
        for at in turns.peers() {
            let peer = &mut self.peers[at];
            let listens = peer.only_copies && peer.is_linked() && peer.session.is_drained();
            if listens && peer.said.told_crowd != crowd {
                peer.said.told_crowd = crowd;
                peer.session.tell(now, &Notice::Crowd(crowd));
            }
        }
    }
}
