//! Drives one stream on a virtual clock, and records what comes out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::config::Config;
use crate::executor::{Blueprint, End, Environment, Executor, Message, Pipe, Step};
use crate::graph::{FlowGraph, Node, NodeId, Port};
use crate::ops::Forward;
use crate::state::Saved;
use crate::status::{Counters, NodeStatus};
use crate::{Clock, Data, Moment, Result, Stream, VirtualClock, hours};

/// [`Harness::run_to_end`] gives up after this much virtual time.
const HORIZON: Duration = hours(24 * 366);

/// What a stream has emitted, each with the virtual time since the start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recording<T> {
    /// The items.
    pub items: Vec<(Duration, T)>,
    /// The end, if it has come.
    pub end: Option<(Duration, End)>,
}

impl<T> Recording<T> {
    /// The items without their times.
    pub fn into_items(self) -> Vec<T> {
        self.items.into_iter().map(|(_, item)| item).collect()
    }

    /// The items of a stream that has completed.
    ///
    /// # Panics
    /// Unless the stream has completed.
    #[track_caller]
    pub fn into_completed(self) -> Vec<T> {
        match &self.end {
            Some((_, End::Complete)) => self.into_items(),
            Some((_, End::Error(error))) => panic!("the stream failed: {error}"),
            Some((_, End::Stop)) | None => panic!("the stream did not complete"),
        }
    }
}

/// One stream, running in one fragment on a virtual clock that starts at the Unix epoch.
pub struct Harness<T> {
    executor: Executor,
    output: Option<Pipe>,
    clock: Arc<VirtualClock>,
    woken: Arc<Woken>,
    nodes: Vec<(String, &'static str, Arc<Counters>)>,
    recording: Recording<T>,
}

crate::brief_debug!([T] Harness<T> { clock });

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl<T: Data> Harness<T> {
    /// Prepares `stream` with the default configuration.
    ///
    /// # Panics
    /// If it is refused.
    #[track_caller]
    pub fn new(stream: &Stream<T>) -> Self {
        match Self::with_config(stream, &Config::default()) {
            Ok(harness) => harness,
            Err(error) => panic!("the stream was refused: {error}"),
        }
    }

    /// Prepares `stream` with the limits of `config`.
    ///
    /// # Errors
    /// If it is refused.
    pub fn with_config(stream: &Stream<T>, config: &Config) -> Result<Self> {
        let reader = Port::new(Node::new("reader", || Forward), vec![stream.port().clone()]);
        let graph = FlowGraph::new([&reader])?;
        Ok(Self::of_graph(&graph, graph.ids().last(), config))
    }

    /// Runs all of `graph` but its `reader`, whose input it records.
    pub(super) fn of_graph(graph: &FlowGraph, reader: Option<NodeId>, config: &Config) -> Self {
        let members: BTreeSet<_> = graph.ids().filter(|id| Some(*id) != reader).collect();
        let clock = Arc::new(VirtualClock::default());
        let environment = Environment::new(clock.clone(), config);
        let mut blueprint = Blueprint::new(graph, &environment);
        let nodes = members
            .iter()
            .map(|&id| (graph[id].name.clone(), graph[id].op, blueprint.counters(id)));
        Self {
            nodes: nodes.collect(),
            executor: blueprint.executor(&members),
            output: reader.map(|reader| blueprint.pipe(graph.inputs(reader)[0])),
            clock,
            woken: Arc::default(),
            recording: Recording { items: Vec::new(), end: None },
        }
    }

    /// Runs until `elapsed` has passed since the start, and all that is due then has happened.
    pub fn run_to(&mut self, elapsed: Duration) -> &mut Self {
        let limit = Moment::START + elapsed;
        while let Some(next) = self.settle().filter(|next| *next <= limit) {
            self.clock.advance_to(next);
        }
        self.clock.advance_to(limit);
        self
    }

    /// Runs until the stream ends or waits for nothing, for a virtual year at most.
    pub fn run_to_end(&mut self) -> &mut Self {
        while let Some(next) = self.settle().filter(|next| *next <= Moment::START + HORIZON) {
            self.clock.advance_to(next);
        }
        self
    }

    /// Stops the flow as a signal would, and delivers what was emitted.
    pub fn stop(&mut self) -> &mut Self {
        self.executor.stop();
        self.run_to_end()
    }

    /// What has come out so far.
    pub fn recording(&self) -> Recording<T> {
        self.recording.clone()
    }

    /// The counters of the node `name`.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    pub fn node(&self, name: &str) -> NodeStatus {
        match self.nodes.iter().find(|(own, ..)| own == name) {
            Some((name, op, counters)) => counters.read(name, op, Config::ONLY_MACHINE),
            None => panic!("no node is named `{name}`"),
        }
    }

    /// How many items are held by nodes or queued between them, to check that memory is flat.
    pub fn held(&self) -> usize {
        self.executor.held()
    }

    /// The virtual clock, whose wall time a test may set.
    pub fn clock(&self) -> &VirtualClock {
        &self.clock
    }

    /// Brings `saved` up to date with the state of every node.
    ///
    /// # Errors
    /// If a node holds something that cannot be saved.
    pub fn save(&mut self, saved: &mut BTreeMap<String, Saved>) -> Result<()> {
        for (node, changes) in self.executor.save()? {
            saved.entry(node).or_default().apply(changes);
        }
        Ok(())
    }

    /// Gives the nodes their saved state, before they first run.
    ///
    /// # Errors
    /// If the state does not fit a node.
    pub fn restore(&mut self, saved: &BTreeMap<String, Saved>) -> Result<()> {
        self.executor.restore(saved)
    }

    /// Does all that can be done now, and returns when there is more.
    fn settle(&mut self) -> Option<Moment> {
        let waker = Waker::from(self.woken.clone());
        loop {
            let step = self.executor.run(&waker);
            let elapsed = self.clock.now().since(Moment::START);
            while let Some(message) =
                self.output.as_ref().and_then(|pipe| pipe.receive(Waker::noop()))
            {
                match message {
                    Message::Items(mut batch) => {
                        let items = batch.parts::<T>().0.drain(..);
                        self.recording.items.extend(items.map(|item| (elapsed, item)));
                    }
                    Message::End(end) => self.recording.end = Some((elapsed, end)),
                    Message::Time(_) | Message::Stalled(_) => {}
                }
            }
            match step {
                Step::Done => {
                    let end = self.executor.error().cloned().map_or(End::Complete, End::Error);
                    self.recording.end.get_or_insert((elapsed, end));
                    return None;
                }
                Step::Wait(next) if !self.woken.0.swap(false, SeqCst) => return next,
                Step::Wait(_) | Step::Again => {}
            }
        }
    }
}
