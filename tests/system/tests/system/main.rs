//! Rhea as separate processes, on real transports.

mod certs;
mod links;
mod mcap;
mod placement;
mod sensors;
mod transport;
