//! `rhea topic hz`.

use std::fmt;
use std::io::{self, Write};
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rhea::adapter::{End, Sink, SinkWriter};
use rhea::msgs::Packet;
use rhea::{Data, Endpoint, Payload, Stream, Timestamp};
use serde::Serialize;

use super::Target;
use crate::error::Error;
use crate::output::Format;

/// Prints the rate of messages so far, each second and at the end. A recording gives its own.
#[derive(clap::Args)]
pub(crate) struct Hz {
    #[command(flatten)]
    target: Target,
    /// Exit after this many messages
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Exit after this long
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

impl Hz {
    pub fn run(self, format: Format) -> Result<(), Error> {
        let (endpoint, mut options) = (self.target.endpoint()?, self.target.options());
        options.payload = Payload::Raw;
        // No message is decoded, so one of any format or type counts.
        let times = match endpoint {
            Endpoint::Mqtt { .. } | Endpoint::Zenoh { .. } => {
                arrivals(&endpoint.read_with::<Bytes>(&options))
            }
            Endpoint::Ros1(_) | Endpoint::Ros2(_) | Endpoint::Mcap { .. } => {
                endpoint.read_with::<Packet>(&options).map(|packet| Some(packet.time))
            }
            _ => arrivals(&endpoint.read_with::<serde_json::Value>(&options)),
        };
        let times = self.count.map_or(times.clone(), |count| times.take(count));
        let times =
            self.duration.map_or(times.clone(), |limit| times.take_until(Stream::timer(limit)));
        let meter = Meter {
            format,
            rate: Rate::default(),
            span: None,
            arrivals: Vec::new(),
            printed: None,
        };
        self.target.run(times.sink(meter)).map(drop)
    }
}

/// Messages with no time of their own.
fn arrivals<T: Data>(messages: &Stream<T>) -> Stream<Option<Timestamp>> {
    messages.map(|_| None)
}

#[derive(Clone, Default, Serialize)]
struct Rate {
    messages: u64,
    hz: Option<f64>,
    longest_gap_s: f64,
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { messages, hz, longest_gap_s } = self;
        match hz {
            Some(hz) => {
                write!(f, "{hz:.2} Hz over {messages} messages, longest gap {longest_gap_s:.3} s")
            }
            None => write!(f, "{messages} messages, too few or too close together for a rate"),
        }
    }
}

#[derive(Clone)]
struct Meter {
    format: Format,
    rate: Rate,
    /// The first and the latest time.
    span: Option<(Timestamp, Timestamp)>,
    arrivals: Vec<Timestamp>,
    printed: Option<Instant>,
}

impl Meter {
    fn print(&mut self) -> rhea::Result<()> {
        self.printed = Some(Instant::now());
        let line = match self.format {
            Format::Text => self.rate.to_string(),
            Format::Json => serde_json::to_string(&self.rate).map_err(rhea::Error::new)?,
        };
        writeln!(io::stdout(), "{line}").map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => rhea::Error::output_closed(),
            _ => error.into(),
        })
    }
}

impl Sink<Option<Timestamp>> for Meter {
    type Writer = Self;

    fn reads_time(&self) -> bool {
        true
    }

    fn open(&self) -> rhea::Result<Self> {
        Ok(self.clone())
    }
}

impl SinkWriter<Option<Timestamp>> for Meter {
    fn set_times(&mut self, times: &[Timestamp]) {
        self.arrivals = times.to_vec();
    }

    fn poll_write(
        &mut self,
        times: &mut Vec<Option<Timestamp>>,
        _: &mut task::Context<'_>,
    ) -> Poll<rhea::Result<()>> {
        for (own, arrival) in times.drain(..).zip(&self.arrivals) {
            let time = own.unwrap_or(*arrival);
            let (first, latest) = self.span.get_or_insert((time, time));
            self.rate.longest_gap_s =
                self.rate.longest_gap_s.max(time.since(*latest).as_secs_f64());
            (*first, *latest) = (time.min(*first), time.max(*latest));
            let seconds = latest.since(*first).as_secs_f64();
            self.rate.hz = (seconds > 0.0).then(|| self.rate.messages as f64 / seconds);
            self.rate.messages += 1;
        }
        let is_due =
            self.printed.get_or_insert_with(Instant::now).elapsed() >= Duration::from_secs(1);
        Poll::Ready(if is_due { self.print() } else { Ok(()) })
    }

    fn poll_close(&mut self, end: &End, _: &mut task::Context<'_>) -> Poll<rhea::Result<()>> {
        Poll::Ready(if matches!(end, End::Error(_)) { Ok(()) } else { self.print() })
    }
}
