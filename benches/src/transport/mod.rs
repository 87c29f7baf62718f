//! A link over each transport, beside that transport's own client library.
//!
//! Both ends run in this process, on loopback, so that one clock serves for latency.

mod flows;
mod meter;
mod mosquitto;
mod raw;

use std::net::{TcpListener, UdpSocket};

use tokio::runtime::Runtime;

use crate::measure::Spread;
use crate::table::Table;
use meter::{Load, Meter};
pub use mosquitto::Mosquitto;

const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
enum Carrier {
    Zenoh,
    Quic,
    Mqtt { port: u16 },
}

impl Carrier {
    /// Its name in `rhea.toml`, and the name of its client library.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Zenoh => ("zenoh", "zenoh"),
            Self::Quic => ("quic", "quinn"),
            Self::Mqtt { .. } => ("mqtt", "rumqttc"),
        }
    }
}

pub fn zenoh(table: &mut Table) {
    run(table, Carrier::Zenoh);
}

pub fn quic(table: &mut Table) {
    run(table, Carrier::Quic);
}

pub fn mqtt(table: &mut Table) {
    match Mosquitto::start() {
        Ok(broker) => run(table, Carrier::Mqtt { port: broker.port }),
        Err(error) => eprintln!("skipped mqtt: cannot start mosquitto: {error}"),
    }
}

fn run(table: &mut Table, carrier: Carrier) {
    let (name, library) = carrier.names();
    for (load, work, unit, target) in [
        (Load::Large, "1 MB items", "MB/s", "at least 0.8"),
        (Load::Small, "16-byte items", "items/s", "at least 5"),
        (Load::Trickle, "median latency at low rate", "µs", "at most 1.5"),
    ] {
        let figure = |meter: &Meter| match load {
            Load::Trickle => meter.median_latency_us(),
            Load::Large | Load::Small => meter.items_per_second(),
        };
        let round = || {
            let (ours, theirs) = (Meter::new(), Meter::new());
            runtime().block_on(flows::carry(carrier, load, &ours));
            raw::carry(&runtime(), carrier, load, &theirs);
            (figure(&ours), figure(&theirs))
        };
        let (ours, theirs, ratio) = rounds(round);
        let (ours, theirs) =
            (format!("{ours:.0} {unit}"), format!("{library}: {theirs:.0} {unit}"));
        table.row(format!("{name}: {work}"), ours, theirs, ratio, target);
    }

    let (command, bulk, ratio) = rounds(|| {
        let (commands, bulk) = (Meter::new(), Meter::new());
        runtime().block_on(flows::command_beside_bulk(carrier, &commands, &bulk));
        (commands.median_latency_us(), bulk.median_latency_us())
    });
    table.row(
        format!("{name}: median latency of a `latest` command beside a saturated link"),
        format!("{command:.0} µs"),
        format!("that link's items: {bulk:.0} µs"),
        ratio,
        "well under 1",
    );
}

/// The median of each of a round's two figures, and their ratio in each round.
fn rounds(round: impl Fn() -> (f64, f64)) -> (f64, f64, Spread) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    (
        Spread::of(rounds.iter().map(|round| round.0)).median(),
        Spread::of(rounds.iter().map(|round| round.1)).median(),
        Spread::of(rounds.iter().map(|round| round.0 / round.1)),
    )
}

/// A new one for each run, so that no task of one run outlives it.
fn runtime() -> Runtime {
    Runtime::new().expect("tokio starts")
}

/// A loopback port that is free for TCP and UDP.
pub fn free_port() -> u16 {
    let is_free = |port: &u16| {
        let at = ("127.0.0.1", *port);
        TcpListener::bind(at).is_ok() && UdpSocket::bind(at).is_ok()
    };
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000)).find(is_free).expect("it is endless")
}
