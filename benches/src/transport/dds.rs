//! Builds the peer in `benches/dds` on the system's Cyclone DDS.

use std::process::Command;

use super::pair::CommandLine;
use crate::fetch;

/// The command lines of a receiver and its sender. They multicast, so run them only in isolation.
pub fn build() -> Result<[CommandLine; 2], String> {
    let (source, place) = (fetch::benches().join("dds"), fetch::place("dds")?);
    let run = |command: &mut Command| fetch::execute(command.current_dir(&place));
    run(Command::new("idlc").arg(source.join("item.idl")))?;
    let mut compiler = Command::new("cc");
    compiler.args(["-O3", "-Wall", "-Wextra", "-Werror", "-I.", "-o", "hop"]);
    run(compiler.arg(source.join("hop.c")).args(["item.c", "-lddsc"]))?;
    let (program, settings) = (place.join("hop"), source.join("cyclonedds.xml"));
    Ok(["receive", "send"].map(|end| vec![(&program).into(), end.into(), (&settings).into()]))
}
