//! Whole flows, through the public API.

mod file_sinks;
mod hamming;
mod optimizers;
mod own_strategies;
