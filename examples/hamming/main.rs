//! Prints the first Hamming numbers, one a line.

mod numbers;

use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;

/// Prints the first Hamming numbers, which have no prime factor above 5.
#[derive(Parser)]
#[command(name = "hamming")]
struct Options {
    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(numbers::MOST)))]
    count: u32,

    #[command(flatten)]
    rhea: rhea::Args,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let printed = numbers::hamming().take(options.count as usize).print();
    Flow::new("hamming", [printed]).args(options.rhea).main()
}
