//! The timely dataflow of a pool, which is the same whatever its stretch.
//!
//! Two exchanges carry letters: from the head to the workers, and back. Timely's queues have no
//! bound, so each edge into the stretch also has a stream with no data, whose time on each worker
//! is the number of rounds that it has taken. The head holds its input back by their frontier.

use std::cell::RefCell;
use std::rc::Rc;

use rhea_core::Result;
use rhea_core::pool::Parcel;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::operators::core::Input;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle, Scope};

use super::letter::{ByAddress, Letter};

/// Dropping it tells timely that this worker sends nothing more on its stream.
pub(super) type Outbox = InputHandle<u64, CapacityContainerBuilder<Letter>>;

/// What has come out of an exchange.
#[derive(Clone, Default)]
pub(super) struct Inbox(Rc<RefCell<Arrivals>>);

#[derive(Default)]
struct Arrivals {
    parcels: Vec<Result<Parcel>>,
    is_closed: bool,
}

impl Inbox {
    pub fn take(&self) -> Vec<Result<Parcel>> {
        std::mem::take(&mut self.0.borrow_mut().parcels)
    }

    /// Whether every sender has closed its outbox, and every letter has arrived.
    pub fn is_closed(&self) -> bool {
        self.0.borrow().is_closed
    }
}

/// One thread's ends of the dataflow.
pub(super) struct Dataflow {
    pub to_workers: (Outbox, Inbox),
    pub to_head: (Outbox, Inbox),
    /// By inlet.
    pub receipts: Vec<Outbox>,
    pub frontiers: Vec<ProbeHandle<u64>>,
}

impl Dataflow {
    pub fn new(timely: &mut timely::worker::Worker, inlets: usize) -> Self {
        timely.dataflow::<u64, _, _>(|scope| {
            let (to_workers, to_head) = (exchange(scope), exchange(scope));
            let receipts = (0..inlets).map(|_| {
                let (receipt, stream) = scope.new_input::<Letter>();
                (receipt, stream.probe().0)
            });
            let (receipts, frontiers) = receipts.unzip();
            Self { to_workers, to_head, receipts, frontiers }
        })
    }
}

fn exchange(scope: Scope<'_, u64>) -> (Outbox, Inbox) {
    let ((outbox, stream), inbox) = (scope.new_input::<Letter>(), Inbox::default());
    let shared = inbox.clone();
    stream.sink(DistributorPact(|_| ByAddress), "letters", move |(input, frontier)| {
        let mut arrivals = shared.0.borrow_mut();
        input.for_each(|_, letter| arrivals.parcels.extend(letter.take()));
        arrivals.is_closed = frontier.is_empty();
    });
    (outbox, inbox)
}

/// How many rounds every worker has taken.
pub(super) fn taken(frontier: &ProbeHandle<u64>) -> u64 {
    frontier.with_frontier(|times| times.first().copied().unwrap_or(u64::MAX))
}
