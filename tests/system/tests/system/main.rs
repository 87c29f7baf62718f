//! Rhea as separate processes, on real transports.

mod transport;
