//! What operators promise beyond the example in their documentation.

mod bridges;
mod cycles;
mod inner;
mod laws;
mod limits;
mod overload;
mod recovery;
mod restarts;
mod saving;
mod stored;
mod stored_cases;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::config::{Config, Limits};
use crate::executor::End;
use crate::testing::Harness;
use crate::{Data, Stream};

fn with_limits<T: Data>(stream: &Stream<T>, set: impl FnOnce(&mut Limits)) -> Harness<T> {
    let mut config = Config::default();
    set(&mut config.limits);
    Harness::with_config(stream, &config).unwrap()
}

/// The items that have come out, and the end.
fn outcome<T: Data>(harness: &Harness<T>) -> (Vec<T>, Option<End>) {
    let recording = harness.recording();
    let end = recording.end.clone().map(|(_, end)| end);
    (recording.into_items(), end)
}

/// A consumer that takes `busy` for each item.
fn slowly<T: Data>(stream: &Stream<T>, busy: Duration) -> Stream<T> {
    stream.concat_map(move |item| Stream::just(item).delay(busy))
}

/// Counts the calls of a closure.
#[derive(Clone, Default)]
struct Calls(Arc<AtomicUsize>);

impl Calls {
    /// Returns how many came before.
    fn note(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    fn count(&self) -> usize {
        self.0.load(SeqCst)
    }

    fn of_items<T: Data>(&self, stream: &Stream<T>) -> Stream<T> {
        let calls = self.clone();
        stream.inspect(move |_| _ = calls.note())
    }
}
