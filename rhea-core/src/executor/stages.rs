//! The fused nodes on a wire, which each batch passes through before it is queued.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;

use crate::batch::Batch;
use crate::graph::Node;
use crate::ops::{Mapping, Predicate};
use crate::status::Counters;
use crate::{Error, Result};

pub(super) struct Stage {
    name: String,
    site: &'static Location<'static>,
    counters: Arc<Counters>,
    work: Work,
}

/// Each with the buffer that it reuses.
enum Work {
    Map(Mapping, Batch),
    Filter(Predicate, Vec<bool>),
}

impl Stage {
    /// The stage of a node that is [fusable](crate::graph::FlowGraph::fusable).
    pub fn new(node: &Node, counters: Arc<Counters>) -> Self {
        let work = match (node.facet::<Predicate>(), node.facet::<Mapping>()) {
            (Some(predicate), _) => Work::Filter(predicate.clone(), Vec::new()),
            (None, mapping) => {
                let mapping = mapping.expect("a fusable node is a filter or a map");
                Work::Map(mapping.clone(), Batch::new(node.outputs[0]))
            }
        };
        Self { name: node.name.clone(), site: node.site, counters, work }
    }
}

/// Passes `batch` through `stages`. Returns what comes out, the size of one such item, and the
/// error that follows those items, if a closure panicked.
pub(super) fn pass<'a>(
    stages: &'a mut [Stage],
    mut batch: &'a mut Batch,
    mut item_bytes: usize,
) -> (&'a mut Batch, usize, Result<()>) {
    let mut end = Ok(());
    for stage in stages {
        stage.counters.took(batch.count());
        stage.counters.set_inside(true);
        let outcome = match &mut stage.work {
            Work::Filter(predicate, mask) => {
                let outcome = predicate.test(batch, mask);
                batch.retain(mask);
                outcome
            }
            Work::Map(mapping, mapped) => {
                let outcome =
                    catch_unwind(AssertUnwindSafe(|| mapping.apply(batch, usize::MAX, mapped)));
                batch.clear();
                // After a panic there are more times than items.
                mapped.truncate(mapped.len());
                mapped.born = batch.born;
                (item_bytes, batch) = (mapped.item_type().size(), mapped);
                outcome.map_err(|panic| Error::from_panic(&*panic))
            }
        };
        stage.counters.set_inside(false);
        stage.counters.gave(0, batch, item_bytes);
        // A later stage sees only earlier items, so its error comes first.
        if let Err(error) = outcome {
            end = Err(error.at(&stage.name, stage.site));
        }
    }
    (batch, item_bytes, end)
}
