//! The processes of one fleet, in a directory of their own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rhea::{millis, secs};
use rhea_benches::{Mosquitto, free_port};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::load::Load;
use crate::usage::{Sample, Stage};

/// Coordinates, and stores what is durable.
pub const SERVER: &str = "server";
/// Takes what is not durable.
pub const MONITOR: &str = "monitor";
/// One runs the window and the pattern, and the other stands by.
pub const WORKERS: [&str; 2] = ["worker-1", "worker-2"];
pub const ROBOTS: [&str; 3] = ["robot-1", "robot-2", "robot-3"];

const SAMPLE_EVERY: Duration = secs(2);
/// Twice `stop_deadline`.
const STOP_WITHIN: Duration = secs(20);

pub fn machines() -> impl Iterator<Item = &'static str> {
    [SERVER, MONITOR].into_iter().chain(WORKERS).chain(ROBOTS)
}

#[derive(Default)]
pub struct Machine {
    process: Option<Child>,
    pub runs: usize,
    pub samples: Vec<Sample>,
}

impl Drop for Machine {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

pub struct Fleet {
    pub machines: BTreeMap<&'static str, Machine>,
    broker: Option<Mosquitto>,
    directory: TempDir,
    load: Load,
    next_sample: Duration,
}

impl Fleet {
    pub fn start(transport: &str, load: Load) -> Result<Self> {
        // Beside the binary, since the system's temporary directory may be in memory.
        let beside = std::env::current_exe()?.with_file_name("");
        let directory = TempDir::with_prefix_in(format!("soak-{transport}-"), beside)?;
        let broker = (transport == "mqtt").then(Mosquitto::start).transpose();
        let broker = broker.map_err(|it| Error::other(format!("cannot start mosquitto: {it}")))?;
        let config = config(transport, broker.as_ref());
        std::fs::write(directory.path().join("rhea.toml"), config)?;
        let mut fleet =
            Self { machines: BTreeMap::new(), broker, directory, load, next_sample: secs(0) };
        machines().try_for_each(|machine| fleet.launch(machine))?;
        Ok(fleet)
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(file)
    }

    /// Ends the processes, and leaves their files.
    pub fn keep(self) -> PathBuf {
        self.directory.keep()
    }

    pub fn has_broker(&self) -> bool {
        self.broker.is_some()
    }

    fn launch(&mut self, name: &'static str) -> Result<()> {
        let log = File::options().append(true).create(true).open(self.path(format!("{name}.log")));
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--machine", name, "--start", &self.load.start.as_millis().to_string()]);
        command.args(["--minutes", &(self.load.length.as_secs() / 60).to_string()]);
        command.args(self.load.is_sabotaged.then_some("--sabotage"));
        command.current_dir(self.path("")).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log?);
        let machine = self.machines.entry(name).or_default();
        machine.process = Some(command.spawn()?);
        machine.runs += 1;
        Ok(())
    }

    fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        let process = self.machines[name].process.as_ref().expect("one fault comes at a time");
        Ok(kill_process(Pid::from_child(process), signal)?)
    }

    pub fn pause(&mut self, name: &str, length: Duration) -> Result<()> {
        self.signal(name, Signal::STOP)?;
        self.watch(length)?;
        self.signal(name, Signal::CONT)
    }

    /// Ends a machine with `signal`, and starts it again when it has been gone for `absence`.
    pub fn restart(&mut self, name: &'static str, signal: Signal, absence: Duration) -> Result<()> {
        self.signal(name, signal)?;
        let exit = self.exit_of(name, self.load.elapsed() + STOP_WITHIN)?;
        if signal != Signal::KILL {
            succeeded(name, exit)?;
        }
        self.watch(absence)?;
        self.launch(name)
    }

    pub fn restart_broker(&mut self, absence: Duration) -> Result<()> {
        let port = self.broker.take().expect("it has a broker").port;
        self.watch(absence)?;
        self.broker = Some(Mosquitto::on(port)?);
        Ok(())
    }

    /// Takes samples for so long, and fails if a machine exits ahead of the load's end.
    pub fn watch(&mut self, length: Duration) -> Result<()> {
        let until = self.load.elapsed() + length;
        loop {
            let now = self.load.elapsed();
            if now >= until {
                return Ok(());
            }
            if now >= self.next_sample {
                self.sample(now)?;
                self.next_sample = now + SAMPLE_EVERY;
            }
            std::thread::sleep(until.min(self.next_sample) - now);
        }
    }

    /// The worker to which the window and the pattern last moved.
    fn host(&self) -> Result<Option<&'static str>> {
        let log = std::fs::read_to_string(self.path(format!("{SERVER}.log")))?;
        let last_move = log.lines().rfind(|line| line.contains("` moves "));
        let named =
            |worker: &&str| last_move.is_some_and(|it| it.contains(&format!("to `{worker}`")));
        Ok(WORKERS.into_iter().find(named))
    }

    fn sample(&mut self, now: Duration) -> Result<()> {
        let host = self.host()?;
        for (name, machine) in &mut self.machines {
            let Some(process) = &mut machine.process else { continue };
            if let Some(exit) = process.try_wait()? {
                return Err(Error::other(format!("`{name}` ended after {now:.0?} with {exit}")));
            }
            let state = self.directory.path().join(name);
            let is_host = host.filter(|_| WORKERS.contains(name)).map(|host| host == *name);
            let stage = Stage { at: now, run: machine.runs, is_host };
            machine.samples.extend(Sample::of(process.id(), &state, stage));
        }
        Ok(())
    }

    /// Waits for every machine to complete by itself.
    pub fn finish(&mut self, deadline: Duration) -> Result<()> {
        self.watch(self.load.length.saturating_sub(self.load.elapsed() + secs(1)))?;
        machines().try_for_each(|name| succeeded(name, self.exit_of(name, deadline)?))
    }

    fn exit_of(&mut self, name: &str, deadline: Duration) -> Result<ExitStatus> {
        let slot = &mut self.machines.get_mut(name).expect("it was launched").process;
        loop {
            if let Some(exit) = slot.as_mut().expect("it runs").try_wait()? {
                *slot = None;
                return Ok(exit);
            }
            if self.load.elapsed() > deadline {
                return Err(Error::other(format!("`{name}` had not exited after {deadline:.0?}")));
            }
            std::thread::sleep(millis(50));
        }
    }
}

fn succeeded(name: &str, exit: ExitStatus) -> Result<()> {
    exit.success().then_some(()).ok_or_else(|| Error::other(format!("`{name}` ended with {exit}")))
}

fn config(transport: &str, broker: Option<&Mosquitto>) -> String {
    let mut lines = vec![
        format!("coordinator = '{SERVER}'\nstrategies.distribution = '{transport}'"),
        "links.failover = true".to_owned(),
    ];
    lines.extend(broker.map(|it| format!("mqtt.broker = 'mqtt://127.0.0.1:{}'", it.port)));
    for name in [SERVER, MONITOR] {
        lines.push(format!("machines.{name}.address = '127.0.0.1:{}'", free_port()));
    }
    lines.extend(WORKERS.map(|name| format!("machines.{name}.skills = ['compute']")));
    lines.extend(ROBOTS.map(|name| format!("machines.{name}.skills = ['robot']")));
    let with_state = [SERVER].into_iter().chain(ROBOTS);
    lines.extend(with_state.map(|name| format!("machines.{name}.state_dir = '{name}'")));
    lines.join("\n")
}
