//! The flags that every flow has.

use std::path::PathBuf;

/// The flags of every flow. Flatten it into a program's own `clap` parser, and pass it to
/// [`Flow::args`](crate::Flow::args).
///
/// ```
/// use clap::Parser;
///
/// #[derive(Parser)]
/// struct Cli {
///     #[arg(long)]
///     count: usize,
///     #[command(flatten)]
///     rhea: rhea::Args,
/// }
///
/// let cli = Cli::parse_from(["demo", "--count", "3", "--machine", "edge"]);
/// assert_eq!(cli.rhea.machine.as_deref(), Some("edge"));
/// ```
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Where and how the flow runs")]
#[group(id = "rhea")]
#[non_exhaustive]
pub struct Args {
    /// The configuration [default: ./rhea.toml, if there is one]
    #[arg(long, value_name = "FILE", env = "RHEA_CONFIG")]
    pub config: Option<PathBuf>,

    /// Run this machine's share [default: every machine, inside this process]
    #[arg(long, value_name = "NAME", env = "RHEA_MACHINE")]
    pub machine: Option<String>,

    /// Print the graph, each rewrite and the placement with its reasons; run nothing
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    pub explain: Option<ExplainFormat>,

    /// Write the status as JSON on exit, also after a failure
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Place nodes by the traffic that an earlier --report measured
    #[arg(long, value_name = "FILE")]
    pub plan_from: Option<PathBuf>,
}

impl Args {
    /// No flags, but the variables `RHEA_CONFIG` and `RHEA_MACHINE`.
    pub fn from_env() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        Self {
            config: variable("RHEA_CONFIG").map(PathBuf::from),
            machine: variable("RHEA_MACHINE").map(|name| name.to_string_lossy().into()),
            ..Self::default()
        }
    }
}

/// How a plan is explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum ExplainFormat {
    /// For people
    Text,
    /// For scripts
    Json,
    /// For Graphviz
    Dot,
    /// For Markdown pages
    Mermaid,
}
