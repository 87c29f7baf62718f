//! The `rhea` command, from a new project to a deployed fleet.

mod deploy;
mod here;
mod lab;
mod new;
mod service;

use std::process::Command;
use std::time::{Duration, Instant};

use rhea_system_tests::parts::helper;
use rhea_system_tests::process::{Exit, Process};
use rhea_system_tests::site::Site;
use serde_json::Value;

/// `rhea` with these arguments, in the directory of `site`.
fn rhea(site: &Site, arguments: &[&str]) -> Command {
    let mut command = Command::new(helper("rhea-command"));
    command.args(arguments).current_dir(site.path(""));
    command
}

fn finish(mut command: Command) -> Exit {
    Process::start(&mut command).wait()
}

/// What a command that succeeded has printed.
#[track_caller]
fn json(exit: Exit) -> Value {
    assert_eq!(exit.code, Some(0), "{}\n{}", exit.stdout, exit.stderr);
    serde_json::from_str(&exit.stdout).unwrap()
}

/// One field of each element of a list.
fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().into_iter().flatten().map(|row| row[field].clone()).collect()
}

/// The first result of `look` that `is_right`.
#[track_caller]
fn eventually<T: std::fmt::Debug>(mut look: impl FnMut() -> T, is_right: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let seen = look();
        if is_right(&seen) {
            return seen;
        }
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "waited in vain, and last saw {seen:?}"
        );
        std::thread::sleep(Duration::from_millis(200));
    }
}
