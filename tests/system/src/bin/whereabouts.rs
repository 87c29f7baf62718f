//! A flow with one node that any machine with a `gpu` could run. It prints which one did.

use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    rhea: rhea::Args,
}

fn main() -> ExitCode {
    let args = Cli::parse().rhea;
    let here = args.machine.clone();
    let machines = Stream::just(()).map(move |()| here.clone()).name("work").needs("gpu");
    Flow::new("whereabouts", [machines.sink(files::jsonl("machine.jsonl"))]).args(args).main()
}
