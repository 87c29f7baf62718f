//! The `granularity` pass: fewer steps, in as many fragments as a machine has threads.

mod threads;

use rhea_core::Result;
use rhea_core::strategy::{Assignments, Optimizer, Survey};

/// Removes and fuses nodes, and fits each machine's fragments to its threads.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Granularity;

impl Optimizer for Granularity {
    fn divide(&self, survey: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        threads::fit(survey, assignments);
        Ok(())
    }
}
