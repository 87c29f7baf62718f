//! The plan on disk. State lies where the plan put its nodes, so a machine that has one keeps it.

use std::sync::{Arc, Mutex};
use std::task::Waker;

use serde::{Deserialize, Serialize};

use super::grounds;
use crate::Result;
use crate::cluster::outline::Outline;
use crate::config::Config;
use crate::durable::fit::reconcile;
use crate::durable::keys::Kind;
use crate::durable::manifest::Manifest;
use crate::durable::{Commit, Head, Store};
use crate::fleet::{Roles, skill_at};
use crate::plan::Plan;
use crate::strategy::Job;
use crate::sync::lock;

pub(in super::super) struct SavedPlan {
    store: Arc<dyn Store>,
    machine: String,
    head: Head,
    program: u64,
    was_read: bool,
    /// What the plan of an earlier run of this version follows from, if there is one.
    former_grounds: Option<u64>,
    /// What this run has stored.
    stored: Option<Record>,
    /// The plan of another version. It takes the place of a new one, which might cut the graph where
    /// no backlog lies. It does not run at once, since the others may have missed that version.
    inherited: Option<Plan>,
    /// A plan that this machine has made, and how its commit ended. No other machine may learn it
    /// before that, or a crash could leave the two with different plans for good.
    pending: Option<(Plan, Outcome)>,
}

type Outcome = Arc<Mutex<Option<Result<()>>>>;

#[derive(Serialize, Deserialize)]
struct Record {
    program: u64,
    /// The version that runs it at once.
    version: Option<String>,
    grounds: u64,
    plan: Plan,
}

impl Record {
    fn is_of(&self, job: &Job) -> bool {
        self.version.as_ref() == Some(&job.version)
    }

    /// Whether the user has changed nothing that a new plan would follow.
    fn is_heritable(&self, job: &Job) -> bool {
        job.config.strategies.plan_from.is_none()
            && self.grounds == grounds::digest(&job.graph, &job.config)
    }
}

fn warn_of_keeping(cause: &str) {
    tracing::warn!(
        "{cause}\n\
         help: for a new one, stop every machine and start each with `--discard-state saved-plan`"
    );
}

fn head() -> Head {
    Head::new(Kind::Machine, "plan")
}

/// The plan in `store`, if a start of `job` would run it.
pub fn saved_plan(store: &dyn Store, job: &Job) -> Result<Option<Plan>> {
    let roles = Roles::of(&job.graph, &job.config);
    let shape = Outline::of(job, &roles).shape();
    let Config { strategies, machines, coordinator, .. } = &job.config;
    let would_run = |record: &Record| {
        let Some(name) = job.machine.as_ref().filter(|_| strategies.distribution != "local") else {
            return record.is_heritable(job);
        };
        let planner_has_it = roles.only_copies.contains(name)
            || machines.get(coordinator).is_some_and(|it| it.state_dir.is_some());
        record.is_of(job) || (planner_has_it && record.is_heritable(job))
    };
    Ok(load(&mut head(), store, shape, job)?.filter(would_run).map(|record| record.plan))
}

/// The stored plan, unless the graph or the machines have changed so that it cannot run.
fn load(head: &mut Head, store: &dyn Store, shape: u64, job: &Job) -> Result<Option<Record>> {
    if job.discard.covers_plan() {
        return Ok(None);
    }
    let Some(record) = head.load::<Record>(store)? else { return Ok(None) };
    let fits = record.program == shape
        && job.planner.replay(&job.graph, &record.plan).is_ok_and(|graph| {
            record.plan.assignments.iter().all(|(&id, place)| {
                let skills = &graph[id].constraints.skills;
                let machine = job.config.machines.get(&place.machine);
                machine.is_some_and(|machine| skills.iter().all(|skill| machine.offers(skill)))
                    || skill_at(&place.machine).is_some()
            })
        });
    if !fits {
        tracing::info!("the saved plan is for another graph or other machines, and is not used");
    }
    Ok(fits.then_some(record))
}

impl SavedPlan {
    /// `program` is the [shape](Outline::shape) of the machine's outline.
    pub fn new(store: Arc<dyn Store>, machine: &str, program: u64) -> Self {
        Self {
            store,
            machine: machine.to_owned(),
            head: head(),
            program,
            was_read: false,
            former_grounds: None,
            stored: None,
            inherited: None,
            pending: None,
        }
    }

    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    /// Stores `plan` ahead of any state. If that fails, so do the commits behind it.
    pub fn save(&mut self, job: &Job, plan: &Plan) -> Result<()> {
        (self.pending, self.inherited) = (None, None);
        self.commit(job, plan, drop)
    }

    /// The same for a new plan, or the inherited one, to run only once [`poll`](Self::poll) returns it.
    pub fn propose(&mut self, job: &Job, new: Plan, waker: &Waker) -> Result<()> {
        if self.inherited.as_ref().is_some_and(|inherited| *inherited != new) {
            warn_of_keeping(
                "the plan of the former version is kept, in place of the one just made",
            );
        }
        let plan = self.inherited.take().unwrap_or(new);
        let outcome = Arc::new(Mutex::new(None));
        let (told, waker) = (outcome.clone(), waker.clone());
        self.commit(job, &plan, move |ending| {
            *lock(&told) = Some(ending);
            waker.wake();
        })?;
        self.pending = Some((plan, outcome));
        Ok(())
    }

    /// Whether the plan is that of an earlier run.
    pub fn is_former(&self) -> bool {
        self.former_grounds.is_some()
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// The plan to run, and whether this run has made it.
    pub fn poll(&mut self, job: &Job) -> Result<Option<(Plan, bool)>> {
        if !std::mem::replace(&mut self.was_read, true) {
            let mut record = load(&mut self.head, &*self.store, self.program, job)?;
            let of_another_version = record.take_if(|it| !it.is_of(job));
            self.inherited = of_another_version.filter(|it| it.is_heritable(job)).map(|it| it.plan);
            self.former_grounds = record.as_ref().map(|it| it.grounds);
            if self.former_grounds.is_some_and(|it| it != grounds::digest(&job.graph, &job.config))
            {
                warn_of_keeping("the saved plan is kept, though it was made for other settings");
            }
            return Ok(record.map(|record| (record.plan, false)));
        }
        let outcome = self.pending.as_ref().and_then(|(_, outcome)| lock(outcome).take());
        Ok(outcome.transpose()?.and_then(|()| self.pending.take()).map(|(plan, _)| (plan, true)))
    }

    /// The others have turned this machine away, so its next run must take their plan if they
    /// have one. It inherits this one, which its backlog fits, only if it has to plan.
    pub fn give_way(&mut self) {
        if let Some(record) = self.stored.take() {
            let mut writes = Vec::new();
            self.head.save(&Record { version: None, ..record }, &mut writes);
            self.store.commit(Commit::new(writes, drop));
        }
    }

    /// Lets another process have the store.
    pub fn close(&self) {
        self.store.close();
    }

    /// Fails, and changes nothing, if what is stored does not fit the program under `plan`.
    fn commit(
        &mut self,
        job: &Job,
        plan: &Plan,
        done: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<()> {
        let manifest =
            Manifest::of(job, &self.machine, &job.planner.replay(&job.graph, plan)?, plan)?;
        let mut writes = reconcile(&*self.store, &manifest, &job.discard)?;
        let (program, version) = (self.program, Some(job.version.clone()));
        let grounds =
            self.former_grounds.unwrap_or_else(|| grounds::digest(&job.graph, &job.config));
        let record = self.stored.insert(Record { program, version, grounds, plan: plan.clone() });
        self.head.save(record, &mut writes);
        self.store.commit(Commit::new(writes, done));
        Ok(())
    }
}
