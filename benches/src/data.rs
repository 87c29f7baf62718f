//! The real data sets, which lie beside the workspace.

use std::path::{Path, PathBuf};

/// The path of a data file, or `None` after saying that it is missing.
pub fn find(file: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(file);
    if !path.is_file() {
        eprintln!("skipped: {} is missing", path.display());
    }
    path.is_file().then_some(path)
}
