//! What an async source and a pipe have stored in format 1 stays readable.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rhea::adapter::{self, AsyncSource, Fault};
use rhea::operator::{KeyedState, State};
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea_core::durable::Entry;

use super::own::Gap;
use super::{alone, holds, start_from, store_of};

/// The store, in postcard.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sources-1.state");
const PAGE: u32 = 50;
const LEN: u32 = 3 * PAGE;

/// Its position has a plain value and a container, which are addressed differently.
struct Pages {
    next: u32,
    starts: KeyedState<String, u32>,
}

impl AsyncSource for Pages {
    type Item = u32;
    const LIVE: bool = false;

    async fn read(&mut self) -> Result<Option<Vec<u32>>, Fault> {
        let start = self.starts.get(&"next".to_owned()).copied().unwrap_or(0);
        assert_eq!(start, self.next * PAGE);
        self.next += 1;
        self.starts.insert("next".into(), start + PAGE);
        Ok((start < LEN).then(|| (start..start + PAGE).collect()))
    }

    fn state(&mut self, state: &mut State<'_>) -> rhea::Result<()> {
        state.value("next", &mut self.next)?;
        state.keyed("starts", &mut self.starts)
    }
}

/// Each source's items come out as one list at its end. The pipe brings `piped`.
fn flow(directory: &Path, piped: Range<u32>, lists: &[Recorder<Vec<u32>>; 2]) -> Flow {
    let pipe = directory.join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let pages = adapter::source(|| Pages { next: 0, starts: KeyedState::new() });
    let sources = [("pages", Stream::from_source(pages)), ("pipe", files::read_jsonl(&pipe))];
    std::thread::spawn(move || fs::write(pipe, String::from_iter(piped.map(|n| format!("{n}\n")))));
    let sinks = sources.into_iter().zip(lists).map(|((name, source), list)| {
        let slow = source.name(name).apply(Gap::new(millis(100))).name(format!("{name} gap"));
        let all = slow.fold(Vec::new(), |all, n| [all, vec![n]].concat());
        all.name(format!("{name} so far")).sink(list.clone()).name(format!("{name} list"))
    });
    Flow::new("sources", sinks).config(alone(directory))
}

/// A pipe is read by a thread, which virtual time does not wait for.
fn run_until(fleet: &mut Simulation, condition: impl Fn(&Simulation) -> bool) {
    let began = Instant::now();
    while !fleet.run_until(millis(10), &condition) {
        assert!(began.elapsed() < minutes(2), "it waited in vain");
        std::thread::yield_now();
    }
}

fn is_midway(store: &[Entry]) -> bool {
    let fields =
        [("pages", "position"), ("pages", "unsent"), ("pipe", "unsent"), ("pipe so far", "state")];
    fields.iter().all(|(node, field)| holds(store, node, field))
}

#[test]
fn an_async_source_and_a_pipe_go_on_from_format_1() {
    let store: Vec<Entry> = postcard::from_bytes(&fs::read(FIXTURE).unwrap()).unwrap();
    assert!(is_midway(&store));
    let (directory, lists) = (tempfile::tempdir().unwrap(), [Recorder::new(), Recorder::new()]);
    let mut fleet = Simulation::new(1);
    start_from(&mut fleet, "robot", &flow(directory.path(), PAGE..LEN, &lists), store);
    run_until(&mut fleet, |fleet| fleet.outcome("robot").is_some());

    let status = fleet.outcome("robot").unwrap().unwrap();
    assert!(status.node("pages").unwrap().items_out < LEN.into());
    assert_eq!(
        lists.map(|list| list.items()),
        [[Vec::from_iter(0..LEN)], [Vec::from_iter(0..LEN)]]
    );
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    let (directory, lists) = (tempfile::tempdir().unwrap(), [Recorder::new(), Recorder::new()]);
    let mut fleet = Simulation::new(1);
    fleet.start("robot", &flow(directory.path(), 0..PAGE, &lists)).unwrap();
    run_until(&mut fleet, |fleet| is_midway(&store_of(fleet, "robot")));
    fs::write(FIXTURE, postcard::to_stdvec(&store_of(&fleet, "robot")).unwrap()).unwrap();
}
