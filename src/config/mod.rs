//! The settings of a flow, and how they are read from `rhea.toml` and `RHEA__*` variables.

#[doc(hidden)]
pub mod deployment;
mod keys;
#[cfg(test)]
mod tests;
mod tree;

use std::io::Read;
use std::path::Path;

pub use rhea_core::config::{
    Config, Delivery, Limits, Links, Machine, Mqtt, Overflow, Peer, Pool, Replication, Rtt,
    Security, Strategies, WhenFull,
};
use rhea_core::{Error, Result};

use crate::Registry;

/// The file that is read if it exists and no other is named.
const DEFAULT_FILE: &str = "rhea.toml";
const VARIABLE_PREFIX: &str = "RHEA__";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads `file`, or else `./rhea.toml` if there is one, and applies the `RHEA__*` variables.
/// The names of strategies are checked only when a flow runs, since a program may add its own.
///
/// # Errors
/// If the file cannot be read, or a key or a value is wrong. The error names its place.
pub fn load(file: Option<&Path>) -> Result<Config> {
    load_for_flow(file, "", None)
}

/// Reads the text of a `rhea.toml`, and nothing else. Its paths stay as they are written.
///
/// # Errors
/// If it is no TOML, or a key or a value is wrong.
pub fn parse(text: &str) -> Result<Config> {
    read(Path::new(DEFAULT_FILE), text, [], None)
}

/// [`load`], with `fallback` standing in for a `./rhea.toml` that does not exist.
pub(crate) fn load_for_flow(
    file: Option<&Path>,
    fallback: &str,
    registry: Option<&Registry>,
) -> Result<Config> {
    let variables = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    match file.or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.symlink_metadata().is_ok())) {
        Some(file) => read(file, &text_of(file)?, variables, registry),
        None => read(Path::new("the default configuration"), fallback, variables, registry),
    }
}

fn text_of(file: &Path) -> Result<String> {
    let refuse = |cause: &dyn std::fmt::Display, help: &str| {
        Error::new(format!("cannot read the configuration {}: {cause}", file.display())).help(help)
    };
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| refuse(&cause, "check the path given to --config or RHEA_CONFIG"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refuse(&"it is larger than 1 MiB", "check that it is the right file"));
    }
    String::from_utf8(bytes).map_err(|_| refuse(&"it is not UTF-8 text", "save it as UTF-8"))
}

fn read(
    file: &Path,
    text: &str,
    variables: impl IntoIterator<Item = (String, String)>,
    registry: Option<&Registry>,
) -> Result<Config> {
    let mut root =
        tree::Value::parse(&file.to_string_lossy(), text.trim_start_matches('\u{feff}'))?;
    for (name, value) in std::collections::BTreeMap::from_iter(variables) {
        if let Some(path) = name.strip_prefix(VARIABLE_PREFIX) {
            root.set_from_variable(&name, path, &value)?;
        }
    }
    let directory = file.parent().unwrap_or(Path::new(""));
    deployment::Deployment::read(&root, directory)?;
    keys::Reader { directory, registry }.config(&root)
}
