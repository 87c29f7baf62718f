//! The robot examples: their logic in virtual time on recordings, and each as a program.

#[allow(dead_code)]
#[path = "../../../../../examples/camera/mod.rs"]
mod camera;
#[path = "../../../../../examples/control_panel/faces.rs"]
mod faces;
#[path = "../../../../../examples/hospital_guide/guide.rs"]
#[allow(dead_code)]
mod guide;
#[path = "../../../../../examples/surveillance/motion.rs"]
mod motion;
#[path = "../../../../../examples/control_panel/panel.rs"]
mod panel;
#[path = "../../../../../examples/surveillance/demo.rs"]
mod yard;

mod control_panel;
mod hospital_guide;
mod patterns;
mod surveillance;

use std::os::unix::process::CommandExt;
use std::process::Command;

use rhea::Endpoint;
use rhea_system_tests::parts::helper;
use rhea_system_tests::process::{Exit, Process};
use rhea_system_tests::shared::shared;
use tempfile::TempDir;

/// Runs an example to its end, in a directory of its own.
fn run(example: &str, arguments: &[&str]) -> (Exit, TempDir) {
    let (directory, mut command) = (TempDir::new().unwrap(), Command::new(helper("applications")));
    command.arg0(example).args(arguments).current_dir(directory.path());
    (Process::start(&mut command).wait(), directory)
}

fn recorded(name: &str, topic: &str) -> Option<Endpoint> {
    Some(Endpoint::Mcap {
        path: shared(&format!("data/mcap/{name}.mcap"))?,
        topic: Some(topic.into()),
    })
}
