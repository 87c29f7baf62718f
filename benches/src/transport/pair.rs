//! A sender and its receiver, each in a process of its own.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::time::Duration;

use super::series::{Receipt, Series, now};
use crate::worker::Worker;

/// A program and its arguments.
pub type CommandLine = Vec<OsString>;

pub struct Pair {
    sender: Worker,
    receiver: Worker,
}

impl Pair {
    /// Starts both. The receiver answers with an empty line once it listens.
    pub fn start([receiver, sender]: [CommandLine; 2]) -> io::Result<Self> {
        let receiver = listening(Command::new(&receiver[0]).args(&receiver[1..]))?;
        Ok(Self { sender: Worker::start(Command::new(&sender[0]).args(&sender[1..]))?, receiver })
    }

    /// The same in a new network namespace, which has a loopback interface and no other.
    pub fn start_isolated([receiver, sender]: [CommandLine; 2]) -> io::Result<Self> {
        const SET_UP: &str =
            r#"PATH="$PATH:/usr/sbin"; ip link set lo up multicast on && exec "$@""#;
        let mut unshare = Command::new("unshare");
        let receiver = listening(unshare.args(["-rn", "sh", "-c", SET_UP, "sh"]).args(receiver))?;
        let (mut nsenter, target) = (Command::new("nsenter"), receiver.id().to_string());
        nsenter.args(["--target", &target, "--user", "--net", "--preserve-credentials"]);
        Ok(Self { sender: Worker::start(nsenter.args(sender))?, receiver })
    }

    pub fn send(&mut self, series: Series) {
        self.sender.order(&series.order());
    }

    pub fn receipt(&mut self) -> Receipt {
        Receipt::of(self.receiver.answer().expect("the series arrives"))
    }

    /// Sends a series, and checks that all of it arrives.
    pub fn carry(&mut self, series: Series) -> Receipt {
        self.send(series);
        let receipt = self.receipt();
        assert_eq!(receipt.checksum, series.checksum(), "what arrived is not what was sent");
        receipt
    }

    /// The items a second of a series that has no gaps.
    pub fn rate(&mut self, flood: Series) -> f64 {
        let started = now();
        flood.count as f64 * 1e9 / (self.carry(flood).ended - started) as f64
    }

    /// A series without gaps that takes about `span`. Finding it warms both ends up.
    pub fn flood_for(&mut self, size: usize, span: Duration) -> Series {
        let mut flood = Series { size, count: 2, ..Series::default() };
        self.carry(flood);
        loop {
            let count = (self.rate(flood) * span.as_secs_f64()).ceil() as u64;
            if count <= flood.count * 4 {
                return Series { count: count.max(8), ..flood };
            }
            flood.count *= 4;
        }
    }
}

fn listening(receiver: &mut Command) -> io::Result<Worker> {
    let mut receiver = Worker::start(receiver)?;
    receiver.answer()?;
    Ok(receiver)
}
