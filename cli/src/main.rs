//! The `rhea` command.

fn main() -> std::process::ExitCode {
    rhea_cli::main()
}
