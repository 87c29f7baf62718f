//! Finding out why a machine is not reached, which Zenoh does not tell.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rhea_core::strategy::TransportError;
use rhea_io::net::Address;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use crate::transport::security::credentials::MISMATCH_HELP;
use crate::transport::topology::unreachable;

const TIMEOUT: Duration = Duration::from_secs(2);

/// Dials `machine` once, as Zenoh does, up to the end of the TLS handshake.
pub(super) fn dial(
    machine: &str,
    address: &Address,
    tls: Option<&Arc<ClientConfig>>,
) -> Result<(), TransportError> {
    let mut socket =
        connect(address).map_err(|error| unreachable(machine, address, "TCP", error))?;
    let Some(tls) = tls else { return Ok(()) };
    handshake(&mut socket, address, tls.clone()).map_err(|error| {
        if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) {
            return unreachable(machine, address, "TCP", "it does not answer");
        }
        let cause = format!("TLS with machine `{machine}` at {address} failed: {error}");
        TransportError::new(cause, MISMATCH_HELP)
    })
}

/// The problem with a machine that can be dialled, yet does not appear.
pub(super) fn stranger(machine: &str, address: &Address) -> TransportError {
    TransportError::new(
        format!("{address} answers, but not as machine `{machine}` of this flow"),
        "check that it is not frozen, that it runs the same flow with the same [security] \
         settings, and that it has known this machine's name or certificate since it started",
    )
}

fn connect(address: &Address) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    for candidate in (address.host(), address.port()).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&candidate, TIMEOUT));
    }
    outcome
}

fn handshake(socket: &mut TcpStream, address: &Address, tls: Arc<ClientConfig>) -> io::Result<()> {
    socket.set_read_timeout(Some(TIMEOUT))?;
    let name = ServerName::try_from(address.host().to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(tls, name).map_err(io::Error::other)?.complete_io(socket).map(drop)
}
