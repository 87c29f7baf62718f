//! Fetches or builds the programs that benchmarks run, under the target directory.

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn benches() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The directory `name` under the target directory, which is made if need be.
pub fn place(name: &str) -> Result<PathBuf, String> {
    let place = benches().join("target").join(name);
    std::fs::create_dir_all(&place).map_err(|error| error.to_string())?;
    Ok(place)
}

/// Runs a tool, and keeps its words out of the table.
pub fn execute(command: &mut Command) -> Result<(), String> {
    match command.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}")),
        Err(error) => Err(format!("cannot run {command:?}: {error}")),
    }
}

/// Builds a program of `benches/edge` with `feature` alone.
pub fn edge_program(name: &str, feature: &str, profile: &str) -> Result<PathBuf, String> {
    let place = place("edge")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--profile", profile, "--bin", name, "--features", feature]);
    execute(cargo.arg("--target-dir").arg(&place).current_dir(benches().join("edge")))?;
    Ok(place.join(profile).join(name))
}
