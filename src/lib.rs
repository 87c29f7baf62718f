//! A distributed dataflow engine for robots, sensors and servers.
//!
//! Write one typed [`Stream`] program, list its sinks in a [`Flow`], and run it. `rhea.toml`
//! decides whether that is one process or a fleet.
//!
//! ```
//! use rhea::prelude::*;
//!
//! let even_squares = Stream::from_iter(1u64..).map(|n| n * n).filter(|n| n % 2 == 0);
//! assert_eq!(even_squares.take(3).to_vec()?, [4, 16, 36]);
//! # Ok::<(), rhea::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a flow | [`Stream`], [`Keyed`], [`window`], [`agg`], [`pattern`], [`replica`], [`crdt`] |
//! | Read and write the world | [`Endpoint`], and a module for each protocol, behind the feature of its name |
//! | Run and watch it | [`Flow`], [`Args`], [`config`], [`status`], [`plan`] |
//! | Test it | [`testing`], [`simulation`] |
//! | Extend Rhea | [`operator`], [`adapter`], [`strategy`], [`graph`] |

pub mod adapter;
mod args;
pub mod config;
#[doc(hidden)]
pub mod control;
mod flow;
mod leave;
#[cfg(doctest)]
mod manual;
mod registry;
mod runtime;
pub mod simulation;
mod suggest;
#[cfg(feature = "ui")]
pub mod ui;

pub use args::{Args, ExplainFormat, LogFormat};
pub use flow::Flow;
pub use leave::{Items, Iter, Leave};
pub use registry::Registry;
pub use rhea_core::config::Delivery;
pub use rhea_core::ops::{Reject, SourceStream};
pub use rhea_core::status::Status;
pub use rhea_core::{
    Clip, Clock, Data, Error, EventTime, Gathered, Handle, JoinPattern, Key, Keyed, Local,
    MachineName, Moment, Notice, Pattern, Presence, Result, Sender, Stream, Terminal, Timestamp,
    Window, Windowed, Within, agg, crdt, hours, millis, minutes, pattern, replica, secs, testing,
};
#[cfg(feature = "files")]
pub use rhea_io::files;
#[cfg(feature = "http")]
pub use rhea_io::http;
#[cfg(feature = "mcap")]
pub use rhea_io::mcap;
#[cfg(feature = "mqtt")]
pub use rhea_io::mqtt;
#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
pub use rhea_io::msgs;
#[cfg(feature = "ros1")]
pub use rhea_io::ros1;
#[cfg(feature = "ros2")]
pub use rhea_io::ros2;
#[cfg(feature = "zenoh")]
pub use rhea_io::zenoh;
pub use rhea_io::{Endpoint, EndpointError, EndpointOptions, EndpointSink, Message, Payload};
pub use runtime::{FlowHandle, RunError, Running};

pub mod graph {
    //! A flow as a graph, which an [`Optimizer`](crate::strategy::Optimizer) reads and rewrites.

    pub use rhea_core::graph::{Constraints, Edge, FlowGraph, Hints, Node, NodeId, Traits};
    pub use rhea_core::ops::{Mapping, Predicate, SkipCount, TakeCount};
}

pub mod operator {
    //! Your own operators, for [`Stream::apply`](crate::Stream::apply), and the state that they
    //! keep. Your own [sources and sinks](crate::adapter) use the same.

    pub use rhea_core::operator::{Context, Operator, Output, Tally};
    pub use rhea_core::state::{Backlog, CommitWatch, KeyedState, State, Timers};
}

pub mod plan {
    //! Where each node runs, as [`Flow::planned`](crate::Flow::planned) gives it.

    pub use rhea_core::plan::{Assignment, Plan};
    pub use rhea_optimizers::{Planned, Savings};
}

pub mod status {
    //! What a flow reports about itself.

    pub use rhea_core::status::{
        EdgeStatus, LinkStatus, MachineStatus, NodeStatus, Reason, Stall, Status, Wait,
        WorkerStatus,
    };
}

pub mod strategy {
    //! Your own strategies, which a [`Registry`](crate::Registry) names for `rhea.toml`.
    //!
    //! | Trait | Decides |
    //! |---|---|
    //! | [`Optimizer`] | Rewrites, machines and fragments |
    //! | [`Profiler`] | Which round trips are measured, and what they mean |
    //! | [`Serializer`] | How items become bytes |
    //! | [`Transport`] | How frames get between machines |
    //! | [`Evaluation`] | Which threads run the fragments |

    pub use rhea_core::executor::Step;
    pub use rhea_core::share::Fragment;
    pub use rhea_core::strategy::{
        Assignments, Basis, Capacity, Connection, Distances, Estimate, Evaluation, Frame, Identity,
        Inbox, Lane, Optimizer, Probe, Profiler, ReadValue, Rule, Sample, Serializer, Survey,
        Transport, TransportError, When, async_trait, erased_serde,
    };
}

pub mod window {
    //! Items grouped by time or by count, and summed up by an [aggregate](crate::agg).

    pub use rhea_core::window::{Window, WindowStream, Windowed, Windows};
}

/// What nearly every program needs: `use rhea::prelude::*`.
pub mod prelude {
    pub use crate::adapter::Sink as _;
    #[cfg(feature = "files")]
    pub use crate::files;
    #[cfg(feature = "mqtt")]
    pub use crate::mqtt;
    pub use crate::pattern::{Cut, JoinPattern, Pattern};
    pub use crate::{Args, Gathered, Keyed, MachineName, Window, Windowed, Within, agg};
    pub use crate::{Delivery, Flow, Leave as _, Stream, Timestamp, hours, millis, minutes, secs};
}
