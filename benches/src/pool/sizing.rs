//! What an event and a robot's link cost each server. The machines are in this process, over QUIC
//! on loopback, and their CPU time is told apart by the names of their threads.

use std::time::{Duration, Instant};

use rhea::prelude::*;
use rhea::{Args, Running, config};
use tokio::runtime::{Builder, Runtime};

use super::{resident_mib, window_marks};
use crate::table::Table;
use crate::transport::free_port;
use crate::windows::reading;

const SETTLE: Duration = secs(3);
const WATCH: Duration = secs(4);

/// Some machines whose I/O shares one thread, which is named after the first.
struct Machines {
    running: Vec<Running>,
    runtime: Runtime,
}

impl Machines {
    fn start(flow: &Flow, names: &[impl AsRef<str>]) -> Self {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name(names[0].as_ref()).enable_all().build();
        let runtime = runtime.expect("tokio starts");
        let start = |name: &str| {
            let mut args = Args::default();
            args.machine = Some(name.into());
            runtime.block_on(flow.clone().args(args).start()).expect("the machine starts")
        };
        Self { running: names.iter().map(|name| start(name.as_ref())).collect(), runtime }
    }

    fn items_in(&self, node: &str) -> u64 {
        self.running[0].status().node(node).expect("the flow runs").items_in
    }

    fn stop(self) {
        self.running.iter().for_each(Running::stop);
        for machine in self.running {
            self.runtime.block_on(machine.wait()).expect("the machine stops cleanly");
        }
    }
}

/// The CPU nanoseconds so far of the threads whose names begin with one of `prefixes`.
fn cpu_of(prefixes: &[&str]) -> f64 {
    let threads = std::fs::read_dir("/proc/self/task").expect("this is Linux").flatten();
    let nanos = threads.filter_map(|thread| {
        let read = |file| std::fs::read_to_string(thread.path().join(file)).ok();
        read("comm").filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))?;
        read("schedstat")?.split(' ').next()?.parse::<f64>().ok()
    });
    nanos.sum()
}

/// By how much each of `figures` grows in a second, once the flow has settled.
fn rates<const N: usize>(figures: impl Fn() -> [f64; N]) -> [f64; N] {
    std::thread::sleep(SETTLE);
    let (started, before) = (Instant::now(), figures());
    std::thread::sleep(WATCH);
    let (after, seconds) = (figures(), started.elapsed().as_secs_f64());
    std::array::from_fn(|at| (after[at] - before[at]) / seconds)
}

fn over_quic(sink: rhea::Terminal, machines: &str) -> Flow {
    let config = format!(
        "coordinator = 'head'\n[strategies]\ndistribution = 'quic'\nevaluation = 'timely'\n\
         profiler = 'static'\n\
         [machines.head]\naddress = '127.0.0.1:{}'\nskills = ['compute']\nthreads = 1\n{machines}",
        free_port()
    );
    Flow::new("sizing", [sink]).config(config::parse(&config).expect("the configuration is valid"))
}

pub fn run(table: &mut Table) {
    events(table);
    [25, 100].into_iter().for_each(|robots| links(table, robots));
}

/// An edge machine floods a pool of two, each with one worker.
fn events(table: &mut Table) {
    let readings = Stream::from_iter_fn(|| (0..).map(reading)).on("edge");
    let machines = format!(
        "[machines.member]\naddress = '127.0.0.1:{}'\nskills = ['compute']\nthreads = 1\n[machines.edge]",
        free_port()
    );
    let flow = over_quic(window_marks(&readings).for_each(drop), &machines);
    let [head, member, edge] = ["head", "member", "edge"].map(|it| Machines::start(&flow, &[it]));
    // Timely names each of its network threads after the other process.
    let [events, on_head, on_member] = rates(|| {
        let on_head = cpu_of(&["head", "timely:send-1", "timely:recv-1"]);
        let on_member = cpu_of(&["member", "timely:send-0", "timely:recv-0"]);
        [head.items_in("partitioned") as f64, on_head, on_member]
    });
    let status = head.running[0].status();
    let plan = status.node("partitioned").expect("the flow runs");
    assert_eq!(plan.machine, "head");
    let total: u64 = plan.workers.iter().map(|worker| worker.items_in).sum();
    let share = plan.workers[1].items_in as f64 / total as f64;
    let link = status.links.iter().find(|link| link.from == "edge").expect("the edge has a link");
    for (work, figure) in [
        ("A pool's head, CPU an event of a full batch", format!("{:.0} ns", on_head / events)),
        (
            "Its other machine, CPU an event that it gets",
            format!("{:.0} ns", on_member / events / share),
        ),
        ("That event on a link", format!("{:.0} bytes", link.bytes as f64 / link.items as f64)),
    ] {
        table.row(work, figure, "", "", "");
    }
    [edge, member, head].into_iter().for_each(Machines::stop);
}

/// Robots that send nothing, and robots whose every event is a message of its own.
fn links(table: &mut Table, robots: usize) {
    let names: Vec<_> = (0..robots).map(|number| format!("robot-{number}")).collect();
    let machines: String =
        names.iter().map(|it| format!("[machines.{it}]\nskills = ['robot']\n")).collect();
    let measure = |ticks: Stream<u64>| {
        let gathered = ticks.map(reading).on_each("robot").gather();
        let spread = gathered.key_by(|it| it.machine.clone()).partitioned("compute");
        let counts = spread.window(Window::tumbling(secs(1))).aggregate(agg::count());
        let (flow, before) = (over_quic(counts.for_each(drop), &machines), resident_mib());
        let (head, fleet) = (Machines::start(&flow, &["head"]), Machines::start(&flow, &names));
        let [events, cpu] = rates(|| [head.items_in("partitioned") as f64, cpu_of(&["head"])]);
        let up = head.running[0].status().machines.into_iter().filter(|it| it.state == "up");
        assert_eq!(up.count(), robots + 1, "not every robot has joined");
        let memory = resident_mib() - before;
        [fleet, head].into_iter().for_each(Machines::stop);
        (events, cpu, memory)
    };
    let (_, idle, memory) = measure(Stream::never());
    let (events, busy, _) = measure(Stream::interval(millis(100)));
    let (among, robots) = (format!("Among {robots} robots"), robots as f64);
    for (work, figure) in [
        (
            "a silent robot's link, the server's CPU a second",
            format!("{:.0} µs", idle / robots / 1e3),
        ),
        ("its memory at both ends together", format!("{:.2} MiB", memory / robots)),
        (
            "an event in a message of its own, the server's CPU",
            format!("{:.0} µs", (busy - idle) / events / 1e3),
        ),
    ] {
        table.row(format!("{among}: {work}"), figure, "", "", "");
    }
}
