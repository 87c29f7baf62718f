//! The flows that tests run and deploy as programs. `TEST_FLOW` picks one.

#[path = "../../../../../cli/src/new/template/main.rs"]
mod template;

use std::io::{Read, Seek, SeekFrom};
use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;

#[derive(Parser)]
struct Options {
    /// Printed on stdout as JSON, with the variable `SAY`
    #[arg(long, allow_hyphen_values = true)]
    say: Vec<String>,
    /// How many numbered lines to print at the start
    #[arg(long, default_value_t = 0)]
    chatter: usize,
    /// Pass the check, and then fail
    #[arg(long)]
    crash: bool,
    #[command(flatten)]
    rhea: rhea::Args,
}

pub fn main(name: &str) -> ExitCode {
    if name == "template" {
        return template::main();
    }
    let options = Options::parse();
    if std::env::var_os("RHEA_CHECK_STATE").is_none() {
        assert!(!options.crash, "told to crash");
        (0..options.chatter).for_each(|line| println!("{line:099}"));
        println!("{}", serde_json::json!({ "say": options.say, "SAY": std::env::var("SAY").ok() }));
    }
    let sinks = match name {
        "tally" => vec![tally()],
        "limit" => vec![limit()],
        "stalls" => stalls(),
        "burst" => vec![burst()],
        other => panic!("there is no flow {other:?}"),
    };
    Flow::new(name, sinks).args(options.rhea).main()
}

/// Stands in for a change of the code: a digit appended to the binary, or else 1.
fn edition() -> u8 {
    let mut binary = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
    let mut last = [0];
    binary.seek(SeekFrom::End(-1)).and_then(|_| binary.read_exact(&mut last)).unwrap();
    if last[0].is_ascii_digit() { last[0] - b'0' } else { 1 }
}

/// Both machines count ticks. A row has the edge's count and edition, then the server's.
fn tally() -> rhea::Terminal {
    let edition = edition();
    let ticks = Stream::interval(millis(100)).name("ticks").needs("sensors");
    let counts = ticks.scan(0u64, |count, _| count + 1).name("count").needs("sensors");
    let counts = counts.map(move |count| (count, edition)).name("sign").needs("sensors");
    let rows = if edition == 3 {
        // Its state is not that of the other editions.
        let seen = counts.scan(String::new(), |_, (count, _)| count.to_string());
        seen.name("recount").needs("store").map(|_| [0; 4])
    } else {
        let row = move |[_, _, seen, _]: [u64; 4], (count, from): (u64, u8)| {
            [count, from.into(), seen + 1, edition.into()]
        };
        counts.scan([0; 4], row).name("recount").needs("store")
    };
    rows.sink(files::jsonl("tally.jsonl")).name("rows").needs("store")
}

/// Prints each value of a register as the edge sees it.
fn limit() -> rhea::Terminal {
    let limit = rhea::replica::declare("limit", rhea::crdt::LwwRegister::new(30.0));
    let seen = Stream::interval(millis(100)).needs("sensors").with_value(&limit).needs("sensors");
    seen.map(|(_, limit)| limit).distinct_until_changed().sink(files::jsonl("-")).needs("store")
}

/// Every way to be stuck but a link that is down, and a link that a test can take down.
fn stalls() -> Vec<rhea::Terminal> {
    let ticks = |name, skill| Stream::interval(millis(100)).name(name).needs(skill);
    let door = files::read_jsonl::<u64>("-").name("door").needs("store");
    let second = |tick: &u64| Timestamp::from_secs(*tick as i64);
    let both = ticks("clock", "store").event_time(second, secs(0));
    let both = both.merge(door.event_time(second, secs(0)).name("door_time"));
    let counts = both.window(Window::tumbling(secs(1))).aggregate(agg::count()).name("per_second");
    let block = |_| loop {
        std::thread::park();
    };
    vec![
        counts.needs("store").for_each(drop).needs("store"),
        ticks("beat", "sensors").for_each(drop).name("pulse").needs("store"),
        ticks("jobs", "archive").for_each(block).name("tape").needs("archive"),
    ]
}

/// Takes 64 MiB, and frees all but a few blocks, which keep the heap from shrinking by itself.
fn burst() -> rhea::Terminal {
    let first = Stream::interval(millis(100)).filter(|tick| *tick == 0);
    first.for_each(|_| {
        let blocks = Vec::from_iter((0..65_536).map(|_| vec![1u8; 1024]));
        std::hint::black_box(Vec::from_iter(blocks.into_iter().step_by(1024)).leak());
        println!("freed");
    })
}
