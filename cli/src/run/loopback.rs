//! Lets a fleet's configuration run on one computer.

use std::io::{self, Write};
use std::net::{TcpListener, UdpSocket};

use rhea_strategies::transport::topology;
use tempfile::NamedTempFile;
use toml::Table;

use crate::error::Error;
use crate::project::Project;

/// A copy of the configuration with every address on loopback, if any is elsewhere. It lies beside
/// the original, so that its paths mean the same.
pub(super) fn stand_in(project: &Project) -> Result<Option<NamedTempFile>, Error> {
    let is_addressed = ["zenoh", "quic"].contains(&&*project.config.strategies.distribution);
    if !is_addressed || topology::addresses(&project.config)?.values().all(|it| it.is_loopback()) {
        return Ok(None);
    }
    let write = || -> io::Result<_> {
        let text = std::fs::read_to_string(&project.file)?;
        let mut root: Table =
            text.trim_start_matches('\u{feff}').parse().map_err(io::Error::other)?;
        // The certificates name the real addresses, and loopback needs none.
        root.remove("security");
        let machines = root.get_mut("machines").and_then(|machines| machines.as_table_mut());
        let mut taken = Vec::new();
        for address in machines.into_iter().flatten().filter_map(|(_, it)| it.get_mut("address")) {
            let port = free_port()?;
            *address = port.0.local_addr()?.to_string().into();
            taken.push(port);
        }
        let mut builder = tempfile::Builder::new();
        let mut file =
            builder.prefix(".rhea-run-").suffix(".toml").tempfile_in(project.directory())?;
        file.write_all(root.to_string().as_bytes())?;
        Ok(file)
    };
    write().map(Some).map_err(|cause| {
        Error::failed(
            format!("cannot write a configuration for this computer: {cause}"),
            format!("check that {} can be written", project.directory().display()),
        )
    })
}

/// One that is free for both transports.
fn free_port() -> io::Result<(TcpListener, UdpSocket)> {
    let attempt = || {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        UdpSocket::bind(listener.local_addr()?).map(|socket| (listener, socket))
    };
    (0..8).fold(attempt(), |found, _| found.or_else(|_| attempt()))
}
