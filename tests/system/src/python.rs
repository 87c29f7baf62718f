//! The Python programs in `peers/`, which stand for other people's tools.

use std::path::{Path, PathBuf};

use crate::parts::skip;

/// The Python that has the peers' packages, or `None` after [`skip`]. `.ci/run` installs it, and
/// `RHEA_PYTHON` names another.
pub fn python() -> Option<PathBuf> {
    let usual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/bin/python");
    let python = std::env::var_os("RHEA_PYTHON").map_or(usual, PathBuf::from);
    if python.exists() { Some(python) } else { skip(&format!("{} is missing", python.display())) }
}

/// The path of one of the programs.
pub fn peer(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(name)
}
