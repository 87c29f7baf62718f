//! Some durable nodes of one machine, which are committed together.
//!
//! One commit is under way at a time, and the nodes run on meanwhile: what they do until it is done
//! is the next. A unit that needs nothing more still answers letters, until it is dismissed.

mod assembly;
mod ending;
mod letters;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub(crate) use assembly::Site;

use super::channel::Count;
use super::held::Held;
use super::intake::{Intake, Spout};
use super::journal::Journal;
use super::keeping::{Answer, Keeping};
use super::letter::{Letter, Post};
use super::mailbox::{Halting, Mailbox, News, Presence, Standing};
use super::outflow::{Gate, Origin, Outflow};
use crate::executor::{Executor, Ledger, Step};
use crate::graph::Edge;
use crate::state::CommitTasks;
use crate::{Clock, Error, Moment, Result};

/// The least time between two commits that nothing waits for, while the nodes are idle, and while
/// they are busy. State that changes all the time is written this often and no more.
const IDLE_GAP: Duration = Duration::from_millis(10);
const BUSY_GAP: Duration = Duration::from_millis(50);

pub(crate) struct Unit {
    here: String,
    clock: Arc<dyn Clock>,
    mailbox: Arc<Mailbox>,
    keeping: Keeping,
    ledger: Ledger,
    stage: Stage,
    intakes: Vec<Intake>,
    spouts: Vec<Spout>,
    outflows: Vec<Outflow>,
    gates: Vec<Gate>,
    /// The edges behind which an error may be handled.
    caught: BTreeSet<Edge>,
    give_up_after: Option<Duration>,
    presence: BTreeMap<String, Presence>,
    /// The letters that came while it was loading.
    early: Held,
    /// Those that put its lease in doubt: before the commit that is under way, and since it began.
    proving: Held,
    doubted: Held,
    halting: Option<Halting>,
    /// Whether the nodes have done anything since the last checkpoint.
    is_dirty: bool,
    is_committing: bool,
    last_commit: Option<Moment>,
    /// Whether every node has ended.
    is_done: bool,
    is_resumed: bool,
    was_finished: bool,
    /// Once there is one, nothing more is committed.
    error: Option<Error>,
    post: Post,
    waker: Waker,
    /// The first moment at which this turn wants another.
    deadline: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unstarted,
    /// It waits for the commits ahead of it, or for its state from the coordinator.
    Loading,
    Running,
    /// Its nodes are gone but for sinks that close. It still sends its backlog.
    Closed,
    /// The same, with something left that was not committed and now never is.
    Abandoned,
}

impl Unit {
    /// The error that ends the flow. The next run resumes from the commit before it.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// Gives the nodes of `executor` one turn, and commits if that is due.
    pub fn run(&mut self, executor: &mut Executor, waker: &Waker) -> Step {
        self.deadline = None;
        self.waker.clone_from(waker);
        let moved = self.turn(executor, waker).unwrap_or_else(|error| {
            self.fail(error, executor);
            true
        });
        if moved { Step::Again } else { Step::Wait(self.deadline) }
    }

    /// Gives the machine the letters of the last turn, and the unit's standing.
    pub fn publish(&mut self, waker: &Waker) {
        let read = self.intakes.iter().map(|intake| {
            let is_closed = intake.feeds().all(|feed| feed.has_ended());
            (intake.name().to_owned(), Count { is_closed, ..Count::default() })
        });
        let counts = read.chain(self.journals().map(|it| (it.channel.name.clone(), it.count())));
        let standing = Standing {
            counts: counts.collect(),
            is_finished: self.is_finished(),
            was_finished: self.was_finished,
            wants_stop: self.wants_stop(waker),
        };
        self.mailbox.publish(&mut self.post, standing);
    }

    fn turn(&mut self, executor: &mut Executor, waker: &Waker) -> Result<bool> {
        let now = self.clock.now();
        if self.stage == Stage::Unstarted {
            self.stage = Stage::Loading;
            self.keeping.open(&self.mailbox, &mut self.post);
        }
        for news in self.mailbox.take_news(waker) {
            if let Err(error) = self.handle(now, news, executor) {
                self.fail(error, executor);
            }
        }
        let moved = match self.stage {
            Stage::Unstarted | Stage::Loading => false,
            Stage::Running => self.work(now, executor, waker)?,
            Stage::Closed | Stage::Abandoned => {
                let moved = self.run_nodes(executor, waker);
                self.error = self.error.take().or_else(|| executor.error().cloned());
                moved
            }
        };
        if self.is_ready() {
            for outflow in &mut self.outflows {
                outflow.journal.advance(self.keeping.store(), &mut self.post)?;
            }
        }
        let has_committed = self.commit_if_due(now, moved, executor)?;
        let feeds = self.intakes.iter_mut().flat_map(Intake::feeds_mut);
        feeds.for_each(|feed| feed.advance(&mut self.post));
        Ok(self.wind_down(now, moved, executor) || moved || has_committed)
    }

    fn resume(&mut self, now: Moment, executor: &mut Executor) -> Result<()> {
        let store = self.keeping.store();
        self.ledger.resume(executor, store)?;
        self.intakes.iter_mut().try_for_each(|intake| intake.resume(executor, store, now))?;
        self.outflows.iter_mut().try_for_each(|outflow| outflow.journal.resume(store))?;
        self.gates.iter().for_each(|gate| gate.resume(executor));
        self.keeping.handle_resumed();
        (self.stage, self.is_resumed) = (Stage::Running, true);
        self.was_finished = executor.has_ended() && self.journals().all(Journal::is_closed);
        self.announce(|_| true);
        self.early.take().try_for_each(|(from, letter)| self.handle_letter(from, letter))
    }

    /// Begins again on the channels with the machines that `is_new`.
    fn announce(&mut self, is_new: impl Fn(&str) -> bool) {
        if !self.is_ready() {
            return;
        }
        let journals = self.outflows.iter_mut().map(|outflow| &mut outflow.journal);
        journals.filter(|it| is_new(&it.channel.peer)).for_each(|it| it.announce(&mut self.post));
        let feeds = self.intakes.iter_mut().flat_map(Intake::feeds_mut);
        feeds.filter(|it| is_new(&it.channel.peer)).for_each(|it| it.announce(&mut self.post));
    }

    fn handle(&mut self, now: Moment, news: News, executor: &mut Executor) -> Result<()> {
        let is_ready = self.is_ready();
        match news {
            News::Letter(_, Letter::FromVault(lease, letter)) => {
                match self.keeping.handle(&lease, letter) {
                    Answer::Loaded if self.stage == Stage::Loading => self.resume(now, executor)?,
                    Answer::Stored => {
                        self.handle_stored(executor);
                        self.handle_lease_proven()?;
                    }
                    Answer::Loaded | Answer::Nothing => {}
                }
            }
            News::Letter(from, letter) => self.handle_letter(from, letter)?,
            News::Met(machine) => {
                self.early.forget(&machine);
                if self.keeping.coordinator() == Some(&machine) {
                    self.keeping.announce(&mut self.post);
                }
                self.announce(|peer| peer == machine);
            }
            News::Presence(machine, presence) => drop(self.presence.insert(machine, presence)),
            News::Owners(owners) => {
                for Outflow { journal, .. } in &mut self.outflows {
                    if journal.channel.follow(&owners) && is_ready {
                        journal.announce(&mut self.post);
                    }
                }
                for feed in self.intakes.iter_mut().flat_map(Intake::feeds_mut) {
                    if feed.channel.follow(&owners) && is_ready {
                        feed.announce(&mut self.post);
                    }
                }
            }
            News::Stop(halting) => self.halting = Some(halting),
            News::Stored(Ok(())) if self.stage == Stage::Loading => self.resume(now, executor)?,
            News::Stored(Ok(())) => self.handle_stored(executor),
            News::Stored(Err(error)) => {
                self.is_committing = false;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Lets in what has come, runs the nodes, and collects what they emit.
    fn work(&mut self, now: Moment, executor: &mut Executor, waker: &Waker) -> Result<bool> {
        let mut moved = self.admit(now, executor, waker)?;
        self.outflows.iter().for_each(|outflow| outflow.meter(executor));
        for at in 0..self.gates.len() {
            let deadline = self.gates[at].meter(now, self.halting.is_some(), executor, waker);
            self.wake_at(deadline);
        }
        moved |= self.run_nodes(executor, waker);
        if let Some(error) = executor.fatal_error(|edge| self.caught.contains(&edge)) {
            return Err(error);
        }
        for outflow in &mut self.outflows {
            moved |= outflow.gather(executor, waker)?;
        }
        self.gates.iter_mut().for_each(|gate| moved |= gate.gather(executor));
        self.is_dirty |= moved || executor.wants_commit();
        Ok(moved)
    }

    fn admit(&mut self, now: Moment, executor: &mut Executor, waker: &Waker) -> Result<bool> {
        let mut intakes = std::mem::take(&mut self.intakes);
        let admitted = intakes.iter_mut().try_fold(false, |moved, intake| {
            if let Some(patience) = self.give_up_after {
                let is_away = |machine: &str| self.presence_of(machine) == Presence::Away;
                let deadline = intake.follow_senders(now, patience, is_away);
                self.wake_at(deadline);
            }
            Ok(intake.admit(executor, |feed| self.listens_to(now, feed))? || moved)
        });
        self.intakes = intakes;
        let spouts = self.spouts.iter_mut();
        admitted.map(|moved| spouts.fold(moved, |moved, it| it.admit(executor, waker) || moved))
    }

    fn run_nodes(&mut self, executor: &mut Executor, waker: &Waker) -> bool {
        match executor.run(waker) {
            Step::Again => true,
            Step::Done => !std::mem::replace(&mut self.is_done, true),
            Step::Wait(deadline) => {
                self.wake_at(deadline);
                false
            }
        }
    }

    fn has_changes(&self) -> bool {
        let has_read = || self.intakes.iter().flat_map(Intake::feeds).any(|it| it.has_changed());
        let has_run = self.stage == Stage::Running
            && (self.is_dirty || has_read() || !self.doubted.is_empty());
        let may_commit = matches!(self.stage, Stage::Running | Stage::Closed);
        has_run || (may_commit && self.journals().any(Journal::has_changed))
    }

    /// Returns whether it began a commit, which leaves room for more to be emitted.
    fn commit_if_due(
        &mut self,
        now: Moment,
        is_busy: bool,
        executor: &mut Executor,
    ) -> Result<bool> {
        if self.is_committing || !self.has_changes() {
            return Ok(false);
        }
        let is_awaited = executor.wants_commit()
            || self.journals().any(Journal::wants_commit)
            || self.gates.iter().any(Gate::wants_commit);
        let gap = if is_busy { BUSY_GAP } else { IDLE_GAP };
        if let Some(due) =
            self.last_commit.map(|last| last + gap).filter(|due| *due > now && !is_awaited)
        {
            self.wake_at(Some(due));
            return Ok(false);
        }

        let (mut writes, mut tasks) = (Vec::new(), CommitTasks::default());
        if self.stage == Stage::Running {
            self.ledger.checkpoint(executor, &mut writes, &mut tasks)?;
            self.intakes.iter_mut().for_each(|intake| intake.checkpoint(&mut writes));
            self.gates.iter_mut().for_each(Gate::checkpoint);
        }
        self.outflows.iter_mut().for_each(|outflow| outflow.journal.checkpoint(&mut writes));
        (self.is_dirty, self.is_committing) = (false, true);
        // The gap follows the work of saving, so that a large state cannot crowd out the items.
        self.last_commit = Some(self.clock.now());
        self.proving = std::mem::take(&mut self.doubted);
        if writes.is_empty() && tasks.is_empty() && self.proving.is_empty() {
            self.handle_stored(executor);
        } else {
            let traffic = self.take_traffic();
            self.keeping.commit((writes, tasks), traffic, &self.mailbox, &mut self.post)?;
        }
        Ok(true)
    }

    fn handle_stored(&mut self, executor: &Executor) {
        self.is_committing = false;
        self.outflows.iter_mut().for_each(|outflow| outflow.journal.handle_stored(&mut self.post));
        self.intakes.iter_mut().flat_map(Intake::feeds_mut).for_each(|feed| feed.handle_stored());
        self.gates.iter_mut().for_each(|gate| gate.handle_stored(executor));
    }

    fn take_traffic(&mut self) -> Vec<(String, u64)> {
        let sent = self.outflows.iter_mut().map(|outflow| &mut outflow.journal.channel);
        let read = self.intakes.iter_mut().flat_map(Intake::feeds_mut).map(|it| &mut it.channel);
        let used = sent.chain(read).filter(|channel| channel.epoch > 0 && channel.traffic > 0);
        used.map(|channel| (channel.name.clone(), std::mem::take(&mut channel.traffic))).collect()
    }

    /// Whether its channels can take part.
    fn is_ready(&self) -> bool {
        self.is_resumed && self.error.is_none()
    }

    fn wants_stop(&self, waker: &Waker) -> bool {
        self.spouts.iter().any(|spout| spout.has_stopped)
            || self.gates.iter().any(|gate| gate.has_stopped(waker))
            || self.outflows.iter().any(|it| matches!(it.origin, Origin::Pipe(_, true)))
    }

    fn journals(&self) -> impl Iterator<Item = &Journal> {
        self.outflows.iter().map(|outflow| &outflow.journal)
    }

    fn presence_of(&self, machine: &str) -> Presence {
        match self.halting {
            None if machine == self.here => Presence::Here,
            Some(_) if machine == self.here => Presence::Stopping,
            _ => self.presence.get(machine).copied().unwrap_or_default(),
        }
    }

    fn wake_at(&mut self, moment: Option<Moment>) {
        self.deadline = self.deadline.into_iter().chain(moment).min();
    }
}
