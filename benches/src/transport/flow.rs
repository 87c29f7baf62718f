//! Rhea's side: one machine of a flow of two, with default settings.

use std::sync::Mutex;
use std::task::{Context, Poll};

use bytes::Bytes;
use rhea::Args;
use rhea::adapter::{Read, Sink, SinkWriter, Source, SourceInfo, SourceReader};
use rhea::operator::Output;
use rhea::prelude::*;
use tokio::sync::mpsc;

use super::end::{Carrier, End};
use super::series::{Items, Meter, Series};
use crate::worker;

/// The most that one read emits, unless one item is larger.
const READ_BYTES: usize = 1 << 20;

pub fn run(carrier: Carrier, end: End) {
    let (distribution, place) = match carrier {
        Carrier::Zenoh(port) => ("zenoh", format!("address = '127.0.0.1:{port}'")),
        Carrier::Quic(port) => ("quic", format!("address = '127.0.0.1:{port}'")),
        Carrier::Mqtt(port) => ("mqtt", format!("[mqtt]\nbroker = 'mqtt://127.0.0.1:{port}'")),
    };
    let config = rhea::config::parse(&format!(
        "coordinator = 'receiver'\nstrategies.distribution = '{distribution}'\n\
         [machines.sender]\n[machines.receiver]\n{place}"
    ));
    let link = |delivery| {
        let (order, orders) = mpsc::channel(1);
        let items = Stream::from_source(Ordered(Mutex::new(Some(orders)))).on("sender");
        (order, items.delivery(delivery).sink(Meter::default()).on("receiver"))
    };
    let ((reliable, items), (latest, commands)) =
        (link(Delivery::Reliable), link(Delivery::Latest));
    std::thread::spawn(move || {
        for series in Series::ordered() {
            let link = if series.is_latest { &latest } else { &reliable };
            link.blocking_send(series).expect("the source runs");
        }
        std::process::exit(0);
    });
    let mut args = Args::default();
    args.machine = Some(match end {
        End::Receiver => {
            // A sender that is early calls again.
            worker::answer([]);
            "receiver".into()
        }
        End::Sender => "sender".into(),
    });
    let flow = Flow::new("hop", [items, commands]).config(config.expect("it is valid"));
    flow.args(args).run().expect("the flow runs");
}

/// Emits each series that is ordered.
struct Ordered(Mutex<Option<mpsc::Receiver<Series>>>);

struct Reader {
    orders: mpsc::Receiver<Series>,
    items: Items,
    due: Option<rhea::Moment>,
}

impl Source for Ordered {
    type Item = Bytes;
    type Reader = Reader;

    fn info(&self) -> SourceInfo {
        SourceInfo::live("ordered")
    }

    fn open(&self) -> rhea::Result<Reader> {
        let orders = self.0.lock().unwrap().take().expect("it is opened once");
        Ok(Reader { orders, items: Items::default(), due: None })
    }
}

impl SourceReader<Bytes> for Reader {
    fn read(&mut self, out: &mut Output<'_, Bytes>) -> rhea::Result<Read> {
        if let Some(due) = self.due.filter(|due| *due > out.now()) {
            return Ok(Read::At(due));
        }
        if self.items.series.count == 0 {
            match self.orders.poll_recv(&mut Context::from_waker(out.waker())) {
                Poll::Ready(Some(series)) => self.items.begin(series),
                Poll::Ready(None) => return Ok(Read::End),
                Poll::Pending => return Ok(Read::Pending),
            }
        }
        let Series { size, gap, .. } = self.items.series;
        self.due = (!gap.is_zero()).then(|| out.now() + gap);
        let count = if gap.is_zero() { out.room().min((READ_BYTES / size).max(1)) } else { 1 };
        out.extend(self.items.by_ref().take(count));
        Ok(self.due.map_or(Read::More, Read::At))
    }
}

impl Sink<Bytes> for Meter {
    type Writer = Self;

    fn open(&self) -> rhea::Result<Self> {
        Ok(self.clone())
    }
}

impl SinkWriter<Bytes> for Meter {
    fn poll_write(
        &mut self,
        items: &mut Vec<Bytes>,
        _: &mut Context<'_>,
    ) -> Poll<rhea::Result<()>> {
        items.drain(..).for_each(|item| self.arrived(&item));
        Poll::Ready(Ok(()))
    }
}
