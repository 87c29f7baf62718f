//! The workloads on Renoir, with one replica.
//!
//! Each is one block, so that no item crosses a channel: keys come from `key_by`, which does not
//! shuffle, and checksums from `fold_assoc`, which sends only its total.

mod aligned;

use renoir::Stream;
use renoir::operator::Operator;
use renoir::prelude::*;

use crate::auctions::{Bid, Deed, Event, Query, SLIDES, WINDOW, WholeEvent};
use crate::auctions::{add_whole_bid, digest_of, whole_bid_in_euros};
use crate::chain::{Filters, calibrate, to_fahrenheit};
use crate::windows::{Job, SLIDE};
use crate::{scramble, tally};
use aligned::{Sliding, by_slide};

/// Runs the job that `build` makes of `items`, and folds its results with `add`.
fn checksum<I, Op>(
    items: I,
    build: impl FnOnce(Stream<IteratorSource<I>>) -> Stream<Op>,
    add: impl Fn(u64, Op::Out) -> u64 + Clone + Send + 'static,
) -> u64
where
    I: Iterator<Item: Send> + Send + 'static,
    Op: Operator + 'static,
{
    let context = StreamContext::new(RuntimeConfig::local(1).expect("one replica is allowed"));
    let total = build(context.stream_iter(items))
        .fold_assoc(0, move |sum, result| *sum = add(*sum, result), |sum, part| *sum += part)
        .collect_vec();
    context.execute_blocking();
    total.get().expect("the job ran in this process")[0]
}

pub fn chain(events: u64, filters: Filters) -> u64 {
    let build = |numbers: Stream<_>| {
        numbers
            .map(scramble)
            .filter(move |raw| filters.is_valid(*raw))
            .map(calibrate)
            .filter(move |celsius| filters.is_warm(*celsius))
            .map(to_fahrenheit)
    };
    checksum(0..events, build, crate::chain::add)
}

pub fn windows(job: Job) -> u64 {
    checksum(
        job.readings(),
        |readings| {
            by_slide::<SLIDE, _>(readings, |reading| reading.at)
                .key_by(|reading| reading.sensor)
                .map(|(_, reading)| reading.value)
                .window(Sliding { slide: SLIDE, slides: job.slides })
                .sum::<f64>()
                .unkey()
        },
        |checksum, (sensor, sum)| crate::windows::add(checksum, sensor, sum),
    )
}

pub fn nexmark(query: Query, events: impl Iterator<Item = Event> + Send + 'static) -> u64 {
    const STEP: i64 = WINDOW / SLIDES as i64;
    match query {
        Query::Q0 => checksum(events, |events| events, |sum, event| tally(sum, event.digest())),
        Query::Q1 => checksum(
            events,
            |events| events.filter_map(Event::bid).map(Bid::in_euros),
            |sum, bid| tally(sum, bid.digest()),
        ),
        Query::Q2 => checksum(
            events,
            |events| {
                let watched = events.filter_map(Event::bid).filter(Bid::is_watched);
                watched.map(|bid| (bid.auction, bid.price))
            },
            tally,
        ),
        Query::Q5 => checksum(
            events,
            |events| {
                by_slide::<STEP, _>(events.filter_map(Event::bid), |bid| bid.at)
                    .key_by(|bid| bid.auction)
                    .map(|_| 1_u64)
                    .window(Sliding { slide: STEP, slides: SLIDES })
                    .sum::<u64>()
                    .unkey()
                    .map(|(auction, bids)| (bids, auction))
                    .key_by(|_| ())
                    .window(EventTimeWindow::tumbling(STEP))
                    .max()
                    .drop_key()
            },
            tally,
        ),
        Query::Q7 => checksum(
            events,
            |events| {
                by_slide::<WINDOW, _>(events.filter_map(Event::bid), |bid| bid.at)
                    .map(|bid| (bid.price, bid.auction))
                    .key_by(|_| ())
                    .window(EventTimeWindow::tumbling(WINDOW))
                    .max()
                    .drop_key()
            },
            tally,
        ),
        Query::Q8 => checksum(
            events,
            |events| {
                by_slide::<WINDOW, _>(events.filter_map(Event::deed), |deed| deed.at)
                    .key_by(|deed| deed.person)
                    .window(EventTimeWindow::tumbling(WINDOW))
                    .fold((None, false), |(name, sells), deed: &Deed| match deed.joins_as {
                        Some(_) => *name = deed.joins_as,
                        None => *sells = true,
                    })
                    .unkey()
                    .filter_map(|(person, (name, sells))| {
                        Some((person, digest_of(name.filter(|_| sells)?)))
                    })
            },
            tally,
        ),
    }
}

/// Nexmark's q1 on the generator's own events.
pub fn whole_q1(events: impl Iterator<Item = WholeEvent> + Send + 'static) -> u64 {
    checksum(events, |events| events.filter_map(whole_bid_in_euros), add_whole_bid)
}
