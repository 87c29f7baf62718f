//! Two network namespaces joined by one cable, which a test can cut or make lossy.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::parts::{installed, skip};

/// One end of the cable.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// At [`Network::LEFT`].
    Left,
    /// At [`Network::RIGHT`].
    Right,
}

/// The namespaces have no other way out, and are removed when this is dropped.
pub struct Network {
    ip: PathBuf,
    nft: PathBuf,
    names: [String; 2],
}

impl Network {
    /// The IP address of [`Side::Left`].
    pub const LEFT: &str = "10.77.0.1";
    /// The IP address of [`Side::Right`].
    pub const RIGHT: &str = "10.77.0.2";

    /// `None`, after a [`skip`], without iproute2, nftables or the rights of root.
    pub fn new() -> Option<Self> {
        let id = fastrand::u32(..);
        let names = ["left", "right"].map(|side| format!("rhea-test-{id:08x}-{side}"));
        let network = Self { ip: installed("ip")?, nft: installed("nft")?, names };
        let [left, right] = &network.names;
        let first = Command::new(&network.ip).args(["netns", "add", left]).output().unwrap();
        if !first.status.success() {
            let why = String::from_utf8_lossy(&first.stderr);
            return skip(&format!("network namespaces need root: {}", why.trim()));
        }
        network.ip(&format!("netns add {right}"));
        network.ip(&format!("-n {left} link add cable type veth peer name cable netns {right}"));
        for (name, address) in [(left, Self::LEFT), (right, Self::RIGHT)] {
            network.ip(&format!("-n {name} address add {address}/24 dev cable"));
            // One packet at a time, so that a loss rate is one of packets and not of bursts.
            network.ip(&format!("-n {name} link set cable gso_max_segs 1 up"));
            network.ip(&format!("-n {name} link set lo up"));
        }
        network.nft("add table ip faults");
        network.nft("add chain ip faults input { type filter hook input priority 0; }");
        Some(network)
    }

    /// A command that runs `program` on one side. Its process is that of the program itself.
    pub fn command(&self, side: Side, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(&self.ip);
        command.args(["netns", "exec", &self.names[side as usize]]).arg(program);
        command
    }

    /// The processes that run on one side.
    pub fn processes(&self, side: Side) -> Vec<Pid> {
        let pids = run(Command::new(&self.ip).args(["netns", "pids", &self.names[side as usize]]));
        pids.lines().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
    }

    /// Kills them all.
    pub fn kill_all(&self, side: Side) {
        // A supervisor may start another meanwhile.
        while let pids @ [_, ..] = &self.processes(side)[..] {
            pids.iter().for_each(|pid| _ = kill_process(*pid, Signal::KILL));
        }
    }

    /// From now on drops this share of the packets in each direction, in silence: 100 is a
    /// partition, and 0 heals it.
    pub fn lose(&self, percent: u8) {
        let chance = match percent {
            100.. => String::new(),
            _ => format!("numgen random mod 100 < {percent}"),
        };
        let rule = format!("add rule ip faults input iifname cable {chance} counter drop");
        let flush = "flush chain ip faults input";
        self.nft(&if percent == 0 { flush.into() } else { format!("{flush}; {rule}") });
    }

    /// How many packets were dropped since the last call of [`Network::lose`].
    pub fn lost(&self) -> u64 {
        let listings = self.nft("list chain ip faults input");
        let counts =
            listings.iter().filter_map(|text| text.split_once("packets ")?.1.split_once(' '));
        counts.map(|(count, _)| count.parse::<u64>().unwrap()).sum()
    }

    fn ip(&self, arguments: &str) {
        run(Command::new(&self.ip).args(arguments.split(' ')));
    }

    fn nft(&self, script: &str) -> [String; 2] {
        [Side::Left, Side::Right].map(|side| run(self.command(side, &self.nft).arg(script)))
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for name in &self.names {
            let _ = Command::new(&self.ip).args(["netns", "delete", name]).output();
        }
    }
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
