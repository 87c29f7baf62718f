//! Durable flows as processes that are killed, stopped and short of disk.

mod backlog;
mod sensors;
mod store;

use std::os::unix::process::CommandExt;
use std::process::Command;

use rhea_system_tests::broker::Broker;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::Process;
use rhea_system_tests::site::Site;

/// The machines `edge` and `server`, each with a `state_dir`.
struct Pair {
    site: Site,
    _broker: Option<Broker>,
}

impl Pair {
    fn over(distribution: &str) -> Self {
        let broker =
            (distribution == "mqtt").then(|| Broker::mosquitto().unwrap_or_else(Broker::embedded));
        let mqtt = broker.as_ref().map(|it| format!("[mqtt]\nbroker = '{}'", it.url()));
        let site = Site::new(&format!(
            "coordinator = 'server'\n[strategies]\ndistribution = '{distribution}'\n\
             [links]\ndelivery = 'durable'\n\
             [machines.server]\naddress = '{}'\nskills = ['store']\nstate_dir = 'server'\n\
             [machines.edge]\nskills = ['sensors']\nstate_dir = 'edge'\n{}",
            free_address(),
            mqtt.unwrap_or_default()
        ));
        Self { site, _broker: broker }
    }

    fn on(&self, machine: &str, mut command: Command) -> Command {
        command.current_dir(self.site.path("")).env("RHEA_MACHINE", machine);
        command
    }

    /// One of the flows in `kept.rs`.
    fn flow(&self, name: &str, machine: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_applications"));
        command.arg0(name);
        self.on(machine, command)
    }

    fn start(&self, name: &str, machine: &str) -> Process {
        Process::start(&mut self.flow(name, machine))
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.site.path(file)).unwrap_or_default()
    }

    fn lines(&self, file: &str) -> usize {
        self.read(file).lines().count()
    }
}

/// The lines 0, 1, 2 and so on.
fn numbers(count: usize) -> String {
    (0..count).map(|n| format!("{n}\n")).collect()
}
