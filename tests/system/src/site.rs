//! A directory with a `rhea.toml`, in which tests run the `rhea` command.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::parts::helper;

/// A user's project directory. It is removed when dropped.
pub struct Site(TempDir);

impl Site {
    /// A new directory with this `rhea.toml`.
    pub fn new(configuration: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.configure(configuration);
        site
    }

    /// Replaces `rhea.toml`.
    pub fn configure(&self, configuration: &str) {
        std::fs::write(self.path("rhea.toml"), configuration).unwrap();
    }

    /// The path of a file in it.
    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(file)
    }

    /// Runs `rhea` there.
    pub fn rhea(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(helper("rhea-command"));
        command.args(arguments).current_dir(self.0.path()).output().unwrap()
    }

    /// Runs `rhea certs`, which must succeed, and returns its report.
    pub fn certs(&self, arguments: &[&str]) -> serde_json::Value {
        let output = self.rhea(&[&["certs", "--format", "json"], arguments].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}
