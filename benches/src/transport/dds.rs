//! Builds the peer in `benches/dds` on the system's Cyclone DDS.

use std::path::Path;
use std::process::Command;

use super::pair::CommandLine;

/// The command lines of a receiver and its sender. They multicast, so run them only in isolation.
pub fn build() -> Result<[CommandLine; 2], String> {
    let benches = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (source, place) = (benches.join("dds"), benches.join("target/dds"));
    std::fs::create_dir_all(&place).map_err(|error| error.to_string())?;
    let run = |command: &mut Command| match command.current_dir(&place).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}")),
        Err(error) => Err(format!("cannot run {command:?}: {error}")),
    };
    run(Command::new("idlc").arg(source.join("item.idl")))?;
    let mut compiler = Command::new("cc");
    compiler.args(["-O3", "-Wall", "-Wextra", "-Werror", "-I.", "-o", "hop"]);
    run(compiler.arg(source.join("hop.c")).args(["item.c", "-lddsc"]))?;
    let (program, settings) = (place.join("hop"), source.join("cyclonedds.xml"));
    Ok(["receive", "send"].map(|end| vec![(&program).into(), end.into(), (&settings).into()]))
}
