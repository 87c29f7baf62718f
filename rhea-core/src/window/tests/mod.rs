//! Event time and windows together, through the public API.

mod aggregates;
mod limits;
mod model;
mod scenarios;
mod split;
mod time;

use crate::executor::End;
use crate::testing::{Harness, Script};
use crate::{Data, Error, Stream, Timestamp, Windowed, millis};

/// A time in seconds, and a value.
type Row = (i64, f64);

fn time_of(row: &Row) -> Timestamp {
    Timestamp::from_secs(row.0)
}

fn value_of(row: &Row) -> f64 {
    row.1
}

/// A live input that sends each item at its millisecond, and stays open.
fn live<T: Data>(items: impl IntoIterator<Item = (u64, T)>) -> Stream<T> {
    Script::new(items.into_iter().map(|(at, item)| (millis(at), item))).live()
}

/// For each result so far: the millisecond when it came, its start in seconds, and its value.
fn fired<K: Data, A: Data>(harness: &Harness<Windowed<K, A>>) -> Vec<(u128, i64, A)> {
    let results = harness.recording().items.into_iter();
    results.map(|(at, w)| (at.as_millis(), w.start.as_millis() / 1000, w.value)).collect()
}

#[track_caller]
fn error_of<T: Data>(harness: &mut Harness<T>) -> Error {
    match harness.run_to_end().recording().end {
        Some((_, End::Error(error))) => error,
        other => panic!("it did not fail: {other:?}"),
    }
}
