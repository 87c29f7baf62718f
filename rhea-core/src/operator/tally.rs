//! Counting a node's losses from outside its operator's calls.

use std::fmt::Display;
use std::sync::Arc;

use crate::status::{Counters, Exhibit};

/// How many of a node's rejected items are logged. The rest are only counted.
const LOGGED_REJECTS: u64 = 5;

/// Counts what one node drops or rejects, from any thread. See [`Context::tally`](super::Context::tally).
#[derive(Clone)]
pub struct Tally {
    name: Arc<str>,
    counters: Arc<Counters>,
}

crate::brief_debug!(Tally { name });

impl Tally {
    pub(super) fn new(name: &str, counters: &Arc<Counters>) -> Self {
        Self { name: name.into(), counters: counters.clone() }
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Counts items that were dropped. The node's first drop is logged, with `why`.
    pub fn count_dropped(&self, count: usize, why: impl Display) {
        if count > 0 && self.counters.dropped.add(count) == 0 {
            tracing::warn!("node `{}` drops items, and counts them: {why}", self.name);
        }
    }

    /// Gives the node a view for the dashboard.
    #[doc(hidden)]
    pub fn exhibit(&self, exhibit: Arc<dyn Exhibit>) {
        self.counters.showcase.set_exhibit(exhibit);
    }

    /// Counts a rejected item. The node's first few are logged, with `details`.
    pub fn count_rejected(&self, details: impl Display) {
        count_rejected(&self.name, &self.counters, details);
    }
}

pub(super) fn count_rejected(name: &str, counters: &Counters, details: impl Display) {
    match counters.rejected.add(1) {
        0..LOGGED_REJECTS => tracing::warn!("node `{name}` rejected {details}"),
        LOGGED_REJECTS => tracing::warn!("node `{name}`: further rejects are only counted"),
        _ => {}
    }
}
