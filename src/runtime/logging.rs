//! Logs on stderr, for a program that has not set up its own.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// The transports' own libraries are quiet, because Rhea reports their faults in the user's terms.
/// The exception is a certificate that Zenoh refuses, of which only its own log tells.
const DEFAULT_FILTER: &str =
    "info,zenoh=off,zenoh_link_tls=warn,quinn=off,rumqttc=off,rustdds=off,rustls=off";

/// Installs a `tracing` subscriber that obeys `RUST_LOG`, unless there is one already.
pub(super) fn install() {
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(DEFAULT_FILTER));
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(crate::control::log_writer)
        .with_ansi(colour)
        .with_target(false)
        .log_internal_errors(false)
        .try_init();
}
