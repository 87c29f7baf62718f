//! What a robot's link costs the server that gathers a fleet, and the same at ten times the robots.
//! The server is a process of its own, and the robots are in this one.

use std::process::Command;
use std::time::{Duration, Instant};

use rhea::prelude::*;
use serde::{Deserialize, Serialize};

use super::machines::{Machines, over_quic, rates};
use crate::measure::cpu_time;
use crate::process::resident_mib;
use crate::table::Table;
use crate::transport::free_port;
use crate::windows::reading;
use crate::worker::{self, Worker};

const FLEETS: [usize; 2] = [25, 250];
/// The longest wait for all the robots to connect.
const MUSTER: Duration = secs(60);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Fleet {
    robots: usize,
    /// Whether the robots send nothing, or else four events a second, each in a message of its own.
    is_silent: bool,
    port: u16,
}

/// What the server spends with all its robots there.
struct Costs {
    events_a_second: f64,
    cpu_micros_a_second: f64,
    /// Beyond what it had before they came.
    kib: f64,
}

impl Fleet {
    fn names(self) -> Vec<String> {
        (0..self.robots).map(|number| format!("robot-{number}")).collect()
    }

    fn flow(self) -> Flow {
        let tables = self.names().into_iter();
        let tables: String =
            tables.map(|it| format!("[machines.{it}]\nskills = ['robot']\n")).collect();
        let ticks = if self.is_silent { Stream::never() } else { Stream::interval(millis(250)) };
        let gathered = ticks.map(reading).on_each("robot").gather();
        let spread = gathered.key_by(|it| it.machine.clone()).partitioned("compute");
        let counts = spread.window(Window::tumbling(secs(1))).aggregate(agg::count());
        over_quic(counts.for_each(drop), self.port, &tables)
    }

    fn costs(self) -> Costs {
        let mut command = Command::new(std::env::current_exe().expect("it has a path"));
        command.arg("--fleet-server").arg(serde_json::to_string(&self).expect("it is plain data"));
        let mut server = Worker::start(&mut command).expect("the server starts");
        let mut ask = || -> [f64; 4] {
            server.order("");
            let answer = server.answer().expect("the server answers");
            std::array::from_fn(|at| answer[at] as f64)
        };
        let [.., alone] = ask();
        let robots = Machines::start(&self.flow(), &self.names());
        let deadline = Instant::now() + MUSTER;
        while ask()[2] as usize <= self.robots && Instant::now() < deadline {
            std::thread::sleep(millis(100));
        }
        let [events_a_second, cpu_micros_a_second, ..] = rates(&mut ask);
        let [.., up, kib] = ask();
        assert_eq!(up as usize, self.robots + 1, "not every robot is up: is the computer busy?");
        robots.stop();
        Costs { events_a_second, cpu_micros_a_second, kib: kib - alone }
    }
}

/// Runs the server. It answers each order with its events, its CPU in microseconds, the machines
/// that are up, and its resident KiB.
pub fn serve(fleet: &str) {
    let fleet: Fleet = serde_json::from_str(fleet).expect("the benchmark wrote it");
    let server = Machines::start(&fleet.flow(), &["head"]);
    for _ in worker::orders() {
        let status = server.running[0].status();
        let events = status.node("partitioned").map_or(0, |node| node.items_in);
        let up = status.machines.iter().filter(|machine| machine.state == "up").count();
        let (cpu, kib) = (cpu_time().as_micros() as u64, (resident_mib() * 1024.0) as u64);
        worker::answer([events, cpu, up as u64, kib]);
    }
}

pub fn run(table: &mut Table) {
    let [few, many] = FLEETS.map(|robots| {
        let [silent, busy] =
            [true, false].map(|is_silent| Fleet { robots, is_silent, port: free_port() }.costs());
        [
            silent.cpu_micros_a_second / robots as f64,
            (busy.cpu_micros_a_second - silent.cpu_micros_a_second) / busy.events_a_second,
            silent.kib / robots as f64,
        ]
    });
    let rows = [
        ("a silent link, the server's CPU a second", "µs"),
        ("an event in a message of its own, the server's CPU", "µs"),
        ("a link, the server's memory", "KiB"),
    ];
    for ((work, unit), (few, many)) in rows.into_iter().zip(few.into_iter().zip(many)) {
        table.row(
            format!("Among {} robots: {work}", FLEETS[1]),
            format!("{many:.0} {unit}"),
            format!("among {}: {few:.0} {unit}", FLEETS[0]),
            format!("{:.2}", many / few),
            "at most 1",
        );
    }
}
