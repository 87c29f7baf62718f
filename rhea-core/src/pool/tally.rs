//! The status of a stretch's nodes: each worker tells the head its own, and readers add them up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::workshop::Workshop;
use crate::executor::{Blueprint, Executor, Lookout, Step};
use crate::graph::NodeId;
use crate::status::{Counters, NodeStatus, WorkerStatus};
use crate::sync::lock;
use crate::{Moment, millis, secs};

/// How often a worker looks for news while its last look found some, and while it found none.
const BUSY_PERIOD: Duration = millis(200);
const IDLE_PERIOD: Duration = secs(1);

/// One worker's side.
pub(super) struct Tally {
    workshop: Arc<Workshop>,
    machine: String,
    pub counters: BTreeMap<NodeId, Arc<Counters>>,
    lookout: Lookout,
    told: Vec<NodeStatus>,
    /// When to look again.
    pub due: Moment,
}

impl Tally {
    pub fn new(
        workshop: &Arc<Workshop>,
        machine: &str,
        blueprint: &Blueprint<'_>,
        executor: &Executor,
    ) -> Self {
        let nodes = workshop.stretch.nodes.iter().map(|&id| (id, blueprint.counters(id)));
        Self {
            lookout: Lookout::new(executor, &workshop.graph, nodes.clone()),
            counters: nodes.collect(),
            workshop: workshop.clone(),
            machine: machine.to_owned(),
            told: Vec::new(),
            due: Moment::START,
        }
    }

    pub fn after_round(&mut self, executor: &Executor, step: Step) {
        self.lookout.after_round(executor, step);
    }

    /// The status of each node, if a look is due and finds it changed.
    pub fn news(&mut self) -> Option<Vec<NodeStatus>> {
        let (now, graph) = (self.workshop.environment.clock.now(), &self.workshop.graph);
        if now < self.due {
            return None;
        }
        let read = self.counters.values().map(|counters| counters.read("", "", &self.machine));
        let mut nodes: Vec<_> = read.collect();
        let mut by_id = self.counters.keys().copied().zip(&mut nodes).collect();
        self.lookout.notes().annotate(now, |id| &graph[id].name, &mut by_id);
        let is_news = nodes != self.told;
        self.due = now + if is_news { BUSY_PERIOD } else { IDLE_PERIOD };
        self.told = nodes;
        is_news.then(|| self.told.clone())
    }
}

impl Counters {
    /// Completes the `status` of a node that runs on a pool with what its workers have told.
    pub(crate) fn add_workers(&self, status: &mut NodeStatus) {
        let workers = lock(&self.workers);
        if workers.is_empty() {
            return;
        }
        for worker in workers.iter() {
            let sums = [
                (&mut status.items_in, worker.items_in),
                (&mut status.items_out, worker.items_out),
                (&mut status.bytes_out, worker.bytes_out),
                (&mut status.dropped, worker.dropped),
                (&mut status.late, worker.late),
                (&mut status.rejected, worker.rejected),
                (&mut status.queued, worker.queued),
                (&mut status.held, worker.held),
            ];
            sums.into_iter().for_each(|(sum, count)| *sum = sum.saturating_add(count));
        }
        let share =
            |it: &NodeStatus| WorkerStatus { machine: it.machine.clone(), items_in: it.items_in };
        status.workers = workers.iter().map(share).collect();

        // The node waits only if it does on every worker, and then for the worst of their reasons.
        let mut running = workers.iter().filter(|worker| !worker.done);
        let waits = running.clone().map(|worker| worker.wait.as_ref());
        let wait = waits.min_by_key(|wait| wait.map(|wait| (wait.reason, wait.seconds)));
        status.wait = wait.flatten().cloned();
        status.done = running.clone().count() == 0;
        status.awaits_time = !status.done && running.clone().all(|worker| worker.awaits_time);
        status.behind = running.find_map(|it| it.behind.clone()).filter(|_| status.awaits_time);
    }
}
