//! What a durable flow's files and saved state go through.

mod backlog_fixture;
mod changed;
mod file_fixture;
mod files;
mod fixture;
mod own;
mod plan;
mod source_fixture;

use std::path::Path;

use rhea::config::Config;
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea::{Args, RunError, Status};
use rhea_core::durable::keys::{self, Kind, Space};
use rhea_core::durable::{Commit, Entry, Store, Write};

/// One machine, all of whose streams are durable.
fn alone(directory: &Path) -> Config {
    let text = "[links]\ndelivery = 'durable'\n[limits]\nbatch_items = 7\n[machines.robot]";
    let mut config = rhea::config::parse(&format!("coordinator = 'robot'\n{text}")).unwrap();
    config.machines.get_mut("robot").unwrap().state_dir = Some(directory.join("state"));
    config
}

/// Runs `flow` until `is_far_enough`, and stops it.
async fn run_until(
    flow: Flow,
    is_far_enough: impl Fn(&Status) -> bool,
) -> Result<Status, RunError> {
    let running = flow.start().await?;
    let handle = running.handle();
    let stop = async {
        while !is_far_enough(&handle.status()) {
            tokio::time::sleep(millis(5)).await;
        }
        handle.stop();
        std::future::pending().await
    };
    let ended = async {
        tokio::select! { ended = running.wait() => ended, never = stop => never }
    };
    tokio::time::timeout(minutes(2), ended).await.expect("the flow ends")
}

fn emitted(node: &'static str, count: u64) -> impl Fn(&Status) -> bool {
    move |status| status.node(node).is_some_and(|node| node.items_out >= count)
}

fn args(check: bool, discard: &[&str]) -> Args {
    let mut args = Args::default();
    (args.check_state, args.discard_state) = (check, discard.iter().map(|&it| it.into()).collect());
    args
}

/// A live source that has these items waiting, and does not end.
fn feed<T: rhea::Data>(items: impl IntoIterator<Item = T>) -> Stream<T> {
    let items = Vec::from_iter(items);
    let (sender, stream) = Stream::channel(items.len() + 1);
    items.into_iter().for_each(|item| sender.send_blocking(item).unwrap());
    std::mem::forget(sender);
    stream.name("feed")
}

/// All that `machine` has committed.
fn store_of(fleet: &Simulation, machine: &str) -> Vec<Entry> {
    fleet.disk(machine).unwrap().read(&[], &[u8::MAX], usize::MAX).unwrap()
}

/// Starts `machine` as one that finds `store` in its `state_dir`.
fn start_from(fleet: &mut Simulation, machine: &str, flow: &Flow, store: Vec<Entry>) {
    fleet.start(machine, flow).unwrap();
    fleet.crash(machine);
    let disk = fleet.disk(machine).unwrap();
    disk.commit(Commit::new(store.into_iter().map(|it| Write::Put(it.0, it.1)).collect(), drop));
    disk.close();
    fleet.restart(machine).unwrap();
}

/// Whether `store` has more for the state `field` of `node` than a `None` or an empty list.
fn holds(store: &[Entry], node: &str, field: &str) -> bool {
    store.iter().any(|(key, value)| {
        let Some((Kind::State, name, rest)) = Space::parse(key) else { return false };
        name == node && keys::address(rest).unwrap().field == field && value.len() > 1
    })
}
