//! `timely`: runs each `partitioned` stretch on the workers of a pool.

mod connection;
mod dataflow;
mod letter;
mod meeting;
mod roster;
mod shift;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};

use rhea_core::pool::Seat;
use rhea_core::share::{Fragment, Line};
use rhea_core::strategy::Evaluation;
use rhea_core::{Error, Result};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::{
    CommsGuard, initialize_networking_from_sockets,
};
use timely::communication::{Allocator, Hooks};

use self::connection::Connection;
use self::meeting::Meeting;
use self::roster::Roster;
use self::shift::Shift;
use super::Native;
use super::worker::spawn_thread;

/// `timely`: as [`Native`], but the keys of a `partitioned` stream are spread over the threads of
/// all machines that offer its skill.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timely;

impl Evaluation for Timely {
    fn spawn(&self, fragments: Vec<Fragment>) -> Result<()> {
        fragments.into_iter().try_for_each(|fragment| match fragment.seat() {
            Some((seat, line)) => {
                spawn_thread(fragment.name(), move || supervise(fragment, &seat, &line)).map(drop)
            }
            None => Native.spawn(vec![fragment]),
        })
    }
}

/// How one worker ended, or why a connection did.
type Outcomes = Sender<Result<()>>;

/// Makes a worker's channels, on that worker's thread.
type Channels = Box<dyn FnOnce() -> Allocator + Send>;

/// Sees this machine's part of a pool through. It runs no user's code, so it can always report a
/// loss, whatever the workers are doing.
fn supervise(fragment: Fragment, seat: &Seat, line: &Line) {
    let (outcomes, heard) = mpsc::channel();
    let mut meeting = Meeting::new(seat, line, outcomes.clone());
    let (is_abandoned, mut threads) = (Arc::new(AtomicBool::new(false)), Vec::new());
    let mut network = None;
    let mut run = || {
        let Some(roster) = meeting.hold()?.map(Arc::new) else { return Ok(false) };
        let all_channels;
        (all_channels, network) = connect(seat, &roster, &meeting.connections)?;
        for (number, channels) in all_channels.into_iter().enumerate() {
            let shift = Shift::new(seat, line, &roster, &is_abandoned);
            let (name, outcomes) = (format!("{}.{number}", fragment.name()), outcomes.clone());
            threads.push(spawn_thread(name, move || work(shift, channels, &outcomes))?);
        }
        heard.iter().take(threads.len()).collect::<Result<()>>().map(|()| true)
    };
    match run() {
        Ok(true) => {
            // The others need our last progress, so the process must not exit before it is sent.
            drop(network);
            fragment.adjourn();
        }
        Ok(false) => fragment.call_off(),
        Err(error) => {
            is_abandoned.store(true, SeqCst);
            threads.iter().for_each(std::thread::Thread::unpark);
            meeting.connections.iter().flatten().for_each(|peer| peer.take_leave(&error));
            fragment.break_up(error);
        }
    }
}

/// The channels of this process's workers. Between its own threads nothing is encoded.
fn connect(
    seat: &Seat,
    roster: &Roster,
    connections: &[Option<Connection>],
) -> Result<(Vec<Channels>, Option<CommsGuard>)> {
    let (hooks, threads) = (Hooks::default(), roster.threads());
    let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
    if connections.len() == 1 {
        let channels = |it: ProcessBuilder| Box::new(|| Allocator::Process(it.build())) as Channels;
        return Ok((local.into_iter().map(channels).collect(), None));
    }
    let own = seat.process() * threads..(seat.process() + 1) * threads;
    let streams = connections.iter().map(|it| Some(it.as_ref()?.stream(own.clone()))).collect();
    let (builders, guard) =
        initialize_networking_from_sockets(local, streams, seat.process(), threads, hooks)?;
    let channels =
        builders.into_iter().map(|it| Box::new(|| Allocator::Tcp(it.build())) as Channels);
    Ok((channels.collect(), Some(guard)))
}

fn work(shift: Shift, channels: Channels, outcomes: &Outcomes) {
    // It outlives a panic, since timely poisons the channels of one that is dropped during it.
    let mut timely = None;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let (config, now) = (timely::WorkerConfig::default(), std::time::Instant::now());
        shift.work(timely.insert(timely::worker::Worker::new(config, channels(), Some(now))))
    }));
    _ = outcomes.send(outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))));
}
