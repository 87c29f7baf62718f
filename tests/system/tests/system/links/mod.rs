//! The link and control protocols, under whole flows.
//!
//! `suite` is written once, and runs on the simulation and on each real transport.

mod control;
mod endings;
mod failover;
mod fleet;
mod huge;
mod kit;
mod members;
mod real;
mod seeds;
mod suite;
