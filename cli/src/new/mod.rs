//! `rhea new`: a project to start from.

mod origin;

use std::fmt;
use std::path::{Path, PathBuf};

use origin::Origin;
use serde::Serialize;

use crate::error::Error;

/// Cargo refuses these for a binary, or they would hide a dependency.
const RESERVED: [&str; 7] = ["build", "clap", "deps", "examples", "incremental", "rhea", "serde"];

/// Makes a project with a flow, a test and a rhea.toml of two machines
///
/// It depends on Rhea from where this command was installed: the registry, git or a checkout.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea new plant && cd plant && rhea run
  rhea new plant --minimal             quicker to build, and smaller on a robot
  rhea new plant --rhea-path ../rhea")]
pub(crate) struct New {
    /// The directory to make. Its last part names the package and the flow
    #[arg(value_name = "NAME")]
    path: PathBuf,
    /// Depend on this checkout of Rhea
    #[arg(long, value_name = "DIR", conflicts_with = "rhea_git")]
    rhea_path: Option<PathBuf>,
    /// Depend on this git repository of Rhea
    #[arg(long, value_name = "URL")]
    rhea_git: Option<String>,
    /// Turn on only the features `files` and `quic`
    #[arg(long)]
    minimal: bool,
}

#[derive(Serialize)]
pub(crate) struct Report {
    name: String,
    directory: PathBuf,
    files: Vec<&'static str>,
}

impl New {
    pub fn run(&self) -> Result<Report, Error> {
        let name = self.name()?;
        let files = [
            ("Cargo.toml", self.manifest(name)?),
            ("rhea.toml", include_str!("template/rhea.toml").into()),
            ("src/main.rs", include_str!("template/main.rs").replace("PROJECT", name)),
            (".gitignore", "/target\n/state\n/.rhea-run-*\n".into()),
        ];
        let is_empty = self.path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if self.path.symlink_metadata().is_ok() && !is_empty {
            let cause = format!("{} exists already", self.path.display());
            return Err(Error::usage(cause, "choose another name"));
        }
        let write = || {
            std::fs::create_dir_all(self.path.join("src"))?;
            files.iter().try_for_each(|(file, text)| std::fs::write(self.path.join(file), text))
        };
        write().map_err(|cause| {
            let cause = format!("cannot write {}: {cause}", self.path.display());
            Error::failed(cause, "check the directory's permissions and free space")
        })?;
        let files = files.map(|(file, _)| file).into();
        Ok(Report { name: name.into(), directory: self.path.clone(), files })
    }

    fn name(&self) -> Result<&str, Error> {
        let name = self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_valid = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
            && name.len() <= 64;
        let help = match is_valid {
            true if !RESERVED.contains(&name) => return Ok(name),
            true => "cargo or a dependency uses that name: choose another",
            false => "use up to 64 letters, digits, `-` and `_`, and begin with a letter",
        };
        Err(Error::usage(format!("{name:?} cannot be a project's name"), help))
    }

    fn manifest(&self, name: &str) -> Result<String, Error> {
        let origin = match (&self.rhea_path, &self.rhea_git) {
            (Some(path), _) => Origin::Path(checkout(path)?),
            (_, Some(url)) => Origin::Git { url: url.clone(), revision: None },
            _ => Origin::of_this_command(),
        };
        let mut keys = origin.keys();
        if self.minimal {
            keys += r#", default-features = false, features = ["files", "quic"]"#;
        }
        Ok(format!(
            r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"
publish = false

[dependencies]
clap = {{ version = "4", features = ["derive"] }}
rhea = {{ package = "rhea-dataflow", {keys} }}
serde = {{ version = "1", features = ["derive"] }}

# Quicker to build and to link.
[profile.dev.package."*"]
debug = false

# Less to copy to each machine.
[profile.release]
strip = true

# For small computers, with `rhea deploy --profile small`: smaller, but slower.
[profile.small]
inherits = "release"
opt-level = "s"
lto = true
codegen-units = 1

# Remove this to make the project a member of a workspace above it.
[workspace]
"#
        ))
    }
}

fn checkout(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize().ok().filter(|path| origin::is_checkout(path)).ok_or_else(|| {
        Error::usage(
            format!("{} is not a checkout of Rhea", path.display()),
            "name the directory whose Cargo.toml has the package `rhea-dataflow`",
        )
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let directory = self.directory.display();
        writeln!(f, "Made {directory}, with its flow in src/main.rs. In that directory:\n")?;
        writeln!(f, "  rhea run       runs both machines here")?;
        writeln!(f, "  rhea status    shows them, from another terminal")?;
        writeln!(f, "  cargo test     tests the flow in virtual time")
    }
}
