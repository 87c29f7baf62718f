//! Rhea as separate processes, on real transports.

mod certs;
mod mcap;
mod placement;
mod sensors;
mod transport;
