//! The `filtering` pass: items are discarded as early as they can be.

mod distinct_before_map;
mod distinct_into_inputs;
mod early;
mod filter_before_map;
mod filter_into_inputs;
mod partial_aggregates;
mod partials_on_members;
mod pick_before_map;

use rhea_core::strategy::{Optimizer, Rule};

/// Moves or copies upstream the nodes that discard or summarise items.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Filtering;

impl Optimizer for Filtering {
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        use pick_before_map::PickBeforeMap;
        vec![
            Box::new(PickBeforeMap::Take),
            Box::new(PickBeforeMap::Skip),
            Box::new(PickBeforeMap::Sample),
            Box::new(PickBeforeMap::Throttle),
            Box::new(distinct_before_map::DistinctBeforeMap),
            Box::new(filter_before_map::FilterBeforeMap),
            Box::new(filter_into_inputs::FilterIntoInputs),
            Box::new(distinct_into_inputs::DistinctIntoInputs),
            Box::new(partial_aggregates::PartialAggregates),
            Box::new(partials_on_members::PartialsOnMembers),
        ]
    }
}
