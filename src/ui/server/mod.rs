//! The HTTP server behind `--ui`.

mod access;
mod metrics;
mod plans;
mod routes;

use std::convert::Infallible;
use std::fmt::Display;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use access::Access;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
pub(crate) use plans::Plans;
use rhea_core::{Error, Result};
use routes::Site;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::FlowHandle;

/// A connection past this many is closed at once.
const MOST_CONNECTIONS: usize = 64;
/// The most bytes of a request's line and headers. No request has a body.
const LARGEST_REQUEST: usize = 16 << 10;
/// How long a connection may take to send a request, and to finish once it is told to.
const PATIENCE: Duration = Duration::from_secs(10);
/// A connection is ended at this age, so a client that never reads cannot keep its place.
const LIFETIME: Duration = Duration::from_secs(60);

/// An address that is bound, before the flow starts.
pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    access: Access,
}

impl Listener {
    /// Binds `HOST:PORT`, or a port alone on loopback.
    pub async fn bind(wanted: &str, token_file: Option<&Path>) -> Result<Self> {
        let found = tokio::net::lookup_host(with_host(wanted)).await;
        let (address, access) = choose(wanted, found, token_file)?;
        let socket = TcpListener::bind(address).await.map_err(|cause| refusal(wanted, &cause))?;
        let address = socket.local_addr().map_err(|cause| refusal(wanted, &cause))?;
        Ok(Self { socket, address, access })
    }

    /// Fails as `bind` would, but leaves the port alone.
    pub fn check(wanted: &str, token_file: Option<&Path>) -> Result<()> {
        choose(wanted, with_host(wanted).to_socket_addrs(), token_file).map(drop)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until it is dropped, which closes every connection.
    pub async fn serve(self, flow: FlowHandle, plans: Plans) -> Infallible {
        tracing::info!("the dashboard is at http://{}/", self.address);
        let site = Arc::new(Site::new(flow, plans, self.access));
        let mut connections = JoinSet::new();
        loop {
            let accepted = self.socket.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if connections.len() < MOST_CONNECTIONS => {
                    connections.spawn(converse(stream, site.clone()));
                }
                Ok(_) => {
                    tracing::debug!("the dashboard has {MOST_CONNECTIONS} connections already")
                }
                // As when the process has no file descriptor left, which may pass.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

fn with_host(wanted: &str) -> String {
    wanted.parse::<u16>().map_or(wanted.into(), |port| format!("127.0.0.1:{port}"))
}

/// One of the addresses `found` for `wanted`, and who may use it.
fn choose(
    wanted: &str,
    found: std::io::Result<impl Iterator<Item = SocketAddr>>,
    token_file: Option<&Path>,
) -> Result<(SocketAddr, Access)> {
    let found = found.map_err(|cause| refusal(wanted, &cause))?;
    let address = found.min().ok_or_else(|| refusal(wanted, &"the name has no address"))?;
    Ok((address, Access::new(address.ip(), access::token(token_file)?)?))
}

fn refusal(wanted: &str, cause: &dyn Display) -> Error {
    Error::new(format!("cannot serve the dashboard at `{wanted}`: {cause}"))
        .help("give a free address of this machine, as in --ui=127.0.0.1:7879")
}

async fn converse(stream: TcpStream, site: Arc<Site>) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(move |request: hyper::Request<_>| {
        let (site, (request, _)) = (site.clone(), request.into_parts());
        async move { Ok::<_, Infallible>(site.answer(&request).await) }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(LARGEST_REQUEST)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(PATIENCE, connection).await;
    }
}
