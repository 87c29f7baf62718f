//! Where a new project gets the Rhea library from.

use std::path::{Path, PathBuf};

use toml::Table;

pub(super) enum Origin {
    Registry,
    Path(PathBuf),
    Git { url: String, revision: Option<String> },
}

impl Origin {
    /// Wherever this command came from, so that the two are of one version.
    pub fn of_this_command() -> Self {
        let installed = || {
            // `cargo install` lists what it has put in ROOT/bin in ROOT/.crates.toml.
            let list = std::env::current_exe().ok()?.parent()?.parent()?.join(".crates.toml");
            let list: Table = std::fs::read_to_string(list).ok()?.parse().ok()?;
            list.get("v1")?.as_table()?.keys().find_map(|package| Self::git_source(package))
        };
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent().filter(|it| is_checkout(it));
        installed().or(checkout.map(|path| Self::Path(path.into()))).unwrap_or(Self::Registry)
    }

    /// Reads `rhea-cli VERSION (git+URL?QUERY#COMMIT)`.
    fn git_source(package: &str) -> Option<Self> {
        let (_, source) =
            package.strip_prefix("rhea-cli ")?.strip_suffix(')')?.split_once("(git+")?;
        let (url, commit) = source.rsplit_once('#')?;
        Some(Self::Git { url: url.split('?').next()?.into(), revision: Some(commit.into()) })
    }

    /// The keys of a dependency in `Cargo.toml`.
    pub fn keys(&self) -> String {
        let text = |text: &str| toml::Value::from(text).to_string();
        match self {
            Self::Registry => format!("version = {}", text(env!("CARGO_PKG_VERSION"))),
            Self::Path(path) => format!("path = {}", text(&path.to_string_lossy())),
            Self::Git { url, revision: None } => format!("git = {}", text(url)),
            Self::Git { url, revision: Some(commit) } => {
                format!("git = {}, rev = {}", text(url), text(commit))
            }
        }
    }
}

/// Whether `directory` holds the library's package.
pub(super) fn is_checkout(directory: &Path) -> bool {
    let manifest = std::fs::read_to_string(directory.join("Cargo.toml")).unwrap_or_default();
    let manifest: Table = manifest.parse().unwrap_or_default();
    manifest.get("package").and_then(|it| it.get("name")?.as_str()) == Some("rhea-dataflow")
}
