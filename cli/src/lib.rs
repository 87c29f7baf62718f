//! The `rhea` command, as a library for its tests.

mod certs;
mod connection;
mod error;
mod output;
mod record;
mod replay;
mod topic;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Sets up and looks after Rhea flows.
#[derive(Parser)]
#[command(name = "rhea", bin_name = "rhea", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the result
    #[arg(long, global = true, value_enum, default_value = "text")]
    format: output::Format,
}

#[derive(Subcommand)]
enum Command {
    Certs(certs::Certs),
    Record(record::Record),
    Replay(replay::Replay),
    #[command(subcommand)]
    Topic(topic::Topic),
}

/// Runs the command that the process's arguments name.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = match cli.command {
        Command::Certs(certs) => certs.run().and_then(|report| cli.format.print(&report)),
        Command::Record(record) => record.run().and_then(|report| cli.format.print(&report)),
        Command::Replay(replay) => replay.run(),
        Command::Topic(topic) => topic.run(cli.format),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            error.exit_code()
        }
    }
}
