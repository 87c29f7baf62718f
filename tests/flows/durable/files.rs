//! File sources go on where they were, and file sinks hold each item once.

use std::fs;
use std::path::Path;

use rhea::files::Reader;
use rhea::mcap::{self, McapSink};
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea::{RunError, Terminal};
use serde::{Deserialize, Serialize};

use super::alone;

pub const ROWS: u32 = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    n: u32,
    pub room: String,
}

pub fn rows() -> Vec<Row> {
    (0..ROWS).map(|n| Row { n, room: format!("room{}", n / 40 + n % 2) }).collect()
}

pub fn write(rows: Vec<Row>, sink: impl rhea::adapter::Sink<Row>) {
    let sink = Stream::from_iter(rows).sink(sink);
    Flow::new("setup", [sink]).config(Default::default()).run().unwrap();
}

pub fn read(path: &Path) -> Stream<Row> {
    match path.to_str().unwrap() {
        name if name.ends_with(".mcap") => mcap::Reader::new(path).topic("/rows").items().into(),
        name if name.contains(".jsonl") => Reader::jsonl(path).rows().into(),
        _ => Reader::csv(path).rows().into(),
    }
}

/// A row each 10 ms.
fn paced(rows: &Stream<Row>) -> Stream<Row> {
    rows.zip(Stream::interval(millis(10)).name("beat")).name("paced").map(|(row, _)| row)
}

/// Runs to the end, through a crash or a stop at about every tenth row. Returns how many there were.
fn disturbed(directory: &Path, sinks: &[Terminal]) -> Result<usize, RunError> {
    let flow = Flow::new("files", sinks.to_vec()).config(alone(directory));
    let (mut fleet, mut faults) = (Simulation::new(3), 0);
    fleet.start("robot", &flow)?;
    while !fleet.run_to_end(millis(40 + faults as u64 * 37 % 130)) {
        faults += 1;
        assert!(faults < 1000, "it gets nowhere");
        if faults % 4 == 0 {
            fleet.stop("robot");
            assert!(fleet.run_to_end(minutes(1)));
            fleet.outcome("robot").unwrap()?;
        }
        fleet.restart("robot")?;
    }
    fleet.outcome("robot").unwrap().map(|_| faults)
}

/// The rows of the files in `directory`, in order of name.
pub fn all_in(directory: &Path) -> Vec<Row> {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.metadata().unwrap().len() > 0);
    paths.sort();
    paths.iter().flat_map(|path| read(path).to_vec().unwrap()).collect()
}

#[test]
fn sources_of_every_format_resume_one_after_another() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    let names = ["a.csv", "b.tsv.gz", "c.jsonl", "d.jsonl.gz", "e.mcap"];
    for (name, part) in names.into_iter().zip(rows().chunks(60)) {
        match name {
            "e.mcap" => write(part.into(), McapSink::new(path(name)).topic("/rows")),
            "a.csv" | "b.tsv.gz" => write(part.into(), files::csv(path(name))),
            _ => write(part.into(), files::jsonl(path(name))),
        }
    }
    let with_reject = fs::read_to_string(path("a.csv")).unwrap().replace("\n31,", "\nbad,row\n31,");
    fs::write(path("a.csv"), with_reject).unwrap();
    // Each is held to the pace of the rest, or it would be read whole between two commits.
    let slowed = |name| {
        read(&path(name))
            .name(name)
            .apply(super::own::Gap::new(millis(10)))
            .name(format!("gap {name}"))
    };
    let all = Stream::concat_all(names.map(slowed)).name("all");
    let faults = disturbed(directory.path(), &[all.sink(files::jsonl(path("out.jsonl")))]).unwrap();
    assert!(faults >= 20, "{faults}");
    assert_eq!(read(&path("out.jsonl")).to_vec().unwrap(), rows());
}

#[test]
fn every_file_sink_holds_each_item_once() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::create_dir(path("parts")).unwrap();
    write(
        vec![Row { n: 999, room: "former".into() }],
        McapSink::new(path("out.mcap")).topic("/rows"),
    );
    let stream = paced(&Stream::from_iter(rows()));
    let pictures = files::each(path("whole"), "{}.jsonl", |row: &Row| [format!("{:03}", row.n)]);
    let sinks = [
        stream.sink(files::csv(path("out.csv"))).name("table"),
        stream.sink(files::jsonl(path("out.jsonl.gz"))).name("compressed"),
        stream.sink(files::rotating(path("parts/log.csv.gz")).max_bytes(200)).name("parts"),
        stream
            .sink(files::each(path("rooms"), "{}.jsonl", |row: &Row| [row.room.clone()]))
            .name("rooms"),
        stream.sink(pictures.contents(|row| serde_json::to_vec(row).unwrap())).name("whole"),
        stream.sink(McapSink::new(path("out.mcap")).topic("/rows")).name("recorded"),
        stream.map(|row| row.n).sink(McapSink::new(path("out.mcap")).topic("/n")).name("numbers"),
    ];
    assert!(disturbed(directory.path(), &sinks).unwrap() >= 20);
    for name in ["out.csv", "out.jsonl.gz", "out.mcap"] {
        assert_eq!(read(&path(name)).to_vec().unwrap(), rows(), "{name}");
    }
    let numbers = mcap::Reader::new(path("out.mcap")).topic("/n").items::<u32>();
    assert_eq!(numbers.to_vec().unwrap(), Vec::from_iter(0..ROWS));
    assert_eq!(all_in(&path("parts")), rows());
    assert_eq!(all_in(&path("whole")), rows());
    let mut by_room = rows();
    by_room.sort_by_key(|row| row.room.clone());
    assert_eq!(all_in(&path("rooms")), by_room);
}

#[test]
fn a_file_that_changed_underneath_is_refused_by_name_until_it_is_put_back() {
    type Change = fn(Vec<Row>) -> Vec<Row>;
    let edited: Change =
        |rows| rows.into_iter().map(|row| Row { n: row.n.max(1), ..row }).collect();
    let shortened: Change = |rows| rows[..3].into();
    let grown: Change = |rows| [&rows[..], &rows[..5]].concat();
    for name in ["in.csv.gz", "in.mcap"] {
        let directory = tempfile::tempdir().unwrap();
        let (input, output) = (directory.path().join(name), directory.path().join("out.jsonl"));
        let put = |rows| match name {
            "in.mcap" => write(rows, McapSink::new(&input).topic("/rows")),
            _ => write(rows, files::csv(&input)),
        };
        put(rows());
        let slow = read(&input).name("input").apply(super::own::Gap::new(millis(10))).name("gap");
        let sink = slow.sink(files::jsonl(&output)).name("output");
        let mut fleet = Simulation::new(1);
        fleet.start("robot", &Flow::new("files", [sink]).config(alone(directory.path()))).unwrap();
        fleet.run_for(secs(1));
        fleet.crash("robot");
        let mut outcome = || {
            fleet.restart("robot").unwrap();
            assert!(fleet.run_to_end(minutes(1)));
            fleet.outcome("robot").unwrap().map_err(|error| error.error().clone())
        };
        for change in [edited, shortened] {
            put(change(rows()));
            let error = outcome().unwrap_err();
            assert_eq!(error.node(), Some("input"), "{error}");
            assert!(error.cause().contains(&format!("{name}` has changed")), "{error}");
        }
        put(grown(rows()));
        let written = fs::read(&output).unwrap();
        fs::write(&output, &written[..100]).unwrap();
        let error = outcome().unwrap_err();
        assert_eq!(error.node(), Some("output"), "{error}");
        assert!(error.cause().contains("out.jsonl` no longer holds"), "{error}");
        assert!(error.to_string().contains("`--discard-state output`"), "{error}");
        fs::write(&output, written).unwrap();
        outcome().unwrap();
        assert_eq!(read(&output).to_vec().unwrap(), grown(rows()));
    }
}

#[test]
fn a_file_that_is_half_read_does_not_go_on_by_another_column() {
    let directory = tempfile::tempdir().unwrap();
    let (input, output) = (directory.path().join("in.csv"), directory.path().join("out.jsonl"));
    let table: String = (0..ROWS).map(|n| format!("{n},{}\n", n + 1000)).collect();
    fs::write(&input, format!("heat,damp\n{table}")).unwrap();
    let flow = |column: &str| {
        let values = Reader::csv(&input).values(column).map(|value| value as u32);
        let slow = values.apply(super::own::Gap::new(millis(10))).name("gap");
        Flow::new("files", [slow.sink(files::jsonl(&output))]).config(alone(directory.path()))
    };
    let mut fleet = Simulation::new(1);
    fleet.start("robot", &flow("heat")).unwrap();
    fleet.run_for(secs(1));
    fleet.crash("robot");
    let mut outcome = |column: &str| {
        fleet.start("robot", &flow(column)).unwrap();
        assert!(fleet.run_to_end(minutes(1)));
        fleet.outcome("robot").unwrap().map_err(|error| error.error().clone())
    };
    let error = outcome("damp").unwrap_err();
    assert!(error.cause().contains(r#"["heat"], and would go on by ["damp"]"#), "{error}");
    outcome("heat").unwrap();
    let expected: String = (0..ROWS).map(|n| format!("{n}\n")).collect();
    assert_eq!(fs::read_to_string(&output).unwrap(), expected);
}
