//! Runs streams in virtual time, with no thread, socket or sleep.

mod harness;
mod script;

pub use harness::{Harness, Recording};
pub use script::Script;

use crate::{Data, Stream};

/// The items of a stream that completes. Panics if it fails, or if it waits for ever.
#[track_caller]
pub fn items<T: Data>(stream: &Stream<T>) -> Vec<T> {
    let mut harness = Harness::new(stream);
    harness.run_to_end();
    harness.recording().into_completed()
}

/// The items that `build` makes of `input`. Panics unless the stream completes.
#[track_caller]
pub fn collect<I, U: Data>(input: I, build: impl FnOnce(Stream<I::Item>) -> Stream<U>) -> Vec<U>
where
    I: IntoIterator<Item: Data, IntoIter: Send> + Clone + Send + 'static,
{
    items(&build(Stream::from_iter(input)))
}
