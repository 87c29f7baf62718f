//! Logs on stderr, for a program that has not set up its own.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use crate::LogFormat;

/// The transports' own libraries are quiet, because Rhea reports their faults in the user's terms.
/// The exception is a certificate that Zenoh refuses, of which only its own log tells.
const DEFAULT_FILTER: &str =
    "info,zenoh=off,zenoh_link_tls=warn,quinn=off,rumqttc=off,rustdds=off,rustls=off";

/// Installs a `tracing` subscriber that obeys `RUST_LOG`, unless there is one already.
pub(super) fn install(format: Option<LogFormat>) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
    let (filter, fault) = match wanted.map(EnvFilter::try_new).transpose() {
        Ok(filter) => (filter, None),
        Err(fault) => (None, Some(fault)),
    };
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter.unwrap_or_else(|| EnvFilter::new(DEFAULT_FILTER)))
        .with_writer(crate::control::log_writer)
        .log_internal_errors(false);
    let installed = match format {
        Some(LogFormat::Json) => logs.with_ansi(false).json().flatten_event(true).try_init(),
        _ => logs.with_ansi(colour).with_target(false).try_init(),
    };
    if let (Ok(()), Some(fault)) = (installed, fault) {
        tracing::warn!("RUST_LOG is ignored: {fault}\nhelp: try `debug`, or `warn,rhea_io=debug`");
    }
}
