//! Where a share meets the durable units of its machine, which run as fragments of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use futures::task::AtomicWaker;

use super::{Fragment, Outcome, ShareHandle, Shared};
use crate::durable::Unit;
use crate::executor::{Blueprint, Environment, Executor, Lookout, Step};
use crate::graph::{FlowGraph, NodeId};

impl Fragment {
    /// The fragment of `unit`, with a handle of its own, since it may come and go while the rest of
    /// the machine runs. Aborting that handle dismisses it.
    pub(crate) fn durable(
        (graph, blueprint, environment): (&FlowGraph, &Blueprint<'_>, &Environment),
        members: &BTreeSet<NodeId>,
        executor: Executor,
        unit: Unit,
    ) -> (Self, ShareHandle) {
        let own = graph.order().into_iter().filter(|id| members.contains(id));
        let nodes: Vec<_> = own.map(|id| (id, graph[id].op, blueprint.counters(id))).collect();
        let counters = nodes.iter().map(|(id, _, counters)| (*id, counters.clone()));
        let lookout = Lookout::new(&executor, graph, counters);
        let names: BTreeMap<_, _> = graph.ids().map(|id| (id, graph[id].name.clone())).collect();
        let handle = ShareHandle(Arc::new(Shared {
            machine: environment.machine.to_string(),
            nodes,
            names,
            notes: vec![lookout.notes()],
            clock: environment.clock.clone(),
            stopping: AtomicBool::new(false),
            aborted: AtomicBool::new(false),
            is_asked_to_stop: AtomicBool::new(false),
            wakers: vec![AtomicWaker::new()],
            outcome: Mutex::new(Outcome { running: 1, error: None }),
            watcher: AtomicWaker::new(),
        }));
        let fragment = Self {
            executor,
            unit: Some(Box::new(unit)),
            lookout: environment.is_watched.then_some(lookout),
            clock: environment.clock.clone(),
            handle: handle.clone(),
            seat: None,
            number: 0,
            first_turn: None,
            done: false,
        };
        (fragment, handle)
    }

    /// One turn, if it is the fragment of a unit.
    pub(super) fn run_unit(&mut self, waker: &Waker) -> Option<Step> {
        let unit = self.unit.as_mut()?;
        if self.handle.0.aborted.load(SeqCst) {
            unit.dismiss(&mut self.executor);
            self.mark_done();
            return Some(Step::Done);
        }
        self.lookout.iter_mut().for_each(|lookout| lookout.before_round(&*self.clock));
        let step = unit.run(&mut self.executor, waker);
        self.lookout.iter_mut().for_each(|lookout| lookout.after_round(&self.executor, step));
        // The error goes first, or the machine could finish without it.
        unit.error().into_iter().for_each(|error| self.handle.fail(error));
        unit.publish(waker);
        Some(step)
    }
}
