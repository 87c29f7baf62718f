//! Builds a project's program.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::error::Error;
use crate::project::Project;

/// Builds for `target`, or else for this computer, and returns the binary.
pub(crate) fn build(
    project: &Project,
    profile: &str,
    target: Option<&str>,
) -> Result<PathBuf, Error> {
    let directory = project.directory();
    if !directory.ancestors().any(|above| above.join("Cargo.toml").exists()) {
        return Err(Error::usage(
            format!("there is nothing to build: {} is in no Cargo project", directory.display()),
            "make one with `rhea new`, or name a binary as `program` under [deploy]",
        ));
    }
    let mut cargo = Command::new("cargo");
    cargo.current_dir(directory).stdin(Stdio::null()).stdout(Stdio::piped());
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    cargo.arg(format!("--profile={profile}"));
    cargo.args(project.deployment.bin.iter().map(|bin| format!("--bin={bin}")));
    cargo.args(project.deployment.features.iter().map(|feature| format!("--features={feature}")));
    if let Some(target) = target {
        cargo.arg(format!("--target={target}")).envs(cross_linker(directory, target));
    }
    let unusable = |cause| Error::failed(format!("cannot run cargo: {cause}"), "install Rust");
    let mut child = cargo.spawn().map_err(unusable)?;
    let messages = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
    let binaries = messages.map_while(Result::ok).filter_map(|line| {
        Some(PathBuf::from(serde_json::from_str::<Value>(&line).ok()?["executable"].as_str()?))
    });
    let binaries: Vec<_> = binaries.collect();
    if !child.wait().map_err(unusable)?.success() {
        return Err(match target {
            None => Error::failed("the build failed", "see what cargo says above"),
            Some(target) => Error::failed(
                format!("the build for {target} failed"),
                format!(
                    "see what cargo says above; another architecture needs `rustup target add \
                     {target}` and the C compiler `{}`",
                    cross_compiler(target)
                ),
            ),
        });
    }
    <[PathBuf; 1]>::try_from(binaries).map(|[binary]| binary).map_err(|binaries| {
        Error::usage(
            format!("the project has {} binaries, and one is needed", binaries.len()),
            "name it as `bin` under [deploy]",
        )
    })
}

/// What Debian and its relatives call the C compiler for `target`.
fn cross_compiler(target: &str) -> String {
    let architecture = match target.split('-').next().unwrap_or_default() {
        arm if arm.starts_with("arm") => "arm",
        "riscv64gc" => "riscv64",
        other => other,
    };
    format!("{architecture}-linux-{}-gcc", target.rsplit('-').next().unwrap_or_default())
}

/// The variable that makes cargo link with that compiler, if it is installed and the user has not
/// chosen a linker.
fn cross_linker(directory: &Path, target: &str) -> Option<(String, String)> {
    let variable =
        format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace(['-', '.'], "_"));
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let mut places = directory.ancestors().map(|above| above.join(".cargo")).chain(home);
    let is_configured = places.any(|place| {
        let text = std::fs::read_to_string(place.join("config.toml")).unwrap_or_default();
        let settings: toml::Table = text.parse().unwrap_or_default();
        settings.get("target").and_then(|all| all.get(target)?.get("linker")).is_some()
    });
    let compiler = cross_compiler(target);
    let is_installed = std::env::split_paths(&std::env::var_os("PATH")?)
        .any(|place| place.join(&compiler).is_file());
    (is_installed && !is_configured && std::env::var_os(&variable).is_none())
        .then_some((variable, compiler))
}
