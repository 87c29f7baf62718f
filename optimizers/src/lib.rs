//! Rhea's graph rewrites and placement.
//!
//! A [`Planner`] runs the configured passes, such as [`Filtering`], [`Granularity`] and
//! [`Placement`], and returns a plan that can [explain](Planned::explain) itself.
//!
//! It is internal: programs use the `rhea` crate, and only what that exports is stable.

#![forbid(unsafe_code)]

mod estimate;
mod explain;
mod filtering;
mod fleet;
mod fragments;
mod granularity;
mod measured;
mod network;
mod placement;
mod planned;
mod planner;
mod pools;
mod rewiring;
#[doc(hidden)]
pub mod solver;
#[cfg(test)]
mod testing;
mod units;

pub use explain::ExplainFormat;
pub use filtering::Filtering;
pub use granularity::Granularity;
pub use placement::Placement;
pub use planned::{Planned, Savings};
pub use planner::Planner;
