//! The `rhea` command, as a library for its tests.
//!
//! This library is internal: only the command itself is stable.

#![forbid(unsafe_code)]

mod cargo;
mod certs;
mod completions;
#[cfg(feature = "topics")]
mod connection;
mod deploy;
mod digest;
mod error;
mod fleet;
mod new;
mod output;
mod parallel;
mod project;
#[cfg(feature = "topics")]
mod record;
mod remote;
#[cfg(feature = "topics")]
mod replay;
mod run;
mod text;
#[cfg(feature = "topics")]
mod topic;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Sets up and looks after Rhea flows.
#[derive(Parser)]
#[command(name = "rhea", bin_name = "rhea", version)]
#[command(after_help = "\
Examples:
  rhea new plant && cd plant           a project of two machines
  rhea run                             both of them, on this computer
  rhea deploy                          each on its own, over ssh
  rhea status                          what runs, and why nothing comes out")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the result
    #[arg(long, global = true, value_enum, default_value = "text")]
    format: output::Format,
}

#[derive(Subcommand)]
enum Command {
    New(new::New),
    Run(run::Run),
    Certs(certs::Certs),
    Deploy(deploy::Deploy),
    Rollback(deploy::Rollback),
    Status(fleet::Status),
    Logs(fleet::Logs),
    Stop(fleet::Stop),
    Net(fleet::Net),
    #[command(subcommand)]
    Var(fleet::Var),
    #[cfg(feature = "topics")]
    #[command(subcommand)]
    Topic(topic::Topic),
    #[cfg(feature = "topics")]
    Record(record::Record),
    #[cfg(feature = "topics")]
    Replay(replay::Replay),
    Completions(completions::Completions),
}

/// Runs the command that the process's arguments name.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Cli { command, format } = Cli::parse();
    let outcome = match command {
        Command::New(new) => new.run().and_then(|report| format.print(&report)),
        Command::Run(run) => run.run(format),
        Command::Certs(certs) => certs.run().and_then(|report| format.print(&report)),
        Command::Deploy(deploy) => deploy.run(format),
        Command::Rollback(rollback) => rollback.run(format),
        Command::Status(status) => status.run(format),
        Command::Logs(logs) => logs.run(format),
        Command::Stop(stop) => stop.run(format),
        Command::Net(net) => net.run(format),
        Command::Var(var) => var.run(format),
        #[cfg(feature = "topics")]
        Command::Topic(topic) => topic.run(format),
        #[cfg(feature = "topics")]
        Command::Record(record) => record.run().and_then(|report| format.print(&report)),
        #[cfg(feature = "topics")]
        Command::Replay(replay) => replay.run(),
        Command::Completions(completions) => format.print(&completions.run(Cli::command())),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format!("error: {error}"));
            error.exit_code()
        }
    }
}
