//! The private socket through which the `rhea` command reaches a flow that runs.
//!
//! A connection carries one [`Request`] and one [`Answer`], each a line of JSON.

#[cfg(unix)]
mod listener;
mod log;
#[cfg(unix)]
mod place;

#[cfg(unix)]
pub(crate) use listener::serve;
pub(crate) use log::log_writer;
pub use log::{LogLines, MAX_LOG_LINES};
#[cfg(unix)]
pub use place::Sockets;
use serde::{Deserialize, Serialize};

/// Names the socket's path, or is `off`.
pub const SOCKET_VARIABLE: &str = "RHEA_CONTROL";
/// Holds the version of a program that sets none itself.
pub const VERSION_VARIABLE: &str = "RHEA_VERSION";
/// The longest request, in bytes.
pub const MAX_REQUEST: u64 = 1 << 20;

/// What the command asks. Programs outlive the command that deployed them, so a variant never
/// changes: add another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Request {
    /// Nothing but who answers.
    Identity,
    /// The [`Status`](crate::Status).
    Status,
    /// To stop and drain. The answer does not wait for that.
    Stop,
    /// The [`LogLines`] that are still kept.
    Logs {
        /// The number of the first line that is wanted.
        from: u64,
    },
    /// The ids of the replicated variables.
    Variables,
    /// A replicated variable, and who has it.
    Get {
        /// The variable.
        id: String,
    },
    /// The same, after setting it.
    Set {
        /// The variable.
        id: String,
        /// Its new value.
        value: serde_json::Value,
    },
}

/// What a process answers.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer<T> {
    /// The process.
    pub pid: u32,
    /// The machine that it runs. With none, it runs them all.
    pub machine: Option<String>,
    /// What was asked for, or the cause and the fix.
    pub result: Result<T, String>,
}

/// Other systems have no Unix sockets.
#[cfg(not(unix))]
pub(crate) fn serve(_: &crate::Flow, _: &crate::FlowHandle) {}
