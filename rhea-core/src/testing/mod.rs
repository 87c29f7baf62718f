//! Runs streams in virtual time, with no thread, socket or sleep.

mod harness;
mod marbles;
mod script;

pub use harness::{Harness, Recording};
pub use marbles::{Marbles, assert_marbles, cold, live};
pub use script::Script;

pub use crate::VirtualClock;
pub use crate::state::Saved;
use std::time::Duration;

use crate::config::Config;
use crate::executor::End;
use crate::graph::FlowGraph;
use crate::{Data, Error, Result, Stream, Terminal};

/// The items of a stream that completes.
///
/// # Panics
/// If it is refused, fails, or waits for ever.
#[track_caller]
pub fn items<T: Data>(stream: &Stream<T>) -> Vec<T> {
    let mut harness = Harness::new(stream);
    harness.run_to_end();
    harness.recording().into_completed()
}

/// The items of a stream that completes, each with the virtual time at which it came.
///
/// # Panics
/// If it is refused, fails, or waits for ever.
#[track_caller]
pub fn timed<T: Data>(stream: &Stream<T>) -> Vec<(Duration, T)> {
    let recording = Harness::new(stream).run_to_end().recording();
    let times: Vec<_> = recording.items.iter().map(|(at, _)| *at).collect();
    times.into_iter().zip(recording.into_completed()).collect()
}

/// Why a stream is refused or fails.
///
/// # Panics
/// If it does neither.
#[track_caller]
pub fn failure<T: Data>(stream: &Stream<T>) -> Error {
    let harness = Harness::with_config(stream, &Config::default());
    match harness.map(|mut harness| harness.run_to_end().recording().end) {
        Err(error) | Ok(Some((_, End::Error(error)))) => error,
        Ok(_) => panic!("the stream did not fail"),
    }
}

/// Runs a stream into its sink.
///
/// # Errors
/// If it is refused, or an error reaches the sink.
///
/// # Panics
/// If it waits for ever.
#[track_caller]
pub fn run(sink: &Terminal) -> Result<()> {
    let mut harness =
        Harness::<()>::of_graph(&FlowGraph::new([sink.port()])?, None, &Config::default());
    match harness.run_to_end().recording().end {
        Some((_, End::Error(error))) => Err(error),
        Some(_) => Ok(()),
        None => panic!("the stream did not end"),
    }
}

/// The items that `build` makes of `input`.
///
/// # Panics
/// Unless the stream completes.
#[track_caller]
pub fn collect<I, U: Data>(input: I, build: impl FnOnce(Stream<I::Item>) -> Stream<U>) -> Vec<U>
where
    I: IntoIterator<Item: Data, IntoIter: Send> + Clone + Send + 'static,
{
    items(&build(Stream::from_iter(input)))
}
