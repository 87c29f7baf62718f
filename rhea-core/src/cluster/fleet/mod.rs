//! The machine's side of a `gather` or a `broadcast`: one edge of the graph, and a link with each
//! member.
//!
//! Each of those links is an ordinary one with a pipe of its own, called a spoke. The hub moves
//! messages between the spokes and the one pipe of its fragment.

mod broadcast;
mod gather;
mod links;
mod membership;
mod times;

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;
use std::time::Duration;

pub(super) use membership::Membership;
use times::Times;

use crate::config::{Delivery, Limits};
use crate::executor::{Demand, End, Message, Pipe};
use crate::fleet::Junction;
use crate::graph::Node;
use crate::share::LinkEnd;
use crate::strategy::Job;
use crate::{Error, MachineName, Progress};

/// The most messages of one pipe in a turn, so that frames and other links are not kept waiting.
const ROUNDS: usize = 8;
/// The longest that a hub which has just started waits for members that it does not know yet.
const LONGEST_MUSTER: Duration = Duration::from_secs(10);

/// A member by its place among the peers. `None` is this machine itself.
type Member = Option<usize>;

pub(super) struct Hub {
    pub id: u32,
    pub skill: String,
    /// To or from the fragment.
    pub end: LinkEnd,
    node: Node,
    junction: Junction,
    spokes: BTreeMap<Member, Spoke>,
    /// Whether a template offers the skill, so that more members may always come.
    is_open: bool,
    /// Whether a member that failed can be started again.
    can_return: bool,
    /// Until then, members that ran before this machine started may still be on their way back.
    muster: Option<Duration>,
    /// What a new spoke's consumer wants.
    demand: Demand,
    /// The end that has passed.
    ended: Option<End>,
    sent: Progress,
    is_stalled: bool,
    /// The member whose turn it is.
    turn: Member,
    /// The members of a `gather` whose pipes may hold a message.
    ready: BTreeSet<Member>,
    /// Those whose part in `times` and `stalled` may be out of date.
    changed: BTreeSet<Member>,
    times: Times,
    stalled: BTreeSet<Member>,
}

struct Spoke {
    machine: MachineName,
    pipe: Pipe,
    presence: Presence,
    progress: Progress,
    is_stalled: bool,
    end: Option<End>,
    dropped: u64,
}

/// Whether a member is still waited for.
#[derive(Clone, Debug, PartialEq)]
enum Presence {
    Expected,
    /// It was stopped, or has been away for too long.
    Gone,
    Failed(Error),
}

impl Hub {
    /// The hub of the `gather` or `broadcast` `node`, whose edge ends here in `end`.
    pub fn new(
        now: Duration,
        (id, end): (u32, LinkEnd),
        skill: &str,
        node: &Node,
        job: &Job,
    ) -> Self {
        let is_open = job.config.templates.values().any(|template| template.offers(skill));
        let can_return = job.machine.is_some();
        let muster = now + job.config.links.down_after.min(LONGEST_MUSTER);
        Self {
            id,
            skill: skill.to_owned(),
            junction: *node.facet().expect("the graph lets only a junction meet a copy"),
            node: node.clone(),
            spokes: BTreeMap::new(),
            is_open,
            can_return,
            muster: (is_open && can_return).then_some(muster),
            demand: if end.open { Demand::Open } else { Demand::Dormant },
            end,
            ended: None,
            sent: Progress::START,
            is_stalled: false,
            turn: None,
            ready: BTreeSet::new(),
            changed: BTreeSet::new(),
            times: Times::default(),
            stalled: BTreeSet::new(),
        }
    }

    pub fn gathers(&self) -> bool {
        matches!(self.junction, Junction::Gather(_))
    }

    /// Whether the member `peer` is still waited for.
    pub fn expects(&self, peer: usize) -> bool {
        self.spokes.get(&Some(peer)).is_some_and(|spoke| spoke.presence == Presence::Expected)
    }

    /// The error that this machine's own copy ended in.
    pub fn own_failure(&self) -> Option<&Error> {
        match &self.spokes.get(&None)?.end {
            Some(End::Error(error)) => Some(error),
            _ => None,
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.muster
    }

    /// The items for or from `peer` that the hub has dropped.
    pub fn dropped(&self, peer: usize) -> u64 {
        self.spokes.get(&Some(peer)).map_or(0, |spoke| spoke.dropped)
    }

    /// Joins `pipe` to the hub, in place of any former one of `member`.
    fn add(&mut self, member: Member, machine: &str, pipe: Pipe) {
        let mut spoke = Spoke {
            machine: machine.into(),
            pipe,
            presence: Presence::Expected,
            progress: Progress::START,
            is_stalled: false,
            end: None,
            dropped: self.spokes.get(&member).map_or(0, |former| former.dropped),
        };
        let former = self.spokes.get(&member).filter(|_| self.gathers());
        while let Some(message) = former.and_then(|former| former.pipe.receive(Waker::noop())) {
            if matches!(message, Message::Items(_)) {
                spoke.send(message);
            }
        }
        if let Some(end) = self.ended.clone().filter(|_| !self.gathers()) {
            spoke.send(Message::End(end));
        }
        self.spokes.insert(member, spoke);
        self.look_at(member);
    }

    /// The end of a new link with `peer`.
    fn open(&mut self, peer: usize, machine: &str, limits: &Limits) -> LinkEnd {
        let pipe = Pipe::new(limits, self.demand, self.end.delivery == Delivery::Latest);
        self.add(Some(peer), machine, pipe.clone());
        LinkEnd { peer: machine.to_owned(), pipe, ..self.end.clone() }
    }

    /// The link with `peer` has had a turn.
    fn note(&mut self, peer: usize, presence: Presence) {
        if let Some(spoke) = self.spokes.get_mut(&Some(peer)) {
            spoke.presence = presence;
            self.look_at(Some(peer));
        }
    }

    fn look_at(&mut self, member: Member) {
        self.ready.insert(member);
        self.changed.insert(member);
    }

    fn advance(&mut self, now: Duration, is_stopping: bool, waker: &Waker) {
        self.muster.take_if(|until| *until <= now || is_stopping);
        match self.junction {
            _ if self.ended.is_some() => {}
            Junction::Gather(_) => self.gather(is_stopping, waker),
            Junction::Broadcast => self.broadcast(waker),
        }
    }
}

impl Spoke {
    fn send(&mut self, message: Message) {
        self.dropped += self.pipe.send(message) as u64;
    }
}
