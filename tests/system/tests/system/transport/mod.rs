//! The transports by themselves, below the link protocol.

mod end;
mod mqtt;
mod security;
mod sockets;
mod suite;
