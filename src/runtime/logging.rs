//! Logs on stderr, for a program that has not set up its own.

use std::io::IsTerminal;

use tracing_subscriber::filter::{ParseError, Targets};
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use crate::LogFormat;

/// The transports' own libraries are quiet, because Rhea reports their faults in the user's terms.
/// The exception is a certificate that Zenoh refuses, of which only its own log tells.
const DEFAULT_FILTER: &str =
    "info,zenoh=off,zenoh_link_tls=warn,quinn=off,rumqttc=off,rustdds=off,rustls=off";

/// Installs a `tracing` subscriber that obeys `RUST_LOG`, unless there is one already.
pub(super) fn install(format: Option<LogFormat>) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
    let (filter, fault) = match wanted.as_deref().map(levels).transpose() {
        Ok(filter) => (filter, None),
        Err(fault) => (None, Some(fault)),
    };
    let filter = filter.unwrap_or_else(|| levels(DEFAULT_FILTER).expect("the default is valid"));
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let filtered = tracing_subscriber::registry().with(filter);
    let logs = fmt::layer().with_writer(crate::control::log_writer).log_internal_errors(false);
    let installed = match format {
        Some(LogFormat::Json) => {
            filtered.with(logs.with_ansi(false).json().flatten_event(true)).try_init()
        }
        _ => filtered.with(logs.with_ansi(colour).with_target(false)).try_init(),
    };
    if let (Ok(()), Some(fault)) = (installed, fault) {
        tracing::warn!("RUST_LOG is ignored: {fault}\nhelp: try `debug`, or `warn,rhea_io=debug`");
    }
}

/// Levels by crate or module. `EnvFilter`, which also matches spans, would link a regex engine.
fn levels(text: &str) -> Result<Targets, ParseError> {
    // `Targets` would read an empty part as the level `error`.
    let parts: Vec<_> = text.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
    parts.join(",").parse()
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn the_most_specific_level_applies() {
        let filter = levels("info, rhea_io=debug,").unwrap();
        assert!(filter.would_enable("rhea_io::mqtt", &Level::DEBUG));
        assert!(filter.would_enable("rhea_core", &Level::INFO));
        assert!(!filter.would_enable("rhea_core", &Level::DEBUG));
        let default = levels(DEFAULT_FILTER).unwrap();
        assert!(default.would_enable("zenoh_link_tls::unicast", &Level::WARN));
        assert!(!default.would_enable("zenoh_transport", &Level::ERROR));
    }
}
