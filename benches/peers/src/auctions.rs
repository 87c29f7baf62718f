//! Nexmark's events, and what its queries share on every engine.

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
pub use nexmark::event::{Bid as WholeBid, Event as WholeEvent};
use serde::{Deserialize, Serialize};

/// The size of the windows of q5, q7 and q8, in milliseconds.
pub const WINDOW: i64 = 10_000;
/// How many slides make a window of q5.
pub const SLIDES: u32 = 5;

/// Padded with zeros. The generator's names are shorter than this.
pub type Name = [u8; 16];

/// An event with only the columns that some query reads. Times are in milliseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Event {
    Person { id: u64, name: Name, at: i64 },
    Auction { seller: u64, at: i64 },
    Bid(Bid),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bid {
    pub auction: u64,
    pub bidder: u64,
    pub price: u64,
    pub at: i64,
}

/// What q8 reads: a person joins, under a name, or else opens an auction.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Deed {
    pub person: u64,
    pub joins_as: Option<Name>,
    pub at: i64,
}

/// The generator's events at its default rate, 10,000 a second, from the Unix epoch on.
pub fn generate() -> impl Iterator<Item = WholeEvent> {
    EventGenerator::new(NexmarkConfig { base_time: 0, ..NexmarkConfig::default() })
}

impl From<WholeEvent> for Event {
    #[inline]
    fn from(event: WholeEvent) -> Self {
        let at = event.timestamp().cast_signed();
        match event {
            WholeEvent::Person(person) => {
                let mut name = Name::default();
                name[..person.name.len()].copy_from_slice(person.name.as_bytes());
                Self::Person { id: person.id as u64, name, at }
            }
            WholeEvent::Auction(auction) => Self::Auction { seller: auction.seller as u64, at },
            WholeEvent::Bid(bid) => {
                let [auction, bidder, price] =
                    [bid.auction, bid.bidder, bid.price].map(|n| n as u64);
                Self::Bid(Bid { auction, bidder, price, at })
            }
        }
    }
}

impl Event {
    #[inline]
    pub fn bid(self) -> Option<Bid> {
        if let Self::Bid(bid) = self { Some(bid) } else { None }
    }

    #[inline]
    pub fn deed(self) -> Option<Deed> {
        match self {
            Self::Person { id, name, at } => Some(Deed { person: id, joins_as: Some(name), at }),
            Self::Auction { seller, at } => Some(Deed { person: seller, joins_as: None, at }),
            Self::Bid(_) => None,
        }
    }

    /// Its columns, for a checksum.
    #[inline]
    pub fn digest(self) -> (u64, u64) {
        match self {
            Self::Person { id, name, at } => (id, digest_of(name) ^ at.cast_unsigned()),
            Self::Auction { seller, at } => (seller, at.cast_unsigned()),
            Self::Bid(bid) => bid.digest(),
        }
    }
}

impl Bid {
    /// The conversion of q1.
    #[inline]
    pub fn in_euros(self) -> Self {
        Self { price: in_euros(self.price), ..self }
    }

    /// The selection of q2.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.auction.is_multiple_of(123)
    }

    /// Its columns, for a checksum.
    #[inline]
    pub fn digest(self) -> (u64, u64) {
        (self.auction + self.bidder, self.price + self.at.cast_unsigned())
    }
}

#[inline]
fn in_euros(dollars: u64) -> u64 {
    dollars * 908 / 1_000
}

/// The whole of q1, on an event that still has its text.
#[inline]
pub fn whole_bid_in_euros(event: WholeEvent) -> Option<WholeBid> {
    let WholeEvent::Bid(bid) = event else { return None };
    Some(WholeBid { price: in_euros(bid.price as u64) as usize, ..bid })
}

#[inline]
pub fn add_whole_bid(checksum: u64, bid: WholeBid) -> u64 {
    crate::tally(checksum, ((bid.auction + bid.extra.len()) as u64, bid.price as u64))
}

#[inline]
pub fn digest_of(name: Name) -> u64 {
    let bits = u128::from_le_bytes(name);
    (bits ^ (bits >> 64)) as u64
}

#[derive(Clone, Copy, Debug)]
pub enum Query {
    /// Every event.
    Q0,
    /// Every bid, in euros.
    Q1,
    /// The auction and price of the bids for some auctions.
    Q2,
    /// In each sliding window, the auction with the most bids. Of equals, the newest.
    Q5,
    /// In each tumbling window, the highest bid. Of equals, that for the newest auction.
    Q7,
    /// The people who join and open an auction in one tumbling window.
    Q8,
}
