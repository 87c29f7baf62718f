//! The stretches that run on pools.

use rhea_core::pool::Pool;
use rhea_core::strategy::Assignments;

/// Gives each pool's stretch a fragment of its own, since its workers run nothing else.
pub(crate) fn isolate(pools: &[Pool], assignments: &mut Assignments) {
    let free = assignments.values().map(|place| place.fragment + 1).max().unwrap_or(0);
    for (fragment, pool) in (free..).zip(pools) {
        let own = assignments.iter_mut().filter(|(id, _)| pool.stretch.nodes.contains(id));
        own.for_each(|(_, place)| place.fragment = fragment);
    }
}
