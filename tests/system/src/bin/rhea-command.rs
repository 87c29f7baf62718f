//! The `rhea` command, built here because cargo gives tests only their own package's binaries.

fn main() -> std::process::ExitCode {
    rhea_cli::main()
}
