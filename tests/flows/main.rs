//! Whole flows, through the public API.

mod optimizers;
mod own_strategies;
