//! What an event costs each server of a pool. The machines are in this process, and their CPU time
//! is told apart by the names of their threads.

use rhea::prelude::*;

use super::machines::{Machines, over_quic, rates};
use super::window_marks;
use crate::table::Table;
use crate::transport::free_port;
use crate::windows::reading;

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

/// An edge machine floods a pool of two, each with one worker.
pub fn run(table: &mut Table) {
    let readings = Stream::from_iter_fn(|| (0..).map(reading)).on("edge");
    let machines = format!(
        "[machines.member]\naddress = '127.0.0.1:{}'\nskills = ['compute']\nthreads = 1\n[machines.edge]",
        free_port()
    );
    let flow = over_quic(window_marks(&readings).for_each(drop), free_port(), &machines);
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
