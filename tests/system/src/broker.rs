//! A real MQTT broker as a child process, which a test can stop and start again.

use std::fs::File;
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::parts::{helper, installed};
use crate::ports::free_port;

/// A broker on a loopback port of its own. It is killed when dropped.
pub struct Broker {
    command: Command,
    child: Option<Child>,
    port: u16,
    directory: TempDir,
}

impl Broker {
    /// Starts rumqttd, which needs nothing installed.
    pub fn embedded() -> Self {
        Self::embedded_with_limit(256 << 20)
    }

    /// Starts rumqttd, which hangs up on any packet over `max_packet` bytes.
    pub fn embedded_with_limit(max_packet: usize) -> Self {
        let port = free_port();
        let mut command = Command::new(helper("broker"));
        command.args([format!("127.0.0.1:{port}"), max_packet.to_string()]);
        Self::run(command, port, TempDir::new().unwrap())
    }

    /// Starts mosquitto with its default limits, open to anyone. `None` if it is not installed.
    pub fn mosquitto() -> Option<Self> {
        Self::mosquitto_with("allow_anonymous true")
    }

    /// Starts mosquitto with these lines of configuration after its `listener`.
    pub fn mosquitto_with(settings: &str) -> Option<Self> {
        let port = free_port();
        Self::mosquitto_from(port, &format!("listener {port} 127.0.0.1\n{settings}"))
    }

    /// Starts mosquitto with a whole configuration, which must listen at `port` on loopback.
    pub fn mosquitto_from(port: u16, configuration: &str) -> Option<Self> {
        let mut command = Command::new(installed("mosquitto")?);
        let directory = TempDir::new().unwrap();
        let file = directory.path().join("mosquitto.conf");
        // Started as root it would become another user, who cannot read the test's files.
        std::fs::write(&file, format!("user root\n{configuration}\n")).unwrap();
        command.arg("-c").arg(file);
        Some(Self::run(command, port, directory))
    }

    fn run(mut command: Command, port: u16, directory: TempDir) -> Self {
        let log = File::create(directory.path().join("log")).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let mut broker = Self { command, child: None, port, directory };
        broker.start();
        broker
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `mqtt://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    /// Kills it, with no farewell to its clients and no state kept.
    pub fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Starts it on the same port, after stopping it if need be, and waits until it listens.
    pub fn start(&mut self) {
        self.stop();
        self.child = Some(self.command.spawn().expect("the broker starts"));
        let deadline = Instant::now() + Duration::from_secs(60);
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            let running = self.child.as_mut().is_some_and(|c| c.try_wait().unwrap().is_none());
            assert!(running && Instant::now() < deadline, "no broker:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.stop();
    }
}
