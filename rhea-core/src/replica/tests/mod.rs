//! Gossip between machines that run no flow, and the nodes on one machine.

mod convergence;
mod folds;
mod nodes;
mod protocol;
mod saving;

use std::time::Duration;

use super::{Swarm, View};
use crate::crdt::{Crdt, Writable};
use crate::replica::Variable;
use crate::{Data, millis};

fn swarm_of<V>(size: usize, seed: u64, view: &View<V>) -> Swarm {
    let mut swarm = Swarm::new(size, seed);
    swarm.declare(view);
    swarm.start_all();
    swarm
}

impl Swarm {
    fn write<T, C: Writable<T> + Crdt>(&self, machine: usize, variable: &Variable<C>, item: T) {
        self.replicas(machine).update(variable, |state, writer| state.write(item, writer)).unwrap();
    }

    fn read<V: Data>(&self, machine: usize, view: &View<V>) -> V {
        self.replicas(machine).read(view).unwrap()
    }

    /// Runs until the machines agree on `id`, and returns how long that took.
    #[track_caller]
    fn converge(&mut self, id: &str) -> Duration {
        let step = millis(50);
        let steps = (1..2000).find(|_| {
            self.run_for(step);
            self.agrees_on(id)
        });
        step * steps.expect("the replicas converge")
    }
}
