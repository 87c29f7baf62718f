//! Recordings, against those of other tools and against Python's `mcap` package.

mod commands;
mod reading;
mod writing;

use std::path::Path;
use std::process::Command;

use rhea_system_tests::process::Process;
use rhea_system_tests::python::{peer, python};
use serde_json::Value;

/// The topic, time and value of each message.
pub fn read_by_python(file: &Path) -> Option<Vec<(String, i64, Value)>> {
    let exit = Process::start(Command::new(python()?).arg(peer("read_mcap.py")).arg(file)).wait();
    let lines = exit.assert(0, &[]).stdout.lines();
    Some(lines.map(|line| serde_json::from_str(line).unwrap()).collect())
}
