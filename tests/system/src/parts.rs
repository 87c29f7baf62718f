//! Finding the programs that tests run.

use std::path::{Path, PathBuf};

/// Says why a test is skipped, or fails it where `RHEA_REQUIRE_PARTS` is set.
pub fn skip<T>(why: &str) -> Option<T> {
    assert!(std::env::var_os("RHEA_REQUIRE_PARTS").is_none(), "RHEA_REQUIRE_PARTS is set: {why}");
    eprintln!("skipped: {why}");
    None
}

/// An installed program, or `None` after [`skip`].
pub fn installed(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    let found = places.map(|place| place.join(program)).find(|file| file.is_file());
    found.or_else(|| skip(&format!("`{program}` is not installed")))
}

/// One of this package's binaries, which cargo builds before its tests.
pub fn helper(name: &str) -> PathBuf {
    let path = std::env::var_os(format!("CARGO_BIN_EXE_{name}"));
    path.expect("`cargo test` names the package's binaries").into()
}

/// The root of the workspace.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is tests/system")
}
