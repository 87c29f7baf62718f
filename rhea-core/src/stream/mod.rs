//! The handles that a user's program builds a flow from.

mod settings;

use std::marker::PhantomData;
use std::sync::Mutex;

pub(crate) use settings::node_settings;

use crate::Data;
use crate::graph::{Node, Port};
use crate::operator::{Operator, Typed};
use crate::sync::lock;

/// Items, then at most one end: completion or an error.
///
/// A stream is a handle on a node of a graph, and building one runs nothing. Using a stream twice
/// splits it: its upstream runs once, and every branch sees every item.
#[must_use = "a stream runs only if it leads to a sink of a flow"]
pub struct Stream<T> {
    port: Port,
    item: PhantomData<fn() -> T>,
}

crate::brief_debug!([T] Stream<T> { port });

/// The end of a branch: a sink, to be listed in a flow.
#[derive(Clone, Debug)]
#[must_use = "a sink runs only if it is listed in a flow"]
pub struct Terminal {
    port: Port,
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        Self { port: self.port.clone(), item: PhantomData }
    }
}

/// A [`Stream`] or a [`Terminal`], either of which may end a [`together`](Stream::together).
/// It is sealed.
pub trait Handle: Sealed {}

pub trait Sealed {
    fn node_port(&self) -> &Port;
}

impl<T> Handle for Stream<T> {}
impl Handle for Terminal {}

impl<T> Sealed for Stream<T> {
    fn node_port(&self) -> &Port {
        &self.port
    }
}

impl Sealed for Terminal {
    fn node_port(&self) -> &Port {
        &self.port
    }
}

impl<T> From<&Stream<T>> for Stream<T> {
    fn from(stream: &Stream<T>) -> Self {
        stream.clone()
    }
}

impl<T: Data> Stream<T> {
    /// The stream of a new node, which gets a main output of type `T` unless it lists its outputs.
    #[doc(hidden)]
    pub fn from_node(node: Node, inputs: Vec<Port>) -> Self {
        let node = if node.outputs.is_empty() { node.output::<T>() } else { node };
        Self::from_port(Port::new(node, inputs))
    }

    /// The stream of an output whose items are of type `T`.
    pub(crate) fn from_port(port: Port) -> Self {
        Self { port, item: PhantomData }
    }

    /// The output that it stands for.
    #[doc(hidden)]
    pub fn port(&self) -> &Port {
        &self.port
    }

    /// The stream of a new node that has this stream as its only input.
    pub(crate) fn then<U: Data>(&self, node: Node) -> Stream<U> {
        Stream::from_node(node, vec![self.port.clone()])
    }

    /// A node for the operators that `make` returns.
    #[track_caller]
    pub(crate) fn node_of<O: Operator<T>>(
        op: &'static str,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Node {
        Node::new(op, move || Typed::new(make()))
    }

    /// A node for copies of `fresh`.
    #[track_caller]
    pub(crate) fn node_like<O: Operator<T> + Clone>(op: &'static str, fresh: O) -> Node {
        Self::node_of(op, copies_of(fresh))
    }
}

/// A factory of copies of `value`, which need not be `Sync`.
pub(crate) fn copies_of<V: Clone + Send>(value: V) -> impl Fn() -> V + Send + Sync {
    let value = Mutex::new(value);
    move || lock(&value).clone()
}

impl Terminal {
    /// The handle of a new node with no outputs.
    #[doc(hidden)]
    pub fn from_node(node: Node, inputs: Vec<Port>) -> Self {
        Self { port: Port::new(node, inputs) }
    }

    /// The node that it stands for.
    #[doc(hidden)]
    pub fn port(&self) -> &Port {
        &self.port
    }
}
