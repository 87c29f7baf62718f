//! Durable flows from the machine `edge` to the machine `server`.

use std::path::Path;
use std::process::ExitCode;

use bytes::Bytes;
use rhea::prelude::*;

/// Numbers for ever, to a file on each machine.
pub fn counter() -> ExitCode {
    let numbers = Stream::interval(millis(5)).name("numbers").on("edge");
    let local = numbers.sink(files::jsonl("local.jsonl")).name("local").on("edge");
    let remote = numbers.sink(files::jsonl("remote.jsonl")).name("remote").on("server");
    Flow::new("counter", [local, remote]).main()
}

/// `MEGABYTES` items of a megabyte each, once the file `go` has joined `waiting`. The server writes the number
/// of each that is intact, and each machine prints its peak memory in kB.
pub fn megabytes() -> ExitCode {
    let count: u32 = std::env::var("MEGABYTES").unwrap().parse().unwrap();
    // Not a power of two, as few real items are.
    let payload = |n: u32| Bytes::from(vec![n as u8; 1_000_000]);
    let ticks = Stream::interval(millis(20)).on("edge");
    let ticks = ticks.inspect(|_| std::fs::write("waiting", "").unwrap()).on("edge");
    let go = ticks.filter(|_| Path::new("go").exists()).on("edge");
    let numbers = go.first().name("go").on("edge").flat_map(move |_| 0..count).name("numbers");
    let items = numbers.on("edge").map(move |n| (n, payload(n))).name("items").on("edge");
    let made = items.map(|(n, _)| n).on("edge").sink(files::jsonl("local.jsonl"));
    let intact = items.map(move |(n, bytes)| (bytes == payload(n)).then_some(n)).on("server");
    let stored = intact.sink(files::jsonl("remote.jsonl")).name("remote").on("server");
    let code = Flow::new("megabytes", [made.name("local").on("edge"), stored]).main();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    println!("{}", peak.trim().trim_end_matches(" kB"));
    code
}
