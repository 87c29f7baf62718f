//! Tells when every fragment of a machine has had its first turn, in which live sources start.

use std::sync::Arc;

/// A [resource](crate::executor::Resources) for adapters whose nodes are best served together.
#[derive(Debug, Default)]
pub struct Starting(Arc<()>);

/// Held by a fragment until its first turn is over.
pub(super) struct FirstTurn {
    _counted: Arc<()>,
}

impl Starting {
    pub(super) fn first_turn(&self) -> FirstTurn {
        FirstTurn { _counted: self.0.clone() }
    }

    /// Whether no fragment is still to start. Those of durable units are not waited for.
    pub fn is_over(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;
    use crate::config::Config;
    use crate::executor::{Environment, Step};
    use crate::graph::FlowGraph;
    use crate::plan::{Assignment, Plan};
    use crate::share::Share;
    use crate::{Stream, VirtualClock};

    #[test]
    fn it_is_over_once_the_last_fragment_has_had_a_turn() {
        let graph = FlowGraph::new([Stream::<u8>::never().for_each(drop).port()]).unwrap();
        let mut numbers = 0..;
        let plan = Plan::assigning(&graph, |_| Assignment {
            machine: "here".into(),
            fragment: numbers.next().unwrap(),
        });
        let environment = Environment::new(Arc::new(VirtualClock::default()), &Config::default());
        let mut share = Share::new(&graph, &plan, "here", &environment).unwrap();
        let starting = environment.resources.get::<Starting>();
        assert_eq!(share.fragments.len(), 2);
        for fragment in &mut share.fragments {
            assert!(!starting.is_over());
            assert_ne!(fragment.run(Waker::noop()), Step::Done);
        }
        assert!(starting.is_over());
    }
}
