//! Whole flows, through the public API.

mod durable;
mod file_sinks;
mod hamming;
mod in_process;
mod operators;
mod optimizers;
mod own_strategies;
mod patterns;
#[cfg(feature = "timely")]
mod pool;
mod random_graphs;
mod stored;
mod variables;
