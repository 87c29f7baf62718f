//! Two computers, and a project to deploy to them.

use std::path::PathBuf;
use std::process::Command;

use rhea_system_tests::computer::Computer;
use rhea_system_tests::network::{Network, Side};
use rhea_system_tests::parts::helper;
use rhea_system_tests::process::Exit;
use rhea_system_tests::site::Site;
use serde_json::Value;

use super::{finish, json};

pub struct Lab<'a> {
    network: &'a Network,
    pub site: Site,
    /// `rack` to ssh. The command itself runs on its side of the cable.
    pub rack: Computer<'a>,
    /// `rover` to ssh.
    pub rover: Computer<'a>,
}

impl<'a> Lab<'a> {
    /// Both computers are off.
    pub fn new(network: &'a Network) -> Option<Self> {
        let (rack, rover) =
            (Computer::new(network, Side::Left)?, Computer::new(network, Side::Right)?);
        let site = Site::new("");
        std::fs::write(site.path("ssh_config"), rack.entry("rack") + &rover.entry("rover"))
            .unwrap();
        Some(Self { network, site, rack, rover })
    }

    /// Makes `program` in the project that edition of the test flows.
    pub fn build(&self, edition: u8) -> PathBuf {
        let mut binary = std::fs::read(helper("applications")).unwrap();
        binary.push(b'0' + edition);
        std::fs::write(self.site.path("program"), binary).unwrap();
        self.site.path("program")
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.network.command(Side::Left, helper("rhea-command"));
        command.args(arguments).current_dir(self.site.path(""));
        command
    }

    pub fn rhea(&self, arguments: &[&str]) -> Exit {
        finish(self.command(arguments))
    }

    /// The result of a command that must succeed.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        json(self.rhea(&[arguments, &["--format", "json"]].concat()))
    }

    /// The status, whether or not anything runs.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.rhea(&["status", "--format", "json"]).stdout).unwrap()
    }
}
