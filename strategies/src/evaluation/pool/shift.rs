//! One thread of a pool: it drives timely, a worker and, on the first thread, the head.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;
use std::time::Duration;

use rhea_core::Result;
use rhea_core::executor::Step;
use rhea_core::pool::{Head, Parcel, Seat, Worker};
use rhea_core::share::{Bidding, Line};

use super::dataflow::{Dataflow, Inbox, Outbox, taken};
use super::letter::Letter;
use super::roster::Roster;
use crate::evaluation::worker::Alarm;

/// Timely's number for the thread of the head.
const HEAD: usize = 0;

pub(super) struct Shift {
    seat: Seat,
    line: Line,
    roster: Arc<Roster>,
    is_abandoned: Arc<AtomicBool>,
    thread: usize,
    /// What this thread last passed on of its machine's bidding.
    bidding: Bidding,
}

impl Shift {
    pub fn new(
        seat: &Seat,
        line: &Line,
        roster: &Arc<Roster>,
        is_abandoned: &Arc<AtomicBool>,
    ) -> Self {
        let (seat, line, roster) = (seat.clone(), line.clone(), roster.clone());
        let is_abandoned = is_abandoned.clone();
        Self { seat, line, roster, is_abandoned, thread: HEAD, bidding: Bidding::Run }
    }

    /// Returns once timely has seen every letter of every thread arrive, or the pool is abandoned.
    pub fn work(mut self, timely: &mut timely::worker::Worker) -> Result<()> {
        self.thread = timely.index();
        let alarm = Alarm::for_this_thread();
        let waker = Waker::from(alarm.clone());
        let Dataflow { to_workers, to_head, receipts, frontiers } =
            Dataflow::new(timely, self.seat.inlets());
        let ((orders, ordered), (reports, reported)) = (to_workers, to_head);
        let mut head = (self.thread == HEAD).then(|| self.seat.head(&self.roster.machines()));
        let mut orders = Some(orders).filter(|_| head.is_some());
        let worker = self.roster.worker_on(self.thread);
        let mut hand = worker.map(|(number, machine)| Hand {
            worker: self.seat.worker(number, machine),
            reports,
            receipts,
        });
        let mut is_running = true;
        while !self.is_abandoned.load(SeqCst) {
            alarm.reset();
            if let Some(head) = &mut head {
                reported.take().into_iter().try_for_each(|parcel| head.handle(parcel?))?;
                if head.has_given_up() {
                    self.line.give_up();
                }
                if let Some(orders) = &mut orders {
                    self.lead(head, frontiers.iter().map(taken), orders, &waker)?;
                }
                orders.take_if(|_| head.is_done());
            }
            if !is_running {
                break;
            }
            let nap = head.as_ref().filter(|_| orders.is_some()).and_then(Head::deadline);
            let wait = match self.toil(&mut hand, &ordered, &waker)? {
                Step::Wait(until) if !alarm.is_woken() => {
                    until.into_iter().chain(nap).min().map(|at| at.since(self.seat.now()))
                }
                Step::Done if !alarm.is_woken() => None,
                _ => Some(Duration::ZERO),
            };
            // A closure that blocks may have used up the wake-up that came with an abandonment.
            if !self.is_abandoned.load(SeqCst) {
                is_running = timely.step_or_park(wait);
            }
        }
        Ok(())
    }

    fn lead(
        &self,
        head: &mut Head,
        taken: impl Iterator<Item = u64>,
        orders: &mut Outbox,
        waker: &Waker,
    ) -> Result<()> {
        head.run(taken, waker).try_for_each(|parcel| {
            self.post(self.roster.thread_of(parcel.worker()), parcel, orders)
        })
    }

    /// Gives the thread's worker a turn, if it still has one.
    fn toil(&mut self, hand: &mut Option<Hand>, ordered: &Inbox, waker: &Waker) -> Result<Step> {
        let Some(Hand { worker, reports, receipts }) = hand else { return Ok(Step::Done) };
        ordered.take().into_iter().try_for_each(|parcel| worker.handle(parcel?))?;
        // The first thread of each process speaks for its machine.
        if self.thread.is_multiple_of(self.roster.threads()) {
            let bidding = self.line.bidding(waker);
            if std::mem::replace(&mut self.bidding, bidding) != bidding {
                worker.announce_stop(bidding == Bidding::Abort);
            }
        }
        let step = worker.run(waker);
        if worker.is_stopping() {
            self.line.ask_to_stop();
        }
        receipts.iter_mut().zip(worker.taken()).for_each(|(receipt, n)| receipt.advance_to(n));
        worker.take_parcel().into_iter().try_for_each(|parcel| self.post(HEAD, parcel, reports))?;
        if let Some(Hand { worker, mut reports, .. }) = hand.take_if(|_| ordered.is_closed()) {
            worker.close().into_iter().try_for_each(|last| self.post(HEAD, last, &mut reports))?;
        }
        Ok(step)
    }

    fn post(&self, to: usize, parcel: Parcel, outbox: &mut Outbox) -> Result<()> {
        outbox.send_batch(&mut match self.roster.share_a_process(self.thread, to) {
            true => Letter::open(to, parcel),
            false => Letter::sealed(to, parcel, self.seat.codec())?,
        });
        Ok(())
    }
}

/// A worker, with the streams that it holds open.
struct Hand {
    worker: Worker,
    reports: Outbox,
    receipts: Vec<Outbox>,
}
