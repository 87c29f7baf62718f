//! `partitioned`.

use std::time::Duration;

use super::Router;
use crate::batch::Batch;
use crate::event_time::known_lateness;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Key, Keyed, Result};

/// The facet of the node that starts a stretch.
pub(super) struct Partitioned {
    pub skill: String,
    /// The lateness of the one `event_time` that feeds it, if there is such a one.
    pub lateness: Option<Duration>,
    pub router: Router,
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// Spreads the keys over the machines that offer `skill`, and over their threads.
    ///
    /// Under the `timely` evaluation, each worker of that pool runs what follows for its share of
    /// the keys: all that works per key, and the maps and filters behind it. Under any other, they
    /// run in one fragment on one of those machines. Each key has the same results either way, in
    /// the same order; only how the keys interleave may differ.
    ///
    /// - **Completion:** completes with its input.
    /// - **Errors:** passes on its input's. On a pool, a worker that is lost ends the run.
    /// - **Backpressure:** the slowest worker slows the input.
    /// ```
    /// # use rhea_core::testing::collect;
    /// let sums = collect([1, 2, 3], |s| {
    ///     s.key_by(|n| n % 2).partitioned("compute").scan(0, |sum, n| sum + n).pairs()
    /// });
    /// assert_eq!(sums, [(1, 1), (0, 2), (1, 4)]);
    /// ```
    #[track_caller]
    pub fn partitioned(&self, skill: impl Into<String>) -> Self {
        let (skill, lateness) = (skill.into(), known_lateness(self.port()));
        let mut node = Node::new("partitioned", || Onward).params(&skill);
        node.constraints.skills.insert(skill.clone());
        node.hints.selectivity = Some(1.0);
        self.then(node.with_facet(Partitioned { skill, lateness, router: Router::of::<K, T>() }))
    }
}

/// The keys are parted on the edge into the node, so it has nothing left to do.
struct Onward;

impl RawOperator for Onward {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        cx.output(0).append(batch);
        Ok(())
    }
}
