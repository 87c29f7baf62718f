//! Durable delivery, failover and moves: in the simulation, and as separate processes.

mod crashes;
mod kit;
mod moves;
mod processes;
mod promises;
mod refusals;
mod stored;
mod stores;
