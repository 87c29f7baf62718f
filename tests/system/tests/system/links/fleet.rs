//! What the suite needs of a network, and the simulated one.

use std::time::Duration;

use rhea::config::{Config, Machine};
use rhea::simulation::Simulation;
use rhea::strategy::Frame;
use rhea::{Flow, RunError, Status, minutes};

/// Turns a frame that arrives, from one machine at another, into those that are delivered.
pub type Meddler = Box<dyn FnMut(&str, &str, Frame) -> Vec<Frame> + Send>;

pub trait Fleet {
    /// A configuration of these machines. The first is the coordinator.
    fn config(&self, machines: &[&str]) -> Config;
    fn start(&mut self, machine: &str, flow: &Flow);
    fn join(&mut self, machine: &str, like: &str, flow: &Flow);
    fn stop(&mut self, machine: &str);
    fn crash(&mut self, machine: &str);
    fn meddle(&mut self, meddler: Meddler);
    /// Lets time pass, where a scenario says so.
    fn pass(&mut self, span: Duration);
    /// Says whether `condition` came to hold within a generous time.
    fn holds(&mut self, condition: &mut dyn FnMut(&dyn Fleet) -> bool) -> bool;
    fn elapsed(&self) -> Duration;
    fn status(&self, machine: &str) -> Status;
    fn outcome(&self, machine: &str) -> Option<Result<Status, RunError>>;
}

impl dyn Fleet + '_ {
    #[track_caller]
    pub fn wait(&mut self, what: &str, mut condition: impl FnMut(&dyn Fleet) -> bool) {
        assert!(self.holds(&mut condition), "waited in vain until {what}");
    }

    pub fn start_all(&mut self, machines: &[&str], flow: &Flow) {
        machines.iter().for_each(|machine| self.start(machine, flow));
    }

    #[track_caller]
    pub fn exit(&mut self, machine: &str) -> Result<Status, RunError> {
        let has_exited = self.holds(&mut |fleet| fleet.outcome(machine).is_some());
        assert!(has_exited, "`{machine}` did not exit: {:#?}", self.status(machine));
        self.outcome(machine).unwrap()
    }

    /// Waits until `machine` shows its first link in this state.
    #[track_caller]
    pub fn wait_for_link(&mut self, machine: &str, state: &str) {
        self.wait(&format!("the link is {state} on `{machine}`"), |fleet| {
            fleet.status(machine).links.first().is_some_and(|link| link.state == state)
        });
    }

    pub fn partition(&mut self) {
        self.meddle(Box::new(|_, _, _| Vec::new()));
    }

    pub fn repair(&mut self) {
        self.meddle(Box::new(|_, _, frame| vec![frame]));
    }
}

pub fn plain_config(machines: &[&str]) -> Config {
    let mut config = Config::default();
    config.coordinator = machines[0].into();
    config.machines = machines.iter().map(|name| ((*name).into(), Machine::default())).collect();
    config
}

impl Fleet for Simulation {
    fn config(&self, machines: &[&str]) -> Config {
        plain_config(machines)
    }

    fn start(&mut self, machine: &str, flow: &Flow) {
        Self::start(self, machine, flow).unwrap();
    }

    fn join(&mut self, machine: &str, like: &str, flow: &Flow) {
        Self::join(self, machine, like, flow).unwrap();
    }

    fn stop(&mut self, machine: &str) {
        self.stop(machine);
    }

    fn crash(&mut self, machine: &str) {
        self.crash(machine);
    }

    fn meddle(&mut self, meddler: Meddler) {
        self.meddle(meddler);
    }

    fn pass(&mut self, span: Duration) {
        self.run_for(span);
    }

    fn holds(&mut self, condition: &mut dyn FnMut(&dyn Fleet) -> bool) -> bool {
        self.run_until(minutes(5), |fleet| condition(fleet))
    }

    fn elapsed(&self) -> Duration {
        self.elapsed()
    }

    fn status(&self, machine: &str) -> Status {
        self.status(machine)
    }

    fn outcome(&self, machine: &str) -> Option<Result<Status, RunError>> {
        self.outcome(machine)
    }
}
