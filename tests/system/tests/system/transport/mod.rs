//! The transports by themselves, below the link protocol.

mod end;
mod mqtt;
mod sockets;
mod suite;
