//! `synchronize`: one tuple from sensors that fire at about the same time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Matcher;
use crate::batch::Batch;
use crate::graph::Port;
use crate::operator::Context;
use crate::state::State;
use crate::time::readable;
use crate::{Data, Result, Stream, Timestamp};

const ONE_OF_EACH: &str = "a tuple is made of one item of each input, in their order";

impl<A: Data> Stream<A> {
    /// Emits a pair of one item of each stream, whose times lie at most `tolerance` apart.
    ///
    /// Items are taken in time order, and each meets the newest unused item of the other stream.
    /// None is used twice, and those left over are counted as dropped. A pair has the later of its
    /// times, and comes once the time of both streams has passed that.
    /// ```text
    /// self:  --a-----b-----c---|
    /// other: ---x-----------y--|
    /// out:   ---ax----------cy-|
    /// ```
    /// - **Completion:** completes when both inputs have.
    /// - **Errors:** the first of either input. It fails past `max_held`.
    /// - **Backpressure:** holds an item until time has passed it, and slows an input that is far
    ///   ahead of the other.
    /// ```
    /// # use rhea_core::{Stream, Timestamp, millis, testing::items};
    /// let at = |times: Vec<i64>| {
    ///     Stream::from_iter(times).event_time(|t| Timestamp::from_millis(*t), millis(0))
    /// };
    /// let pairs = at(vec![0, 33, 66]).synchronize(at(vec![2, 64]), millis(5));
    /// assert_eq!(items(&pairs), [(0, 2), (66, 64)]);
    /// ```
    #[doc(alias = "ApproximateTime")]
    #[track_caller]
    pub fn synchronize<B: Data>(
        &self,
        other: impl Into<Stream<B>>,
        tolerance: Duration,
    ) -> Stream<(A, B)> {
        let inputs = [self.port(), other.into().port()].map(Port::clone);
        synchronized(inputs.into(), tolerance, read_one_of::<A, B, ()>, |rows| {
            let Ok([OneOf::A(a), OneOf::B(b)]) = <[_; 2]>::try_from(rows) else {
                unreachable!("{ONE_OF_EACH}")
            };
            (a, b)
        })
    }

    /// [`synchronize`](Self::synchronize) for three streams, all within `tolerance` of each other.
    #[track_caller]
    pub fn synchronize3<B: Data, C: Data>(
        &self,
        second: impl Into<Stream<B>>,
        third: impl Into<Stream<C>>,
        tolerance: Duration,
    ) -> Stream<(A, B, C)> {
        let inputs = [self.port(), second.into().port(), third.into().port()].map(Port::clone);
        synchronized(inputs.into(), tolerance, read_one_of::<A, B, C>, |rows| {
            let Ok([OneOf::A(a), OneOf::B(b), OneOf::C(c)]) = <[_; 3]>::try_from(rows) else {
                unreachable!("{ONE_OF_EACH}")
            };
            (a, b, c)
        })
    }

    /// [`synchronize`](Self::synchronize) for any number of streams of one type. Each list has their
    /// items in the order of `streams`. With none, it completes at once.
    #[track_caller]
    pub fn synchronize_all(
        streams: impl IntoIterator<Item: Into<Self>>,
        tolerance: Duration,
    ) -> Stream<Vec<A>> {
        let inputs: Vec<_> =
            streams.into_iter().map(|stream| stream.into().port().clone()).collect();
        if inputs.is_empty() {
            return Stream::from_iter_fn(std::iter::empty);
        }
        synchronized(
            inputs,
            tolerance,
            |_, batch, rows| rows.extend(batch.drain_timed()),
            |rows| rows,
        )
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum OneOf<A, B, C> {
    A(A),
    B(B),
    C(C),
}

type Read<R> = fn(usize, &mut Batch, &mut Vec<(R, Timestamp)>);

fn read_one_of<A: Data, B: Data, C: Data>(
    input: usize,
    batch: &mut Batch,
    rows: &mut Vec<(OneOf<A, B, C>, Timestamp)>,
) {
    match input {
        0 => rows.extend(batch.drain_timed().map(|(item, time)| (OneOf::A(item), time))),
        1 => rows.extend(batch.drain_timed().map(|(item, time)| (OneOf::B(item), time))),
        _ => rows.extend(batch.drain_timed().map(|(item, time)| (OneOf::C(item), time))),
    }
}

#[track_caller]
fn synchronized<R: Data, U: Data>(
    inputs: Vec<Port>,
    tolerance: Duration,
    read: Read<R>,
    tuple: fn(Vec<R>) -> U,
) -> Stream<U> {
    let count = inputs.len();
    let make = move || Synchronize { tolerance, read, tuple, newest: vec![None; count] };
    Stream::from_node(
        super::node("synchronize", tolerance, make).params(readable(tolerance)),
        inputs,
    )
}

struct Synchronize<R, U> {
    tolerance: Duration,
    read: Read<R>,
    tuple: fn(Vec<R>) -> U,
    /// The newest unused item of each input, while a partner can still come.
    newest: Vec<Option<(R, Timestamp)>>,
}

impl<R: Data, U: Data> Matcher for Synchronize<R, U> {
    type Row = R;

    fn read(&self, input: usize, batch: &mut Batch, rows: &mut Vec<(R, Timestamp)>) {
        (self.read)(input, batch, rows);
    }

    fn on_row(
        &mut self,
        row: R,
        time: Timestamp,
        input: usize,
        cx: &mut Context<'_>,
    ) -> Result<()> {
        if self.newest[input].replace((row, time)).is_some() {
            cx.count_dropped(1);
        }
        if self.newest.iter().all(Option::is_some) {
            let rows = self.newest.iter_mut().filter_map(Option::take).map(|(row, _)| row);
            cx.typed().push_at((self.tuple)(rows.collect()), time);
        }
        Ok(())
    }

    fn expire(&mut self, time: Timestamp, cx: &mut Context<'_>) -> bool {
        for newest in &mut self.newest {
            if newest.take_if(|(_, own)| *own + self.tolerance <= time).is_some() {
                cx.count_dropped(1);
            }
        }
        true
    }

    fn held(&self) -> usize {
        self.newest.iter().flatten().count()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("newest", &mut self.newest)
    }
}
