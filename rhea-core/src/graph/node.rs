//! One step of a flow, and what the planner may know about it.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::Data;
use crate::batch::ItemType;
use crate::config::Delivery;
use crate::operator::RawOperator;

/// Makes a fresh operator. It does no I/O: that waits for [`RawOperator::start`].
pub type Factory = Arc<dyn Fn() -> Box<dyn RawOperator> + Send + Sync>;

/// A node of a [`FlowGraph`](super::FlowGraph).
#[derive(Clone)]
#[non_exhaustive]
pub struct Node {
    /// Its name, which is unique in a graph: the user's, or else made from `op`.
    pub name: String,
    /// Whether the user gave the name.
    pub named: bool,
    /// The kind of operator, as the method that made it is called.
    pub op: &'static str,
    /// The parameters that decide its results. They are shown, machines must agree on them, and
    /// saved state fits only if they read the same.
    pub params: String,
    /// The user's line that made it.
    pub site: &'static Location<'static>,
    /// The item type of each output, the main one first. A sink has none.
    #[doc(hidden)]
    pub outputs: Vec<ItemType>,
    /// Makes its operator.
    #[doc(hidden)]
    pub factory: Factory,
    /// What the executor and the passes must know about its operator.
    pub traits: Traits,
    /// Where it may run.
    pub constraints: Constraints,
    /// What is known about its traffic and cost.
    pub hints: Hints,
    /// Those of `hints` that the user gave.
    pub(crate) given_hints: Hints,
    /// Why it cannot run, such as a window of no length. Planning reports it.
    #[doc(hidden)]
    pub fault: Option<crate::Error>,
    facets: Vec<Arc<dyn Any + Send + Sync>>,
}

/// How an operator behaves, as far as that matters outside it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traits {
    /// It touches the world: a source, a sink or an effect. No pass moves, repeats or drops it,
    /// and with no constraint it runs on the coordinator.
    pub effect: bool,
    /// A source whose items come whether or not they are asked for. It starts with the flow.
    pub live: bool,
    /// Its inputs from this one on stay dormant until the operator opens them.
    #[doc(hidden)]
    pub lazy_from: Option<usize>,
    /// It takes input even when its consumers have no room, and so never slows its producer.
    #[doc(hidden)]
    pub absorbs: bool,
    /// It drops items while its consumers are busy, so the queues downstream are kept short.
    pub sheds: bool,
    /// It runs streams that are built at run time, and its time follows theirs.
    #[doc(hidden)]
    pub nests: bool,
    /// It restarts its upstream, which must therefore be its own and in its fragment.
    #[doc(hidden)]
    pub restarts_input: bool,
    /// This input closes a directed cycle.
    #[doc(hidden)]
    pub back_input: Option<usize>,
    /// It reads item times. Where those are arrival times, it wants time to advance at each
    /// multiple of this step, unless the step is zero.
    pub reads_time: Option<Duration>,
    /// It replaces item times, so it needs none on behalf of its consumers.
    pub sets_time: bool,
}

/// What the user demands of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Constraints {
    /// The machine that it must run on.
    pub machine: Option<String>,
    /// The skills that its machine must offer.
    pub skills: BTreeSet<String>,
    /// It runs once on every machine that offers this skill.
    pub each: Option<String>,
    /// The promise of its outgoing edges.
    pub delivery: Option<Delivery>,
    /// Nodes with the same group stay in one fragment.
    #[doc(hidden)]
    pub group: Option<usize>,
}

/// Estimates for placement. They change no result.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Hints {
    /// Items a second on its main output.
    pub rate: Option<f64>,
    /// Items out for each item in.
    pub selectivity: Option<f64>,
    /// Encoded bytes of an item that it emits.
    pub item_bytes: Option<f64>,
    /// CPU time for each item in.
    pub cost: Option<Duration>,
    /// The skill that its adapter brings, such as `ros2`. Every machine built with the adapter
    /// offers it, but a node with no constraint goes to one that lists it, if there is any.
    pub skill: Option<&'static str>,
}

impl Node {
    /// A node with no outputs yet, made at the caller's line.
    #[track_caller]
    #[doc(hidden)]
    pub fn new<O: RawOperator>(
        op: &'static str,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Self {
        Self::from_factory(op, Arc::new(move || Box::new(make())))
    }

    /// The same from a factory that is already erased.
    #[track_caller]
    #[doc(hidden)]
    pub fn from_factory(op: &'static str, factory: Factory) -> Self {
        Self {
            name: op.to_owned(),
            named: false,
            op,
            params: String::new(),
            site: Location::caller(),
            outputs: Vec::new(),
            factory,
            traits: Traits::default(),
            constraints: Constraints::default(),
            hints: Hints::default(),
            given_hints: Hints::default(),
            fault: None,
            facets: Vec::new(),
        }
    }

    /// Adds an output of type `T`.
    #[must_use]
    #[doc(hidden)]
    pub fn output<T: Data>(mut self) -> Self {
        self.outputs.push(ItemType::of::<T>());
        self
    }

    /// Takes a hint from the user.
    pub(crate) fn hint(&mut self, set: impl Fn(&mut Hints)) {
        set(&mut self.hints);
        set(&mut self.given_hints);
    }

    /// Declares the parameters.
    #[must_use]
    #[doc(hidden)]
    pub fn params(mut self, params: impl fmt::Display) -> Self {
        self.params = params.to_string();
        self
    }

    /// Sets some of its traits.
    #[must_use]
    #[doc(hidden)]
    pub fn with(mut self, set: impl FnOnce(&mut Traits)) -> Self {
        set(&mut self.traits);
        self
    }

    /// Has planning refuse the node with `cause` and `help`, if `faulty`.
    #[must_use]
    #[doc(hidden)]
    pub fn refuse_if(mut self, faulty: bool, cause: &str, help: &str) -> Self {
        if faulty {
            self.fault = Some(crate::Error::new(cause).help(help));
        }
        self
    }

    /// Attaches something that a pass can look up by its type, such as a filter's predicate.
    #[must_use]
    #[doc(hidden)]
    pub fn with_facet(mut self, facet: impl Any + Send + Sync) -> Self {
        self.set_facet(facet);
        self
    }

    /// The same in place. It hides an earlier facet of that type.
    #[doc(hidden)]
    pub fn set_facet(&mut self, facet: impl Any + Send + Sync) {
        self.facets.push(Arc::new(facet));
    }

    /// The facet of type `F`.
    pub fn facet<F: Any>(&self) -> Option<&F> {
        self.facets.iter().rev().find_map(|facet| facet.downcast_ref())
    }
}

/// The operator with its parameters, such as `take(3)`.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.params.as_str() {
            "" => f.write_str(self.op),
            params => write!(f, "{}({params})", self.op),
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` = {self}", self.name)
    }
}
