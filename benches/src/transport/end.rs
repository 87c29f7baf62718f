//! This program as one end of a hop.

use serde::{Deserialize, Serialize};

use super::pair::CommandLine;
use super::{flow, raw};

/// A transport, and the port of its receiver or its broker.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Carrier {
    Zenoh(u16),
    Quic(u16),
    Mqtt(u16),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Program {
    Rhea,
    /// The transport's own client library.
    Raw,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum End {
    Receiver,
    Sender,
}

/// The command lines of a receiver and its sender.
pub fn both(program: Program, carrier: Carrier) -> [CommandLine; 2] {
    [End::Receiver, End::Sender].map(|end| {
        let part = serde_json::to_string(&(program, carrier, end)).expect("it is plain data");
        let own = std::env::current_exe().expect("it has a path");
        vec![own.into(), "--hop-end".into(), part.into()]
    })
}

/// Plays a part that [`both`] has described.
pub fn play(part: &str) {
    match serde_json::from_str(part).expect("the benchmark wrote it") {
        (Program::Rhea, carrier, end) => flow::run(carrier, end),
        (Program::Raw, carrier, end) => raw::run(carrier, end),
    }
}
