//! Entry points for fuzzing the parsers, and for testing what a machine does with bad frames.

use std::time::Duration;

use bytes::Bytes;

use super::notice::Notice;
use crate::batch::ItemType;
use crate::codec::Codec;
use crate::config::{Delivery, Links};
use crate::link::wire::{self, Body, Packet};
use crate::link::{Kind, Parcel, Path, Receiver, Sender, Terms};
use crate::strategy::{Capacity, Frame};

/// Feeds `input` to every parser, and panics if one of them misbehaves.
///
/// It is read as a notice, as a message, and as frames that each follow a byte with their length.
/// Those get a right checksum, and go to both ends of a link.
pub fn parse(input: &[u8]) {
    if let Ok(notice) = Notice::decode(input) {
        assert_eq!(Notice::decode(&notice.encode()), Ok(notice));
    }
    for codec in [Codec::MessagePack, Codec::Postcard] {
        drop(codec.decode_message(ItemType::of::<(u32, String)>(), input));
    }
    drop(Packet::decode(Bytes::copy_from_slice(input).into(), usize::MAX));
    for delivery in [Delivery::Reliable, Delivery::Latest] {
        feed_link(Terms::new(1, delivery, &Links { max_item: 0, ..Links::default() }), input);
    }
}

fn feed_link(terms: Terms, mut input: &[u8]) {
    let mut path = Path::new(Capacity::new(200, 8, 1000));
    let (mut sender, mut receiver) = (Sender::new(terms), Receiver::new(terms));
    let mut now = Duration::ZERO;
    while let Some((&length, rest)) = input.split_first() {
        let frame;
        (frame, input) = rest.split_at(rest.len().min(length.into()));
        now += Duration::from_millis(length.into());
        sender.send(
            now,
            Parcel { kind: Kind::Items, items: 1, bytes: Bytes::copy_from_slice(frame) },
        );
        while sender.poll_transmit(now, &mut path).is_some() {}
        let Ok(packet) = Packet::decode(wire::seal(frame.to_vec()), usize::MAX) else { continue };
        let again = Packet::decode(packet.clone().encode(), usize::MAX);
        assert_eq!(again.map(|again| join(again.encode())), Ok(join(packet.clone().encode())));
        match packet.body {
            Body::Segment(segment) => drop(receiver.handle_segment(now, segment)),
            Body::Ack(ack) => drop(sender.handle_ack(now, &ack, &mut path)),
            Body::Probe(probe) => receiver.handle_probe(now, probe),
            Body::Ping { stamp } | Body::Pong { stamp, .. } => path.observe_clock(now, stamp),
            Body::Bye | Body::Taken => {}
        }
        while let Ok(Some(_)) = receiver.poll_parcel(now) {}
        receiver.poll_transmit(now, &path);
    }
}

/// The frame as a machine with another version of the protocol would mark it.
pub fn in_another_version(frame: Frame) -> Frame {
    let mut bytes = join(frame);
    bytes.iter_mut().take(1).for_each(|version| *version = wire::VERSION + 1);
    wire::seal(bytes)
}

/// The bytes with a right checksum, so that damage reaches the parsers behind it.
pub fn sealed(bytes: Vec<u8>) -> Frame {
    wire::seal(bytes)
}

fn join(frame: Frame) -> Vec<u8> {
    [frame.head, frame.body].concat()
}
