//! Public recordings that are kept beside the repository, each under its own licence.

use std::path::{Path, PathBuf};

/// The file `../shared/NAME`, seen from the workspace root. Where it is absent the test should
/// skip, unless `RHEA_REQUIRE_SHARED` is set, which makes that a failure.
pub fn shared(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(name);
    if !path.exists() {
        let is_required = std::env::var_os("RHEA_REQUIRE_SHARED").is_some();
        assert!(!is_required, "{} is missing", path.display());
        eprintln!("skipped: {} is missing", path.display());
        return None;
    }
    Some(path)
}
