//! The flags that every flow has.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{FalseyValueParser, TypedValueParser};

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

    /// Join the fleet as a machine that rhea.toml does not list, with this table's settings
    #[arg(long, value_name = "NAME", env = "RHEA_LIKE")]
    pub like: Option<String>,

    /// Print the graph, each rewrite and the placement with its reasons; run nothing
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    pub explain: Option<ExplainFormat>,

    /// Write the status as JSON on exit, also after a failure
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Place nodes by the traffic that an earlier --report measured
    #[arg(long, value_name = "FILE")]
    pub plan_from: Option<PathBuf>,

    /// Say whether this program fits the saved state, even while another runs on it; change nothing
    #[arg(long, env = "RHEA_CHECK_STATE", value_parser = FalseyValueParser::new())]
    pub check_state: bool,

    /// Give up the saved state and backlog of these nodes, or of all `misfits`; the `saved-plan`; or `all`
    #[arg(long, value_name = "NODE", env = "RHEA_DISCARD_STATE", value_delimiter = ',')]
    pub discard_state: Vec<String>,

    /// Serve the dashboard, /status and /metrics [default address: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDRESS", env = "RHEA_UI", num_args = 0..=1, require_equals = true, default_missing_value = "127.0.0.1:7878")]
    pub ui: Option<String>,

    /// The token that the dashboard asks for [default: the variable RHEA_UI_TOKEN]
    #[arg(long, value_name = "FILE", env = "RHEA_UI_TOKEN_FILE")]
    pub ui_token_file: Option<PathBuf>,

    /// How logs are written; RUST_LOG sets their level [default: text]
    #[arg(long, value_name = "FORMAT", env = "RHEA_LOG_FORMAT")]
    pub log_format: Option<LogFormat>,
}

impl Args {
    /// Parses the command line of a program that has no flags of its own. On `--help` or a wrong
    /// flag, it prints that and exits.
    pub fn from_command_line() -> Self {
        let matches = <Self as clap::Args>::augment_args(clap::Command::new("flow")).get_matches();
        clap::FromArgMatches::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    /// No flags, but the `RHEA_*` variables that stand for them.
    pub fn from_env() -> Self {
        Self::from_variables(|name| std::env::var_os(name))
    }

    fn from_variables(look_up: impl Fn(&str) -> Option<OsString>) -> Self {
        let variable = |name| look_up(name).filter(|value| !value.is_empty());
        let is_on = |value: OsString| {
            let parsed =
                FalseyValueParser::new().parse_ref(&clap::Command::new("flow"), None, &value);
            parsed.unwrap_or(true)
        };
        Self {
            config: variable("RHEA_CONFIG").map(PathBuf::from),
            machine: variable("RHEA_MACHINE").map(|name| name.to_string_lossy().into()),
            like: variable("RHEA_LIKE").map(|name| name.to_string_lossy().into()),
            ui: variable("RHEA_UI").map(|address| address.to_string_lossy().into()),
            ui_token_file: variable("RHEA_UI_TOKEN_FILE").map(PathBuf::from),
            log_format: variable("RHEA_LOG_FORMAT")
                .and_then(|format| clap::ValueEnum::from_str(format.to_str()?, true).ok()),
            check_state: variable("RHEA_CHECK_STATE").is_some_and(is_on),
            discard_state: variable("RHEA_DISCARD_STATE")
                .map(|names| names.to_string_lossy().split(',').map(Into::into).collect())
                .unwrap_or_default(),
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

/// How logs are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum LogFormat {
    /// For people
    Text,
    /// One JSON object a line
    Json,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_state_is_off_for_each_word_that_clap_takes_for_no() {
        let is_on = |value: &str| {
            Args::from_variables(|name| (name == "RHEA_CHECK_STATE").then(|| value.into()))
                .check_state
        };
        assert_eq!(["", "0", "false", "no", "off", "OFF", "n", "f"].map(is_on), [false; 8]);
        assert_eq!(["1", "true", "yes", "on"].map(is_on), [true; 4]);
    }
}
