//! The entry point for fuzzing gossip.

use super::wire::sealed;
use super::{Swarm, Variable, declare, declare_dynamic};
use crate::crdt::{BoundedLwwSet, Crdt, OrMap, PnCounter, Writable};
use crate::strategy::Failure;
use crate::{agg, secs};

/// Reads `input` as messages that each follow a byte with their length, and gives them to a machine
/// with a right checksum. Returns how many it took, and panics if one of them made it panic.
pub fn fuzz(mut input: &[u8]) -> usize {
    let (mut swarm, mut taken) = (writers(2), 0);
    let gossip = swarm.machines[0].as_mut().expect("the machine runs");
    while let Some((&length, rest)) = input.split_first() {
        let message;
        (message, input) = rest.split_at(rest.len().min(length.into()));
        taken += usize::from(gossip.handle_frame("m1", &sealed(message)).is_ok());
        swarm.clock.advance_to(gossip.poll_timeout().expect("it knows another machine"));
        gossip.advance(&mut |_, _, _| {});
        // Gossip turns a panic into this. A clash of types is a failure of the setup.
        if let Some(Failure::Flow(error)) = gossip.take_failure() {
            panic!("{error}");
        }
    }
    taken
}

/// Machines that have each written to a map, a bounded set and a fold.
pub(super) fn writers(size: usize) -> Swarm {
    fn write<T, C: Writable<T> + Crdt>(swarm: &Swarm, at: usize, to: &Variable<C>, item: T) {
        let written = swarm.replicas(at).update(to, |state, writer| state.write(item, writer));
        written.expect("the variable is valid");
    }
    let map = declare("map", OrMap::<u8, PnCounter>::new());
    let newest = declare("newest", BoundedLwwSet::<u8>::new(40));
    let samples = declare_dynamic("samples", BoundedLwwSet::<f64>::new(2));
    let mean = samples.fold_dynamic("mean", agg::mean(|it: &f64| *it), secs(2));
    let mut swarm = Swarm::new(size, 1);
    swarm.declare(&map.zip(&newest).zip(&mean));
    for at in 0..size {
        swarm.start(at);
        write(&swarm, at, &map, (7, -1));
        write(&swarm, at, &samples, 0.5);
        (0..16).for_each(|n| write(&swarm, at, &newest, n));
    }
    swarm
}
