//! Runs a stream that was built at run time, inside the node that built it.

use std::task::Waker;
use std::time::Duration;

use super::slot::Retired;
use super::{Blueprint, End, Environment, Executor, Message, Pipe, Step};
use crate::batch::Batch;
use crate::graph::{Factory, FlowGraph, Node, NodeId, Port};
use crate::status::Counters;
use crate::{Moment, Progress, Result};

/// The facet of a node that, in a nested stream, does without its upstream: it is then a source
/// with this operator.
pub(crate) struct Detached(pub Factory);

/// One stream with an executor of its own.
pub(crate) struct Nested {
    executor: Executor,
    output: Pipe,
    progress: Progress,
}

/// What to do after one [`Nested::turn`].
pub(crate) enum Turn {
    Again,
    Wait(Option<Moment>),
    Ended(End),
}

impl Nested {
    /// Prepares `port` and all upstream of it. With a `time_step`, its items carry their times.
    pub fn new(
        port: &Port,
        environment: &Environment,
        time_step: Option<Duration>,
    ) -> Result<Self> {
        let reader = Node::new("reader", || Retired).with(|traits| traits.reads_time = time_step);
        let mut graph = FlowGraph::new([&Port::new(reader, vec![port.clone()])])?;
        let reader = graph.ids().last().expect("the reader is the graph's last node");
        detach(&mut graph, reader);
        let mut blueprint = Blueprint::new(&graph, environment);
        let executor = blueprint.executor(&graph.ids().filter(|&id| id != reader).collect());
        let output = blueprint.pipe(graph.inputs(reader)[0]);
        Ok(Self { executor, output, progress: Progress::START })
    }

    /// Runs one round, and gives `emit` what comes out. Its drops, late items and rejects are
    /// added to `losses`, so that they show at the node around it.
    pub fn turn(&mut self, waker: &Waker, losses: &Counters, emit: &mut dyn FnMut(Batch)) -> Turn {
        let mut turn = match self.executor.run(waker) {
            Step::Wait(deadline) => Turn::Wait(deadline),
            Step::Again | Step::Done => Turn::Again,
        };
        for slot in &self.executor.slots {
            slot.setup.info.counters.move_losses_to(losses);
        }
        while let Some(message) = self.output.receive(Waker::noop()) {
            match message {
                Message::Items(batch) => emit(batch),
                Message::Time(progress) => self.progress = progress,
                Message::End(end) => turn = Turn::Ended(end),
                Message::Stalled(_) => {}
            }
        }
        turn
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn held(&self) -> usize {
        self.executor.held()
    }

    pub fn stop(&mut self) {
        self.executor.stop();
    }
}

fn detach(graph: &mut FlowGraph, reader: NodeId) {
    let factory = |id: NodeId| Some((id, graph[id].facet::<Detached>()?.0.clone()));
    let detached: Vec<_> = graph.ids().filter_map(factory).collect();
    if detached.is_empty() {
        return;
    }
    for (id, factory) in detached {
        graph[id].factory = factory;
        graph.disconnect(id, 0);
    }
    let needed = graph.upstream(reader);
    let unneeded: Vec<_> = graph.ids().filter(|id| *id != reader && !needed.contains(id)).collect();
    for id in unneeded {
        graph.remove(id);
    }
}
