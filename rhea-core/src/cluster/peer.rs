//! What one machine knows of another.

use std::collections::BTreeMap;
use std::time::Duration;

use super::notice::Report;
use super::session::Session;
use crate::Error;
use crate::config::{self, Links};
use crate::link::earliest;

/// Past the first few, refused frames are logged this seldom.
const REFUSAL_LOG_GAP: Duration = Duration::from_secs(10);
const FIRST_REFUSALS: u64 = 5;

#[derive(Debug)]
pub(super) struct Peer {
    pub name: String,
    pub session: Session,
    /// Its table in rhea.toml, or the one that it joined as. `None` until it is let in.
    pub settings: Option<config::Machine>,
    pub is_listed: bool,
    /// Whether it runs copies and nothing else, by a plan of its own.
    pub only_copies: bool,
    /// When this machine first knew of it.
    pub known_since: Duration,
    /// What its present run has said.
    pub said: Said,
    /// Its last counters, which outlive its run.
    pub report: Report,
    /// Whether it has work whose end this machine waits for.
    pub has_nodes: bool,
    /// Whether any run of it has said hello with our program.
    pub ever_greeted: bool,
    /// When to log that it has not appeared.
    pub announce_wait: Option<Duration>,
    /// Whether the log's last word on it is that it is away.
    pub logged_away: bool,
    pub refusals: Refusals,
    /// Which of the links to it sends next, so that they share the path fairly.
    pub next_link: usize,
}

#[derive(Debug, Default)]
pub(super) struct Said {
    pub standing: Standing,
    pub version: String,
    pub rtts: BTreeMap<String, Duration>,
    /// Whether another process was seen to use its name.
    pub has_twin: bool,
    pub stopping: bool,
    /// Why it has failed, if that is no reason for the others to stop.
    pub failure: Option<Error>,
    /// Whether it has finished, and if so whether by a stop.
    pub finished: Option<bool>,
    /// The age of our plan as we told it.
    pub told_age: Duration,
    pub told_crowd: usize,
    /// Whether it has our present report and round-trip times.
    pub has_report: bool,
    pub has_rtts: bool,
}

/// How far a peer takes part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Standing {
    /// It has not said hello.
    #[default]
    Unknown,
    /// It runs another program or another plan.
    Foreign,
    /// It runs our program, and has no plan yet.
    Greeted,
    /// It runs our plan.
    Running,
}

impl Peer {
    pub fn new(
        now: Duration,
        name: String,
        settings: Option<config::Machine>,
        session: Session,
    ) -> Self {
        Self {
            name,
            session,
            settings,
            is_listed: true,
            only_copies: false,
            known_since: now,
            said: Said::default(),
            report: Report::default(),
            has_nodes: false,
            ever_greeted: false,
            announce_wait: None,
            logged_away: false,
            refusals: Refusals::default(),
            next_link: 0,
        }
    }

    pub fn is_member(&self) -> bool {
        matches!(self.said.standing, Standing::Greeted | Standing::Running)
    }

    pub fn offers(&self, skill: &str) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.offers(skill))
    }

    pub fn has_joined(&self) -> bool {
        !self.is_listed && self.settings.is_some()
    }

    /// For how long it has not been heard.
    pub fn silence(&self, now: Duration) -> Duration {
        now.saturating_sub(self.session.heard().unwrap_or(self.known_since))
    }

    /// Whether it has been down for `give_up_after`.
    pub fn is_given_up(&self, now: Duration, links: &Links) -> bool {
        let patience = links.give_up_after.map(|wait| wait.saturating_add(links.down_after));
        patience.is_some_and(|patience| self.silence(now) >= patience)
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        earliest(self.session.poll_timeout(), self.announce_wait)
    }

    /// Whether the frames of links can pass.
    pub fn is_linked(&self) -> bool {
        self.said.standing == Standing::Running && self.session.is_up()
    }

    /// Whether a status lists it. A caller that was turned away is listed while it is there.
    pub fn is_shown(&self) -> bool {
        self.settings.is_some() || self.said.standing == Standing::Foreign && self.session.is_up()
    }

    /// The word for it in a status.
    pub fn state(&self) -> &'static str {
        match (self.said.standing, self.said.finished) {
            (Standing::Foreign, _) => "mismatched",
            _ if self.said.failure.is_some() => "failed",
            (_, Some(true)) => "stopped",
            (_, Some(false)) => "up",
            _ if self.session.is_up() => "up",
            _ => "down",
        }
    }
}

/// Counts refused frames, and logs them without flooding the log.
#[derive(Debug, Default)]
pub(super) struct Refusals {
    count: u64,
    logged: Duration,
}

impl Refusals {
    pub fn note(&mut self, now: Duration, from: &str, cause: &dyn std::fmt::Display) {
        self.count += 1;
        if self.count <= FIRST_REFUSALS || now >= self.logged + REFUSAL_LOG_GAP {
            self.logged = now;
            let from: String = from.escape_debug().take(64).collect();
            tracing::warn!("refused a frame from `{from}` ({} so far): {cause}", self.count);
        }
    }
}
