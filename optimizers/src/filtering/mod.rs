//! The `filtering` pass: items are discarded as early as they can be.

use rhea_core::strategy::Optimizer;

/// Moves or copies upstream the nodes that discard items.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Filtering;

impl Optimizer for Filtering {}
