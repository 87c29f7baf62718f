//! Where a test follows a page as its reader would: a directory, and a shell in a network namespace,
//! so that the page's own ports and addresses can be used.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use rhea_system_tests::network::{Network, Side};
use rhea_system_tests::parts::helper;
use rhea_system_tests::process::{Exit, Process};
use serde_json::Value;
use tempfile::TempDir;

use super::page::{Block, Page};

/// Whatever runs at it is killed when it is dropped.
pub struct Desk {
    pub network: Network,
    root: TempDir,
    unread: RefCell<VecDeque<Block>>,
}

impl Desk {
    /// Runs `reader`, who must take every block of the page that needs a desk.
    pub fn follow(page: Page, reader: impl FnOnce(&Self) -> Option<()>) {
        let Some(network) = Network::new() else { return };
        let unread = RefCell::new(page.blocks.into());
        let desk = Self { network, root: TempDir::new().unwrap(), unread };
        fs::create_dir(desk.root.path().join("work")).unwrap();
        fs::create_dir(desk.path("../bin")).unwrap();
        symlink(helper("rhea-command"), desk.path("../bin/rhea")).unwrap();
        symlink(helper("applications"), desk.path("../bin/cargo")).unwrap();
        if reader(&desk).is_some() {
            assert_eq!(desk.next_place(), None, "nothing checks this block");
        }
    }

    /// Where the next block to take is.
    pub fn next_place(&self) -> Option<String> {
        self.unread.borrow().iter().find(|block| block.needs_desk()).map(|it| it.place.clone())
    }

    /// The text of the next block. A configuration on the way to it becomes `rhea.toml`.
    #[track_caller]
    pub fn take(&self, language: &str) -> String {
        loop {
            let block = self.unread.borrow_mut().pop_front().expect("the page has another block");
            if block.is_configuration() {
                self.write("rhea.toml", &block.text);
            } else if block.needs_desk() {
                println!("{}", block.place);
                assert_eq!(block.language, language);
                return block.text;
            }
        }
    }

    /// Starts the next block of commands.
    #[track_caller]
    pub fn start(&self) -> Process {
        self.shell(&self.take("sh"))
    }

    /// Runs it to its end, which must be a success.
    #[track_caller]
    pub fn run(&self) -> Exit {
        succeeds(self.start())
    }

    /// Checks that each line of the next block has the fields of some line that was `printed`.
    #[track_caller]
    pub fn compare(&self, printed: &str) {
        let shape = |line| fields(&serde_json::from_str(line).expect(line));
        let shapes = Vec::from_iter(printed.lines().map(shape));
        for sample in self.take("json").lines() {
            let sample = fields(&serde_json::from_str(sample).unwrap());
            assert!(shapes.contains(&sample), "no {sample} in:\n{printed}");
        }
    }

    /// Starts a script, which fails if any of its commands does, in the background too.
    pub fn shell(&self, script: &str) -> Process {
        let script = format!("{script}\nfor job in $(jobs -p); do wait $job; done");
        let path = format!("{}:{}", self.path("../bin").display(), std::env::var("PATH").unwrap());
        let kept = ["HOME", "CARGO_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        let mut bash = self.network.command(Side::Left, "bash");
        bash.env_clear().envs(kept.into_iter().flatten());
        bash.env("PATH", path + ":/usr/sbin:/sbin").env("ROS_HOME", self.root.path());
        bash.env("MANUAL_TESTS", std::env::current_exe().unwrap());
        bash.args(["-euo", "pipefail", "-c", &script]).current_dir(self.path("")).process_group(0);
        Process::start(&mut bash)
    }

    /// Starts a server that the page takes for granted, and waits until it listens at `port`.
    pub fn serve(&self, script: &str, port: u16) -> Process {
        let mut server = self.shell(script);
        let call = format!(": </dev/tcp/127.0.0.1/{port}");
        server.wait_until(script, |_| self.shell(&call).wait().code == Some(0));
        server
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.path().join("work").join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Puts a script first on the `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        let file = format!("../bin/{name}");
        self.write(&file, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(&file), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.network.kill_all(Side::Left);
    }
}

#[track_caller]
pub fn succeeds(commands: Process) -> Exit {
    let exit = commands.wait();
    exit.assert(0, &[]);
    exit
}

/// Presses Ctrl-C, after which the commands must end well.
#[track_caller]
pub fn interrupt(commands: Process) -> Exit {
    commands.interrupt_group();
    succeeds(commands)
}

/// `value` with nothing left but the names of its fields.
fn fields(value: &Value) -> Value {
    let named = value.as_object().into_iter().flatten();
    named.map(|(name, value)| (name.clone(), fields(value))).collect()
}
