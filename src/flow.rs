//! A whole program: its sinks, and how it is to run.

use std::process::ExitCode;

use rhea_core::Terminal;
use rhea_core::config::Config;
use rhea_core::status::Status;
use rhea_optimizers::Planned;

use crate::runtime::{self, RunError, Running, Setup};
use crate::{Args, ExplainFormat, Registry};

/// Some sinks and all that feeds them. `rhea.toml` decides whether that is one process or a fleet.
///
/// ```
/// # use rhea::prelude::*;
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("squares.jsonl");
/// let squares = Stream::from_iter(1..=3).map(|n| n * n).name("square");
/// let status = Flow::new("squares", [squares.sink(files::jsonl(&path))]).run()?;
/// assert_eq!(status.node("square").unwrap().items_out, 3);
/// assert_eq!(std::fs::read_to_string(path)?, "1\n4\n9\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "a flow does nothing until it is run"]
pub struct Flow {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) sinks: Vec<Terminal>,
    pub(crate) args: Args,
    pub(crate) config: Option<Config>,
    pub(crate) default_config: String,
    pub(crate) registry: Registry,
}

rhea_core::brief_debug!(Flow { name, version, sinks });

impl Flow {
    /// A flow that ends in `sinks`. Machines find each other by its name.
    pub fn new(name: impl Into<String>, sinks: impl IntoIterator<Item = Terminal>) -> Self {
        Self {
            name: name.into(),
            version: std::env::var(crate::control::VERSION_VARIABLE).unwrap_or_default(),
            sinks: sinks.into_iter().collect(),
            args: Args::from_env(),
            config: None,
            default_config: String::new(),
            registry: Registry::default(),
        }
    }

    /// Sets the program's version. Nothing can see inside a closure, so change this when one
    /// changes: machines of different versions refuse to work together. Without it the version is
    /// `RHEA_VERSION`, which `rhea deploy` and `rhea run` derive from the binaries.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }

    /// Applies the program's flags. Without this, only the `RHEA_*` variables apply.
    pub fn args(self, args: Args) -> Self {
        Self { args, ..self }
    }

    /// Uses `config` as it is, and reads no file or `RHEA__*` variable.
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// Gives the text to use where there is no `rhea.toml`.
    pub fn default_config(self, toml: impl Into<String>) -> Self {
        Self { default_config: toml.into(), ..self }
    }

    /// Uses the strategies of `registry`.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// The plan and its reasons, as `--explain` prints them. It runs nothing.
    ///
    /// # Errors
    /// If a flag, the configuration or the flow is wrong, so that there is no plan.
    pub fn explain(&self, format: ExplainFormat) -> Result<String, RunError> {
        Setup::new(self)?.explain(format)
    }

    /// The same plan as a value, with the traffic that it is expected to save.
    ///
    /// # Errors
    /// If a flag, the configuration or the flow is wrong, so that there is no plan.
    pub fn planned(&self) -> Result<Planned, RunError> {
        Setup::new(self)?.planned().map_err(RunError::refused)
    }

    /// Runs the flow to its end, and returns the final counters.
    ///
    /// It behaves as a program should: it logs on stderr unless a `tracing` subscriber is set, the
    /// first SIGINT or SIGTERM stops and drains it, and a second exits. Under `--explain` it prints
    /// the plan instead, and returns a status whose epoch is 0. Under `--machine` it limits
    /// glibc to one arena a core and has it give freed pages back, unless `MALLOC_ARENA_MAX` and
    /// `MALLOC_TRIM_THRESHOLD_` say otherwise.
    ///
    /// # Errors
    /// If the flow is [refused](RunError::is_refusal), or fails on any machine.
    pub fn run(self) -> Result<Status, RunError> {
        runtime::run_as_program(self)
    }

    /// [`run`](Self::run) as the last line of `main`: it prints any error, and returns the exit
    /// code, which is 0 on success, 1 if the flow failed, and 2 for a wrong configuration or plan.
    pub fn main(self) -> ExitCode {
        let format = self.args.log_format;
        self.run().map_or_else(|error| error.report_as(format), |_| ExitCode::SUCCESS)
    }

    /// Starts the flow inside the caller's tokio runtime, which needs I/O and time enabled. It
    /// sets up neither logging nor signals.
    ///
    /// # Errors
    /// If the flow is [refused](RunError::is_refusal), or there is no runtime. A later failure
    /// comes from [`Running::wait`].
    pub async fn start(self) -> Result<Running, RunError> {
        Running::start(self).await
    }
}
