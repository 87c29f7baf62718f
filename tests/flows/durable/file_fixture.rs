//! The positions that file sources and sinks have stored in format 1 stay readable.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rhea::mcap::McapSink;
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea_core::durable::Entry;

use super::files::{ROWS, Row, all_in, read, rows, write};
use super::own::Gap;
use super::{alone, start_from, store_of};

/// The store, and the files by path, in postcard.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/files-1.state");
type Fixture = (Vec<Entry>, BTreeMap<PathBuf, Vec<u8>>);

const INPUTS: [&str; 3] = ["in.csv", "in.jsonl.gz", "in.mcap"];
const DIRECTORIES: [&str; 3] = [".", "parts", "rooms"];

/// Sinks store paths, which must be relative to hold anywhere. So this runs the calling test again,
/// as a process in an empty directory, and says whether this is that process.
fn is_in_own_directory() -> bool {
    const MARK: &str = "IN_OWN_DIRECTORY";
    if std::env::var_os(MARK).is_some() {
        DIRECTORIES.iter().for_each(|directory| fs::create_dir_all(directory).unwrap());
        return true;
    }
    let (directory, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args([thread.name().unwrap(), "--exact", "--include-ignored"]);
    let output = again.env(MARK, "1").current_dir(&directory).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
    false
}

fn flow() -> Flow {
    let [table, lines, recorded] = INPUTS.map(|name| {
        read(Path::new(name)).name(name).apply(Gap::new(millis(10))).name(format!("gap {name}"))
    });
    let rooms = files::each("rooms", "{}.jsonl", |row: &Row| [row.room.clone()]);
    let sinks = [
        table.sink(files::csv("out.csv")).name("table"),
        table.sink(files::rotating("parts/log.csv").max_bytes(400)).name("parts"),
        table.sink(rooms).name("rooms"),
        lines.sink(files::jsonl("out.jsonl.gz")).name("compressed"),
        recorded.sink(McapSink::new("out.mcap").topic("/rows")).name("recorded"),
    ];
    Flow::new("files", sinks).config(alone(Path::new(".")))
}

#[test]
fn every_file_source_and_sink_goes_on_from_format_1() {
    if !is_in_own_directory() {
        return;
    }
    let (store, files): Fixture = postcard::from_bytes(&fs::read(FIXTURE).unwrap()).unwrap();
    files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    let mut fleet = Simulation::new(1);
    // Parts are named by the time, and the new ones must sort last.
    fleet.run_for(minutes(1));
    start_from(&mut fleet, "robot", &flow(), store);
    assert!(fleet.run_to_end(minutes(1)));

    let status = fleet.outcome("robot").unwrap().unwrap();
    for name in INPUTS {
        let emitted = status.node(name).unwrap().items_out;
        assert!((1..u64::from(ROWS)).contains(&emitted), "{name} emitted {emitted}");
    }
    for name in ["out.csv", "out.jsonl.gz", "out.mcap"] {
        assert_eq!(read(Path::new(name)).to_vec().unwrap(), rows(), "{name}");
    }
    assert_eq!(all_in(Path::new("parts")), rows());
    let mut by_room = rows();
    by_room.sort_by_key(|row| row.room.clone());
    assert_eq!(all_in(Path::new("rooms")), by_room);
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    if !is_in_own_directory() {
        return;
    }
    write(rows(), files::csv(INPUTS[0]));
    write(rows(), files::jsonl(INPUTS[1]));
    write(rows(), McapSink::new(INPUTS[2]).topic("/rows"));
    let mut fleet = Simulation::new(1);
    fleet.start("robot", &flow()).unwrap();
    // Between two commits, so that the files hold more than the store says.
    fleet.run_for(millis(1234));
    fleet.crash("robot");
    let store = store_of(&fleet, "robot");
    let paths = DIRECTORIES.iter().flat_map(|it| fs::read_dir(it).unwrap());
    let paths = paths.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let files = paths.map(|path| (path.clone(), fs::read(path).unwrap()));
    let fixture: Fixture = (store, files.collect());
    fs::write(FIXTURE, postcard::to_stdvec(&fixture).unwrap()).unwrap();
}
