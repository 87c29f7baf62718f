//! Both ends of a link in memory, on a virtual clock.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::wire::{Body, FrameError, Packet, SEGMENT_OVERHEAD, Segment};
use super::*;
use crate::strategy::{Capacity, Frame, Lane};

const CAPACITY: Capacity = Capacity::new(16 << 10, 256, 1 << 20);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn parcel(number: u32, size: usize) -> Parcel {
    let bytes: Vec<u8> = number.to_le_bytes().into_iter().cycle().take(size.max(4)).collect();
    Parcel { kind: Kind::Items, items: 1, bytes: bytes.into() }
}

fn end() -> Parcel {
    Parcel { kind: Kind::End, items: 0, bytes: Bytes::from_static(b"end") }
}

fn reliable() -> Terms {
    Terms::new(1, Delivery::Reliable, &Links::default())
}

fn latest() -> Terms {
    Terms::new(1, Delivery::Latest, &Links::default())
}

struct Pair {
    now: Duration,
    sender: Sender,
    receiver: Receiver,
    path: Path,
    back: Path,
    rng: fastrand::Rng,
    delay: Duration,
    jitter: Duration,
    loss: f64,
    duplication: f64,
    reading: bool,
    wire: BTreeMap<(Duration, usize), Frame>,
    frames: usize,
    segments: usize,
    acks: usize,
    received: Vec<Parcel>,
}

impl Pair {
    fn new(terms: Terms, seed: u64) -> Self {
        let mut path = Path::new(CAPACITY);
        path.measure(ms(20));
        Self {
            now: Duration::ZERO,
            sender: Sender::new(terms),
            receiver: Receiver::new(terms),
            path,
            back: Path::new(CAPACITY),
            rng: fastrand::Rng::with_seed(seed),
            delay: ms(10),
            jitter: Duration::ZERO,
            loss: 0.0,
            duplication: 0.0,
            reading: true,
            wire: BTreeMap::new(),
            frames: 0,
            segments: 0,
            acks: 0,
            received: Vec::new(),
        }
    }

    fn send(&mut self, parcel: Parcel) {
        self.sender.send(self.now, parcel);
    }

    fn post(&mut self, body: Body) {
        self.segments += usize::from(matches!(body, Body::Segment(_)));
        self.acks += usize::from(matches!(body, Body::Ack(_)));
        let frame = Packet { from: 1, to: 2, body }.encode();
        for _ in 0..1 + usize::from(self.rng.f64() < self.duplication) {
            self.frames += 1;
            let arrival = self.now + self.delay + self.jitter.mul_f64(self.rng.f64());
            if self.rng.f64() >= self.loss {
                self.wire.insert((arrival, self.frames), frame.clone());
            }
        }
    }

    /// Runs until nothing is left to happen, or for `span` at most. Returns the time taken.
    fn run(&mut self, span: Duration) -> Duration {
        let start = self.now;
        loop {
            while let Some(entry) = self.wire.first_entry().filter(|e| e.key().0 <= self.now) {
                match Packet::decode(entry.remove(), CAPACITY.frame_bytes).unwrap().body {
                    Body::Segment(it) => self.receiver.handle_segment(self.now, it).unwrap(),
                    Body::Probe(it) => self.receiver.handle_probe(self.now, it),
                    Body::Ack(it) => self.sender.handle_ack(self.now, &it, &mut self.path).unwrap(),
                    other => panic!("a link sent {other:?}"),
                }
            }
            self.receiver.keep_newest().unwrap();
            while self.reading
                && let Some(dated) = self.receiver.poll_parcel(self.now).unwrap()
            {
                self.received.push(dated.parcel);
            }
            while let Some((_, body)) = self.sender.poll_transmit(self.now, &mut self.path) {
                self.post(body);
            }
            while let Some(body) = self.receiver.poll_transmit(self.now, &self.back) {
                self.post(body);
            }
            let timers = earliest(self.sender.poll_timeout(), self.receiver.poll_timeout());
            match earliest(timers, self.wire.keys().next().map(|key| key.0)) {
                Some(next) if next <= start + span => self.now = next,
                Some(_) => break self.now = start + span,
                None => break,
            }
        }
        self.now - start
    }

    fn numbers(&self) -> Vec<u32> {
        let items = self.received.iter().filter(|parcel| parcel.kind == Kind::Items);
        items.map(|parcel| u32::from_le_bytes(parcel.bytes[..4].try_into().unwrap())).collect()
    }
}

#[test]
fn every_message_arrives_once_and_in_order_whatever_the_network_does() {
    for seed in 0..100 {
        let mut pair = Pair::new(Terms { max_backlog: 100_000, ..reliable() }, seed);
        pair.loss = pair.rng.f64() * 0.4;
        pair.duplication = pair.rng.f64() * 0.3;
        pair.jitter = ms(pair.rng.u64(..100));
        let mut sent = Vec::new();
        for number in 0..60 {
            let size = 1 << pair.rng.u32(..16);
            sent.push(parcel(number, size + pair.rng.usize(..size)));
            pair.send(sent[number as usize].clone());
            pair.reading = pair.rng.bool();
            let pause = ms(pair.rng.u64(..20));
            pair.run(pause);
        }
        sent.push(end());
        pair.send(end());
        pair.reading = true;
        pair.run(ms(600_000));
        assert!(pair.received == sent, "seed {seed}: got {:?}", pair.numbers());
        assert!(pair.sender.is_finished(), "seed {seed}");
        assert_eq!((pair.sender.delivered(), pair.sender.backlog()), (60, 0), "seed {seed}");
        assert_eq!(pair.sender.poll_timeout(), None, "seed {seed}: an idle link has no timer");
    }
}

#[test]
fn the_first_message_leaves_at_once_and_is_never_copied() {
    let mut pair = Pair::new(reliable(), 0);
    let sent = parcel(1, 10_000);
    pair.send(sent.clone());
    pair.run(ms(10));
    assert_eq!(pair.received[0].bytes.as_ptr(), sent.bytes.as_ptr());
}

#[test]
fn small_messages_share_frames_and_segments_share_acks() {
    let mut pair = Pair::new(reliable(), 0);
    (0..10_000).for_each(|number| pair.send(parcel(number, 16)));
    pair.run(ms(10_000));
    assert_eq!(pair.numbers(), Vec::from_iter(0..10_000));
    assert!(pair.segments < 30, "{} segments", pair.segments);

    let mut pair = Pair::new(reliable(), 0);
    for number in 0..1000 {
        pair.send(parcel(number, 16));
        pair.run(ms(1));
    }
    assert_eq!(pair.segments, 1000);
    assert!(pair.acks <= 101, "{} acks", pair.acks);
}

#[test]
fn a_tenth_lost_and_reordering_cost_few_repeats_and_little_time() {
    let transfer = |loss, jitter, seed| {
        let mut pair = Pair::new(reliable(), seed);
        (pair.loss, pair.jitter) = (loss, jitter);
        (0..8).for_each(|number| pair.send(parcel(number, 1 << 20)));
        let took = pair.run(ms(60_000));
        assert_eq!(pair.numbers().len(), 8, "seed {seed}");
        (took, pair.segments)
    };
    let (clean_time, clean_segments) = transfer(0.0, ms(0), 0);
    for seed in 0..5 {
        let (took, segments) = transfer(0.1, ms(4), seed);
        assert!(took < clean_time * 3, "seed {seed}: {took:?} against {clean_time:?}");
        assert!(segments < clean_segments * 13 / 10, "seed {seed}: {segments} segments");
    }
}

#[test]
fn a_frozen_consumer_fills_the_credit_and_then_blocks_the_producer() {
    let mut pair = Pair::new(Terms { max_backlog: 100_000, ..reliable() }, 0);
    pair.reading = false;
    let mut accepted = 0;
    for _ in 0..100 {
        while pair.sender.has_room() {
            pair.send(parcel(accepted, 1000));
            accepted += 1;
        }
        pair.run(ms(100));
    }
    assert!((150..230).contains(&accepted), "{accepted} accepted");
    assert!(pair.path.has_room(), "a frozen link leaves the path to the others");

    (pair.reading, pair.loss) = (true, 1.0);
    pair.run(ms(100));
    pair.loss = 0.0;
    pair.run(ms(5000));
    assert_eq!(pair.numbers(), Vec::from_iter(0..accepted), "lost credit is asked for again");
}

#[test]
fn a_full_backlog_drops_by_its_rule_and_counts() {
    for (when_full, kept) in [(WhenFull::DropOldest, [7, 8, 9]), (WhenFull::DropNewest, [0, 1, 2])]
    {
        let mut pair = Pair::new(Terms { max_backlog: 3000, when_full, ..reliable() }, 0);
        for number in 0..10 {
            assert!(pair.sender.has_room());
            pair.send(parcel(number, 1000));
            pair.send(Parcel { kind: Kind::Mark(0), items: 0, bytes: vec![number as u8].into() });
        }
        pair.send(end());
        pair.run(ms(1000));
        assert_eq!((pair.numbers(), pair.sender.dropped()), (kept.to_vec(), 7));
        let [.., mark, last] = &pair.received[..] else { panic!("too few messages") };
        assert_eq!((&mark.bytes[..], last), (&[9][..], &end()));
        assert!(pair.received.len() <= 8, "marks with nothing between them merge");
    }
}

#[test]
fn the_newest_wins_and_a_stale_one_is_dropped_but_never_the_end() {
    let mut pair = Pair::new(latest(), 0);
    (0..5).for_each(|number| pair.send(parcel(number, 10)));
    pair.run(ms(100));
    pair.loss = 1.0;
    pair.send(parcel(5, 10));
    pair.run(ms(100));
    pair.loss = 0.0;
    pair.run(ms(500));
    assert_eq!(pair.numbers(), [4, 5], "a lost item that is still fresh is sent again");

    pair.loss = 1.0;
    for number in 6..1000 {
        pair.send(parcel(number, 100));
        pair.run(ms(1));
    }
    pair.send(end());
    pair.run(ms(2000));
    assert!(pair.sender.backlog() < 200, "{} held", pair.sender.backlog());
    pair.loss = 0.0;
    pair.run(ms(5000));
    assert_eq!((pair.numbers(), pair.received.last()), (vec![4, 5], Some(&end())));
    assert_eq!(pair.sender.dropped() + pair.receiver.dropped(), 998);
}

#[test]
fn a_small_latest_item_passes_a_path_that_bulk_has_filled() {
    let mut pair = Pair::new(reliable(), 0);
    pair.send(parcel(0, 4 << 20));
    pair.run(ms(45));
    assert!(!pair.path.has_room());
    let mut commands = Sender::new(latest());
    commands.send(pair.now, parcel(1, 100));
    let sent = commands.poll_transmit(pair.now, &mut pair.path);
    assert!(matches!(sent, Some((Lane::Urgent, Body::Segment(_)))), "{sent:?}");
}

#[test]
fn a_demand_is_repeated_until_it_is_confirmed() {
    let mut pair = Pair::new(reliable(), 1);
    pair.loss = 0.7;
    pair.send(parcel(0, 100_000));
    pair.receiver.set_demand(pair.now, Demand::Cancelled);
    pair.run(ms(600_000));
    assert!(pair.sender.is_finished() && pair.receiver.is_confirmed());
    assert_eq!((pair.numbers(), pair.sender.backlog()), (vec![], 0));
}

#[test]
fn a_new_receiver_gets_no_item_twice_and_misses_none_after_a_clean_leave() {
    for (left, expected, dropped) in [(true, vec![0, 1, 2], 0), (false, vec![0, 2], 1)] {
        let mut pair = Pair::new(reliable(), 0);
        pair.send(parcel(0, 10));
        pair.run(ms(100));
        match left {
            true => pair.receiver.set_demand(pair.now, Demand::Left),
            false => pair.loss = 1.0,
        }
        pair.send(parcel(1, 10));
        pair.run(ms(100));
        pair.send(parcel(2, 10));
        pair.sender.restart();
        pair.path.reset();
        (pair.receiver, pair.loss) = (Receiver::new(reliable()), 0.0);
        pair.run(ms(1000));
        assert_eq!((pair.numbers(), pair.sender.dropped()), (expected, dropped));
    }
}

#[test]
fn a_message_past_the_limit_is_refused_before_it_is_read() {
    let mut pair = Pair::new(reliable(), 0);
    (pair.receiver, pair.reading) = (Receiver::new(Terms { max_parcel: 99, ..reliable() }), false);
    pair.send(parcel(0, 100));
    pair.run(ms(100));
    let refusal = FrameError::Oversize { size: 100, limit: 99 };
    assert_eq!(pair.receiver.poll_parcel(pair.now).err(), Some(refusal));
}

#[test]
fn a_frame_reads_the_same_wherever_it_is_split_and_no_damage_goes_unseen() {
    let payload = Frame { head: Bytes::from_static(b"head"), body: Bytes::from_static(b"body") };
    let segment = Segment { link: 3, sequence: 4, stamp: ms(5), wants_ack: true, payload };
    let packet = Packet { from: 1, to: 2, body: Body::Segment(segment) };
    let join = |frame: Frame| [frame.head, frame.body].concat();
    let bytes = Bytes::from(join(packet.encode()));
    assert_eq!(bytes.len(), SEGMENT_OVERHEAD + 8);
    for at in 0..bytes.len() {
        let split = Frame { head: bytes.slice(..at), body: bytes.slice(at..) };
        assert_eq!(join(Packet::decode(split, 100).unwrap().encode()), bytes);
        assert!(Packet::decode(bytes.slice(..at).into(), 100).is_err());
        let mut garbled = bytes.to_vec();
        garbled[at] ^= 0x10;
        assert_eq!(Packet::decode(Bytes::from(garbled).into(), 100), Err(FrameError::Garbled));
    }
    let newer = wire::seal([&[9], &bytes[1..]].concat());
    assert_eq!(Packet::decode(newer, 100), Err(FrameError::Version(9)));
    let oversize = FrameError::Oversize { size: 51, limit: 50 };
    assert_eq!(Packet::decode(bytes.into(), 50), Err(oversize));
}
