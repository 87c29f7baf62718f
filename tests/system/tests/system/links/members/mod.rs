//! Fleets: copies of a stream on machines that join, leave and return.

mod joining;
mod streams;
mod time;

use rhea::config::{Config, Machine};
use rhea::simulation::{Recorder, Simulation};
use rhea::{Data, Gathered, Status};

use super::fleet::plain_config;

/// Adds the members `listed`, or else a template `robot`.
fn with_robots(mut config: Config, listed: &[&str]) -> Config {
    let mut robot = Machine::default();
    robot.skills = vec!["robot".into()];
    config.machines.extend(listed.iter().map(|name| ((*name).into(), robot.clone())));
    if listed.is_empty() {
        config.templates.insert("robot".into(), robot);
    }
    config
}

/// The coordinator `server`, with those robots.
fn robots(listed: &[&str]) -> Config {
    with_robots(plain_config(&["server"]), listed)
}

fn items_of<T: Data>(stored: &Recorder<Gathered<T>>, machine: &str) -> Vec<T> {
    let all = stored.items().into_iter();
    all.filter(|from| from.machine == machine).map(|from| from.item).collect()
}

fn state_of(status: &Status, machine: &str) -> String {
    let listed = status.machines.iter().find(|it| it.name == machine);
    listed.map_or("absent".into(), |it| it.state.clone())
}

fn cut_off(fleet: &mut Simulation, machine: &str, others: &[&str]) {
    others.iter().for_each(|other| fleet.partition(machine, other));
}
