//! An MQTT broker.

use std::io::{self, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

/// mosquitto on a free loopback port, until it is dropped.
pub struct Mosquitto {
    pub port: u16,
    child: Child,
    _settings: NamedTempFile,
}

impl Mosquitto {
    pub fn start() -> io::Result<Self> {
        Self::on(crate::free_port())
    }

    pub fn on(port: u16) -> io::Result<Self> {
        let mut settings = NamedTempFile::new()?;
        // Its queues have no limit, since a bare client has no flow control and would lose items.
        writeln!(
            settings,
            "listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0"
        )?;
        let spawn = |program| {
            Command::new(program).arg("-c").arg(settings.path()).stderr(Stdio::null()).spawn()
        };
        let child = spawn("mosquitto").or_else(|_| spawn("/usr/sbin/mosquitto"))?;
        let broker = Self { port, child, _settings: settings };
        for _ in 0..500 {
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return Ok(broker);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
