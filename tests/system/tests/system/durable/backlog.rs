//! A backlog on disk, while the uplink is down.

use rhea_system_tests::process::{Process, Signal};

use super::{Pair, numbers};

#[test]
fn a_machine_boots_with_its_uplink_down_and_its_backlog_is_never_overtaken() {
    let pair = Pair::over("quic");
    let (edge, mut server) = (pair.start("counter", "edge"), pair.start("counter", "server"));
    server.wait_until("the first numbers", |_| pair.lines("remote.jsonl") >= 10);
    drop((server, edge));

    let offline = || {
        let (mut edge, more) = (pair.start("counter", "edge"), pair.lines("local.jsonl") + 50);
        edge.wait_until("local output", |_| pair.lines("local.jsonl") >= more);
        edge
    };
    let delivered = pair.read("remote.jsonl");
    drop(offline());
    let edge = offline();
    assert_eq!(pair.read("remote.jsonl"), delivered);

    let (mut server, fresh) = (pair.start("counter", "server"), pair.lines("local.jsonl") + 100);
    server.wait_until("the backlog and what follows", |_| pair.lines("remote.jsonl") >= fresh);
    edge.signal(Signal::TERM);
    edge.wait().assert(0, &[]);
    let all = numbers(pair.lines("local.jsonl"));
    assert_eq!((pair.read("local.jsonl"), pair.read("remote.jsonl")), (all.clone(), all));
}

#[test]
fn a_gigabyte_drains_in_order_through_little_memory() {
    const MEGABYTES: usize = 1000;
    let pair = Pair::over("zenoh");
    let start = |machine| {
        let mut flow = pair.flow("megabytes", machine);
        Process::start(flow.env("MEGABYTES", MEGABYTES.to_string()))
    };
    let (mut edge, server) = (start("edge"), start("server"));
    edge.wait_until("its plan", |_| pair.site.path("waiting").exists());
    drop(server);
    std::fs::write(pair.site.path("go"), "").unwrap();
    // In steps, each with a deadline of its own.
    let steps = || (100..=MEGABYTES).step_by(100);
    steps()
        .for_each(|count| edge.wait_until("the backlog", |_| pair.lines("local.jsonl") >= count));
    assert!(pair.site.path("edge/state.redb").metadata().unwrap().len() > 950_000_000);

    let mut server = start("server");
    steps().for_each(|count| {
        server.wait_until("its delivery", |_| pair.lines("remote.jsonl") >= count)
    });
    for process in [edge, server] {
        let peak_kb: usize = process.wait().assert(0, &[]).stdout.trim().parse().unwrap();
        println!("peak memory: {peak_kb} kB");
        assert!(peak_kb < 200_000, "{peak_kb} kB");
    }
    assert_eq!(pair.read("remote.jsonl"), numbers(MEGABYTES));
}
