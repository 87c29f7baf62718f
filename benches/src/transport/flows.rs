//! Rhea's side: a flow of two machines, with default settings.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use rhea::operator::Output;
use rhea::ops::{Read, Sink, SinkWriter, Source, SourceInfo, SourceReader};
use rhea::prelude::*;
use rhea::{Args, Data, Terminal};

use super::meter::{Load, Meter, TRICKLE_GAP, megabyte, stamp};
use super::{Carrier, free_port};

/// Two numbers that no format can shorten much.
type Small = (u64, u64);

pub async fn carry(carrier: Carrier, load: Load, meter: &Arc<Meter>) {
    let sink = match load {
        Load::Large => large(meter),
        Load::Small => {
            let items =
                Stream::from_iter_fn(|| (0..).map(|n: u64| (!n, n.rotate_right(8) | 1 << 63)));
            measured(&items, meter, |_| None)
        }
        Load::Trickle => measured(&Stream::from_source(Ticks), meter, |tick| Some(tick.0)),
    };
    run(carrier, vec![sink], &[meter]).await;
}

pub async fn command_beside_bulk(carrier: Carrier, commands: &Arc<Meter>, bulk: &Arc<Meter>) {
    let latest = Stream::from_source(Ticks).delivery(Delivery::Latest);
    let sinks = vec![large(bulk), measured(&latest, commands, |tick| Some(tick.0))];
    run(carrier, sinks, &[commands, bulk]).await;
}

fn large(meter: &Arc<Meter>) -> Terminal {
    let items = Stream::from_iter_fn(|| std::iter::repeat_with(|| (stamp(), megabyte())));
    measured(&items, meter, |(sent, bytes): &(u64, Bytes)| {
        assert_eq!(bytes.len(), megabyte().len());
        Some(*sent)
    })
}

fn measured<T: Data>(
    items: &Stream<T>,
    meter: &Arc<Meter>,
    sent: fn(&T) -> Option<u64>,
) -> Terminal {
    items.on("sender").sink(Measure { meter: meter.clone(), sent }).on("receiver")
}

async fn run(carrier: Carrier, sinks: Vec<Terminal>, meters: &[&Arc<Meter>]) {
    let mut config = rhea::config::parse(&format!(
        "coordinator = 'receiver'\nstrategies.distribution = '{}'\n\
         machines.receiver.address = '127.0.0.1:{}'\n[machines.sender]",
        carrier.names().0,
        free_port(),
    ))
    .expect("the configuration is valid");
    if let Carrier::Mqtt { port } = carrier {
        config.mqtt.broker = format!("mqtt://127.0.0.1:{port}");
    }
    let flow = Flow::new(format!("bench-{}", fastrand::u32(..)), sinks).config(config);
    let mut machines = Vec::new();
    for name in ["receiver", "sender"] {
        let mut args = Args::default();
        args.machine = Some(name.into());
        machines.push(flow.clone().args(args).start().await.expect("the machine starts"));
    }
    for meter in meters {
        meter.done().await;
    }
    // The sender first, so that the receiver takes all that is under way.
    for machine in machines.into_iter().rev() {
        machine.stop();
        machine.wait().await.expect("the machine stops cleanly");
    }
}

/// A stamped item every [`TRICKLE_GAP`].
struct Ticks;

impl Source for Ticks {
    type Item = Small;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        SourceInfo::live("ticks")
    }

    fn open(&self) -> rhea::Result<Self> {
        Ok(Self)
    }
}

impl SourceReader<Small> for Ticks {
    fn read(&mut self, out: &mut Output<'_, Small>) -> rhea::Result<Read> {
        out.push((stamp(), u64::MAX));
        Ok(Read::At(out.now() + TRICKLE_GAP))
    }
}

#[derive(Clone)]
struct Measure<T> {
    meter: Arc<Meter>,
    sent: fn(&T) -> Option<u64>,
}

impl<T: Data> Sink<T> for Measure<T> {
    type Writer = Self;

    fn open(&self) -> rhea::Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Data> SinkWriter<T> for Measure<T> {
    fn poll_write(&mut self, items: &mut Vec<T>, _: &mut Context<'_>) -> Poll<rhea::Result<()>> {
        self.meter.arrived(items.len(), items.iter().map_while(self.sent));
        items.clear();
        Poll::Ready(Ok(()))
    }
}
