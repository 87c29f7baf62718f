//! Rhea as separate processes, on real transports.

mod certs;
mod sensors;
mod transport;
