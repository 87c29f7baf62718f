//! Rhea as separate processes, on real transports.

mod certs;
mod mcap;
mod sensors;
mod transport;
