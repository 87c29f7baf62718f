//! ROS 1 against rosmaster and rospy on loopback, and ROS 2 against Cyclone DDS across a cable.

mod both;
mod hospital_guide;
mod ros1;
mod ros2;

use std::ffi::OsStr;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use rhea_system_tests::network::{Network, Side};
use rhea_system_tests::parts::{helper, installed};
use rhea_system_tests::ports::free_port;
use rhea_system_tests::process::Process;
use rhea_system_tests::python::{peer, python};
use tempfile::TempDir;

/// A ROS system of a test's own.
pub struct Ros {
    /// `1` or `2`.
    version: &'static str,
    python: PathBuf,
    home: TempDir,
    port: u16,
    master: Option<Process>,
    /// DDS multicasts, so it never runs outside one.
    network: Option<Network>,
}

impl Ros {
    fn with(version: &'static str, network: Option<Network>) -> Option<Self> {
        let (python, home) = (python()?, TempDir::new().unwrap());
        Some(Self { version, python, home, port: free_port(), master: None, network })
    }

    fn without_master() -> Option<Self> {
        installed("rosmaster")?;
        Self::with("1", None)
    }

    fn one() -> Option<Self> {
        let mut ros = Self::without_master()?;
        ros.start_master();
        Some(ros)
    }

    fn two() -> Option<Self> {
        Self::with("2", Some(Network::new()?))
    }

    fn start_master(&mut self) {
        let mut command = self.command(Side::Left, installed("rosmaster").unwrap());
        let mut master = Process::start(command.args(["--core", "-p", &self.port.to_string()]));
        master.wait_until("its port", |_| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        self.master = Some(master);
    }

    fn command(&self, side: Side, program: impl AsRef<OsStr>) -> Command {
        let mut command = match &self.network {
            Some(network) => network.command(side, program),
            None => Command::new(program),
        };
        for name in
            ["ROS_HOSTNAME", "ROS_NAMESPACE", "ROS_DOMAIN_ID", "ROS_DISTRO", "CYCLONEDDS_URI"]
        {
            command.env_remove(name);
        }
        command.env("ROS_MASTER_URI", format!("http://127.0.0.1:{}", self.port));
        command.env("ROS_IP", "127.0.0.1").env("ROS_HOME", self.home.path());
        command.current_dir(self.home.path());
        command
    }

    fn peer(&self, arguments: &[&str]) -> Process {
        let script = peer(&format!("ros{}_peer.py", self.version));
        Process::start(self.command(Side::Left, &self.python).arg(script).args(arguments))
    }

    /// A peer that has made its topic or service.
    fn ready_peer(&self, arguments: &[&str]) -> Process {
        let mut peer = self.peer(arguments);
        peer.wait_for_stderr("ready");
        peer
    }

    fn flow_command(&self, role: &str) -> Command {
        let mut command = self.command(Side::Right, helper("ros-flow"));
        command.args([self.version, role]).env_remove("ROS_IP");
        command
    }

    fn rhea(&self, arguments: &[&str]) -> Process {
        self.program(helper("rhea-command"), arguments)
    }

    /// `ROS:` in an argument stands for this version's scheme.
    fn program(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Process {
        let scheme = format!("ros{}:", self.version);
        let arguments = arguments.iter().map(|argument| argument.replace("ROS:", &scheme));
        Process::start(self.command(Side::Right, program).args(arguments))
    }

    fn flow(&self, role: &str) -> Process {
        Process::start(&mut self.flow_command(role))
    }
}
