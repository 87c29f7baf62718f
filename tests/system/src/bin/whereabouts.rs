//! A flow with one node that any machine with a `gpu` could run. It prints which one did.
//! Called `moving`, it is the flow whose window changes machines.

use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    rhea: rhea::Args,
}

fn main() -> ExitCode {
    if std::env::args().next().as_deref() == Some("moving") {
        return rhea_system_tests::moving::main();
    }
    let args = Cli::parse().rhea;
    let here = args.machine.clone();
    let machines = Stream::just(()).map(move |()| here.clone()).name("work").needs("gpu");
    Flow::new("whereabouts", [machines.sink(files::jsonl("machine.jsonl"))]).args(args).main()
}
