//! The `sensors` example, run as a user runs it.

mod faults;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod heap;
mod messages;
mod naive;
mod outputs;
mod pool;
mod real_files;
mod running;

use std::process::Command;

use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Exit, Process};
use serde_json::Value;
use tempfile::TempDir;

/// A directory to run in.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One whose `rhea.toml` has the machines `edge` and `server`, joined by Zenoh.
    fn with_two_machines() -> Self {
        Self::listening_at(&free_address())
    }

    fn listening_at(address: &str) -> Self {
        let config = format!(
            "coordinator = 'server'\n[strategies]\ndistribution = 'zenoh'\n\
             [machines.server]\naddress = '{address}'\nskills = ['store']\n\
             [machines.edge]\nskills = ['sensors']\n"
        );
        Self::new().with("rhea.toml", config)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn report(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `flags` are split at spaces.
    fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sensors"));
        command.current_dir(self.0.path()).args(flags.split_whitespace());
        command
    }

    fn start(&self, flags: &str) -> Process {
        Process::start(&mut self.command(flags))
    }

    #[track_caller]
    fn run(&self, flags: &str) -> Exit {
        self.start(flags).wait()
    }
}

/// The flags for [`THREE_ROWS`] as `in.csv`.
const FLAGS: &str = "--input in.csv --time t --value v --window 10s";
const THREE_ROWS: &str = "t,v\n1,5\n2,6\n11,7\n";
const FIRST_WINDOW: &str = r#"{"key":"","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:10Z","count":2,"mean":5.5,"min":5.0,"max":6.0}"#;
const SECOND_WINDOW: &str = r#"{"key":"","start":"1970-01-01T00:00:10Z","end":"1970-01-01T00:00:20Z","count":1,"mean":7.0,"min":7.0,"max":7.0}"#;

/// A row a second, for `seconds`.
fn many_rows(seconds: u32) -> String {
    (0..seconds).fold("t,v\n".into(), |text, second| text + &format!("{second},1\n"))
}
