//! Nexmark's queries on Rhea.

use rhea::prelude::*;
use rhea_bench_peers::auctions::{Bid, Deed, Event, Query, SLIDES, digest_of};
use rhea_bench_peers::tally;

/// The checksum of the results of `query`, with windows of `window` milliseconds.
pub fn checksum(query: Query, events: &Stream<Event>, window: i64) -> Stream<u64> {
    let (bids, size) = (events.filter_map(Event::bid), millis(window.cast_unsigned()));
    let timed_bids = || bids.event_time(|bid| Timestamp::from_millis(bid.at), secs(0));
    match query {
        Query::Q0 => events.fold(0, |sum, event| tally(sum, event.digest())),
        Query::Q1 => bids.map(Bid::in_euros).fold(0, |sum, bid| tally(sum, bid.digest())),
        Query::Q2 => {
            bids.filter(Bid::is_watched).map(|bid| (bid.auction, bid.price)).fold(0, tally)
        }
        Query::Q5 => timed_bids()
            .key_by(|bid| bid.auction)
            .window(Window::sliding(size, size / SLIDES))
            .aggregate(agg::count())
            .window(Window::tumbling(size / SLIDES))
            .aggregate(agg::max(|bids: &Windowed<u64, u64>| (bids.value, bids.key)))
            .fold(0, |sum, hottest| tally(sum, hottest.value)),
        Query::Q7 => timed_bids()
            .window(Window::tumbling(size))
            .aggregate(agg::max(|bid: &Bid| (bid.price, bid.auction)))
            .fold(0, |sum, highest| tally(sum, highest.value)),
        Query::Q8 => events
            .filter_map(Event::deed)
            .event_time(|deed| Timestamp::from_millis(deed.at), secs(0))
            .key_by(|deed| deed.person)
            .window(Window::tumbling(size))
            .aggregate((
                agg::max(|deed: &Deed| deed.joins_as),
                agg::max(|deed: &Deed| deed.joins_as.is_none()),
            ))
            .filter_map(|person| match person.value {
                (Some(name), true) => Some((person.key, digest_of(name))),
                _ => None,
            })
            .fold(0, tally),
    }
}
