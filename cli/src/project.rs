//! A `rhea.toml`, and the project around it.

use std::path::{Path, PathBuf};

use rhea::config::Config;
use rhea::config::deployment::{Deployment, Installation};

use crate::error::Error;

/// The flags that say which machines are meant.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// The flow's configuration [default: ./rhea.toml, if there is one]
    #[arg(long, value_name = "FILE", env = "RHEA_CONFIG")]
    config: Option<PathBuf>,
    /// Only this machine; may be repeated
    #[arg(long = "machine", value_name = "NAME")]
    pub machines: Vec<String>,
}

pub(crate) struct Project {
    /// Absolute. It need not exist.
    pub file: PathBuf,
    pub config: Config,
    pub deployment: Deployment,
}

impl Selection {
    pub fn project(&self) -> Result<Project, Error> {
        let file = self.config.as_deref().unwrap_or(Path::new("rhea.toml"));
        let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
        if self.config.is_none() && !file.exists() {
            let config = rhea::config::load(None)?;
            return Ok(Project { file, config, deployment: Deployment::default() });
        }
        let (config, deployment) = (rhea::config::load(Some(&file))?, Deployment::load(&file)?);
        Ok(Project { file, config, deployment })
    }

    /// The chosen machines, which the configuration must list.
    pub fn machines(&self, project: &Project) -> Result<Vec<String>, Error> {
        let all = project.machines();
        match self.machines.iter().find(|name| !all.contains(name)) {
            Some(name) => Err(Error::usage(
                format!("the configuration has no machine named `{name}`"),
                format!("name one of: {}", all.join(", ")),
            )),
            None => Ok(all.into_iter().filter(|name| self.includes(name)).collect()),
        }
    }

    pub fn includes(&self, machine: &str) -> bool {
        self.machines.is_empty() || self.machines.iter().any(|name| name == machine)
    }
}

impl Project {
    pub fn directory(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new("/"))
    }

    pub fn machines(&self) -> Vec<String> {
        self.config.machines.keys().cloned().collect()
    }

    pub fn installation(&self, machine: &str) -> &Installation {
        self.deployment.machines.get(machine).unwrap_or(&self.deployment.common)
    }

    /// What tells this flow's directories and services from others.
    pub fn name(&self) -> Result<String, Error> {
        let package = || {
            let manifest = std::fs::read_to_string(self.directory().join("Cargo.toml")).ok()?;
            let manifest: toml::Table = manifest.parse().ok()?;
            Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
        };
        let Deployment { name, bin, .. } = &self.deployment;
        name.clone().or(bin.clone()).or_else(package).ok_or_else(|| {
            Error::usage(
                format!("the deployment has no name, and {} is in no package", self.file.display()),
                "add `name = \"...\"` under [deploy]",
            )
        })
    }
}
