//! Steps that give what the plain ones do, by way of a pool.

use std::collections::BTreeMap;
use std::time::Duration;

use rhea::operator::{Operator, Output};
use rhea::prelude::*;
use rhea::{Error, Result};

pub const SKILL: &str = "compute";

/// `map` with its items spread over the workers, and put in order again.
pub fn map(input: &Stream<i64>, f: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Stream<i64> {
    let spread = input.enumerate().key_by(|(place, _)| place % 5).partitioned(SKILL);
    let mapped = spread.map(move |(place, n)| (place, f(n))).values();
    let held =
        mapped.scan((0, BTreeMap::new(), Vec::new()), |(mut next, mut held, _), (place, n)| {
            held.insert(place, n);
            let ready = std::iter::from_fn(|| held.remove(&next).inspect(|_| next += 1)).collect();
            (next, held, ready)
        });
    held.flat_map(|(.., ready): (_, _, Vec<i64>)| ready)
}

/// Puts the results of windows in order of (end, key) by the stream's time alone. So it is wrong,
/// or never emits, unless the pool passes time on as it should.
#[derive(Clone, Default)]
pub struct InOrder(BTreeMap<(Timestamp, i64), Windowed<i64, i64>>);

type Out<'a> = Output<'a, Windowed<i64, i64>>;

impl Operator<Windowed<i64, i64>> for InOrder {
    type Out = Windowed<i64, i64>;

    fn reads_time(&self) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn on_item(&mut self, window: Windowed<i64, i64>, _: &mut Out<'_>) -> Result<()> {
        self.0.insert((window.end, window.key), window);
        Ok(())
    }

    fn on_time(&mut self, time: Timestamp, out: &mut Out<'_>) -> Result<()> {
        out.extend(self.0.extract_if(..=(time, i64::MAX), |_, _| true).map(|(_, window)| window));
        Ok(())
    }

    fn on_complete(&mut self, out: &mut Out<'_>) -> Result<()> {
        self.on_time(Timestamp::MAX, out)
    }

    fn on_error(&mut self, error: Error, out: &mut Out<'_>) -> Result<()> {
        self.on_complete(out).and(Err(error))
    }
}
