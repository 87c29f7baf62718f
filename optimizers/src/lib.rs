//! Rhea's graph rewrites and placement.

#[doc(hidden)]
pub mod solver;
