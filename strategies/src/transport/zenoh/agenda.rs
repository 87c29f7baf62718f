//! What the keeper of a session is to do, and when.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::presence::Roster;

/// Zenoh works out its routes up to 100 ms after a link changes, and drops what is put before.
pub(super) const ROUTES_READY: Duration = Duration::from_millis(130);
/// When they are ready even on a computer that is very busy.
const ROUTES_SURELY_READY: Duration = Duration::from_secs(2);
/// How often a machine that stays away is probed again.
const PROBE_EVERY: Duration = Duration::from_secs(15);
/// The longest wait between announcements for a machine that is there and does not answer.
const REMIND_EVERY: Duration = Duration::from_secs(60);
/// How many new sessions one absence is worth. Each interrupts this machine's other links.
const FRESH_STARTS: u32 = 3;

pub(super) enum Step {
    Announce,
    TellConnected,
    Probe(String),
    /// Close the session and open another.
    StartAfresh,
    Wait(Option<Instant>),
}

#[derive(Default)]
pub(super) struct Agenda {
    pub roster: Roster,
    /// Machines that came since the last announcement, and may have missed those before.
    strangers: HashSet<String>,
    /// By present machine, if it has been sent something since it last sent anything.
    silences: HashMap<String, Option<Silence>>,
    patience: Duration,
    announce_soon: Option<Instant>,
    announce_again: Option<Instant>,
    tell_connected: Option<Instant>,
    start_afresh: bool,
    dialled: BTreeMap<String, Absence>,
}

struct Silence {
    since: Instant,
    last_call: Instant,
    remind_at: Instant,
}

#[derive(Default)]
struct Absence {
    /// `None` while the machine is present.
    probe: Option<Instant>,
    fresh_starts: u32,
}

impl Agenda {
    /// For a new session, which dials these machines.
    pub fn start<'a>(&mut self, dials: impl Iterator<Item = &'a String>, patience: Duration) {
        *self = Self { dialled: std::mem::take(&mut self.dialled), patience, ..Self::default() };
        for machine in dials {
            let probe = &mut self.dialled.entry(machine.clone()).or_default().probe;
            probe.get_or_insert(Instant::now() + patience);
        }
    }

    /// Notes a token of `machine`, and returns whether that machine came or went.
    pub fn sees(&mut self, machine: &str, token: &str, held: bool) -> bool {
        let has_changed = self.roster.update(machine, token, held);
        match (has_changed, held) {
            (true, true) => _ = self.silences.insert(machine.to_owned(), None),
            (true, false) => _ = self.silences.remove(machine),
            (false, _) => {}
        }
        has_changed
    }

    pub fn came_or_went(&mut self, machine: &str) {
        let (now, present, patience) = (Instant::now(), self.roster.has(machine), self.patience);
        self.announce(now);
        if present {
            self.tell_connected.get_or_insert(now + ROUTES_READY);
        }
        if let Some(absence) = self.dialled.get_mut(machine) {
            *absence = Absence { probe: (!present).then_some(now + patience), fresh_starts: 0 };
        }
    }

    /// The same for a machine that does not matter here until something is sent to it.
    pub fn stranger_came_or_went(&mut self, machine: &str) {
        match self.roster.has(machine) {
            true => self.strangers.insert(machine.to_owned()),
            false => self.strangers.remove(machine),
        };
    }

    /// Notes a frame for `machine`, and returns whether that has changed the agenda.
    pub fn calls(&mut self, machine: &str, now: Instant) -> bool {
        let may_not_know = self.is_overdue(machine, now) || self.strangers.contains(machine);
        if may_not_know {
            self.announce(now);
        }
        may_not_know
    }

    /// Notes a frame from `machine`.
    pub fn hears(&mut self, machine: &str) {
        if let Some(silence) = self.silences.get_mut(machine) {
            *silence = None;
        }
    }

    /// A machine that was frozen can be forgotten by others and yet see none of them go. Its only
    /// sign of that is their silence.
    fn is_overdue(&mut self, machine: &str, now: Instant) -> bool {
        let Some(silence) = self.silences.get_mut(machine) else { return false };
        // A frame now and then, such as an answer, may need none in return.
        silence.take_if(|silence| now - silence.last_call >= self.patience);
        let begun = Silence { since: now, last_call: now, remind_at: now + self.patience };
        let silence = silence.get_or_insert(begun);
        silence.last_call = now;
        let is_overdue = silence.remind_at <= now;
        if is_overdue {
            silence.remind_at = now + (now - silence.since).min(REMIND_EVERY);
        }
        is_overdue
    }

    fn announce(&mut self, now: Instant) {
        self.strangers.clear();
        self.announce_soon.get_or_insert(now + ROUTES_READY);
        self.announce_again = Some(now + ROUTES_SURELY_READY);
    }

    /// When Zenoh 1.10 times out in the middle of opening a link, it keeps that link alive but
    /// never reads it, and the peer refuses a second. Only a new session gets past that.
    pub fn answers_but_is_absent(&mut self, machine: &str) {
        if let Some(absence) = self.dialled.get_mut(machine)
            && absence.fresh_starts < FRESH_STARTS
        {
            absence.fresh_starts += 1;
            self.start_afresh = true;
        }
    }

    pub fn next(&mut self) -> Step {
        let now = Instant::now();
        let take_due = |time: &mut Option<Instant>| time.take_if(|time| *time <= now).is_some();
        if self.start_afresh {
            return Step::StartAfresh;
        }
        if take_due(&mut self.announce_soon) | take_due(&mut self.announce_again) {
            return Step::Announce;
        }
        if take_due(&mut self.tell_connected) {
            return Step::TellConnected;
        }
        for (machine, absence) in &mut self.dialled {
            if take_due(&mut absence.probe) {
                absence.probe = Some(now + PROBE_EVERY);
                return Step::Probe(machine.clone());
            }
        }
        let probes = self.dialled.values().map(|absence| absence.probe);
        let fixed = [self.announce_soon, self.announce_again, self.tell_connected];
        Step::Wait(probes.chain(fixed).flatten().min())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_cost_one_announcement_and_only_when_one_is_called() {
        let (mut agenda, now) =
            (Agenda { patience: PROBE_EVERY, ..Agenda::default() }, Instant::now());
        for machine in ["a", "b"] {
            agenda.sees(machine, "0", true);
            agenda.stranger_came_or_went(machine);
        }
        assert!(!agenda.calls("hub", now) && matches!(agenda.next(), Step::Wait(None)));
        assert_eq!(["a", "b"].map(|machine| agenda.calls(machine, now)), [true, false]);
        assert!(agenda.announce_soon.is_some());
    }

    #[test]
    fn a_present_machine_that_does_not_answer_is_reminded_ever_less_often() {
        let (mut agenda, start) = (Agenda::default(), Instant::now());
        agenda.start([].into_iter(), Duration::from_secs(3));
        agenda.sees("hub", "0", true);
        let reminders = |agenda: &mut Agenda, machine, seconds: std::ops::Range<u64>| {
            let calls = |second: &u64| agenda.calls(machine, start + Duration::from_secs(*second));
            Vec::from_iter(seconds.filter(calls))
        };
        assert_eq!(reminders(&mut agenda, "hub", 0..200), [3, 6, 12, 24, 48, 96, 156]);
        agenda.hears("hub");
        assert_eq!(reminders(&mut agenda, "hub", 215..220), [218]);
        assert!(reminders(&mut agenda, "hub", 300..302).is_empty());
        agenda.sees("hub", "0", false);
        assert!(reminders(&mut agenda, "hub", 302..400).is_empty());
    }

    #[test]
    fn one_absence_is_worth_only_a_few_new_sessions() {
        let (mut agenda, hub, patience) = (Agenda::default(), "hub".to_owned(), PROBE_EVERY);
        let starts_afresh = |agenda: &mut Agenda| {
            agenda.start([&hub].into_iter(), patience);
            agenda.answers_but_is_absent(&hub);
            matches!(agenda.next(), Step::StartAfresh)
        };
        assert_eq!([(); 4].map(|()| starts_afresh(&mut agenda)), [true, true, true, false]);
        agenda.came_or_went(&hub);
        assert!(starts_afresh(&mut agenda));
    }
}
