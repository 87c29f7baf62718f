//! Rhea as separate processes, on real transports.

mod adapters;
mod applications;
mod certs;
mod command;
mod dashboard;
mod durable;
mod fleet_average;
mod links;
mod manual;
mod mcap;
mod placement;
mod ros;
mod sensors;
mod transport;
