//! Posts lines over one connection, and says what each answer means.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{HeaderMap, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use rhea_core::Timestamp;
use tokio::task::JoinSet;

use crate::adapter::{AsyncSink, Fault};
use crate::net::HttpUrl;
use crate::net::stream::{DialError, dial};
use crate::payload::brief;

/// How much of an answer is read.
const MAX_ANSWER: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct Server {
    pub url: HttpUrl,
    pub target: Uri,
    pub headers: HeaderMap,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub timeout: Duration,
}

pub(super) struct Client {
    server: Server,
    connection: Option<Connection>,
    has_succeeded: bool,
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// Dropping it closes the socket.
    _driver: JoinSet<hyper::Result<()>>,
}

impl Client {
    pub fn new(server: Server) -> Self {
        Self { server, connection: None, has_succeeded: false }
    }

    async fn dial(&self) -> Result<Connection, Fault> {
        let Server { url, tls, .. } = &self.server;
        let stream = dial(&url.address, tls.as_ref()).await.map_err(|error| match error {
            DialError::Tcp(error) => Fault::retry(format!("cannot reach {url}: {error}"))
                .help("start the server, or correct its address"),
            DialError::Tls(error) => Fault::retry(format!("TLS with {url} failed: {error}")).help(
                "check that the port speaks TLS, that the server's certificate names this host and \
                 is in date, and that RHEA_HTTP_CA_FILE or `ca_file` is the authority that signed it",
            ),
        })?;
        let (sender, connection) =
            handshake(TokioIo::new(stream)).await.map_err(|it| self.lost(it))?;
        let mut driver = JoinSet::new();
        driver.spawn(connection);
        Ok(Connection { sender, _driver: driver })
    }

    fn lost(&self, error: hyper::Error) -> Fault {
        Fault::retry(format!("lost the connection to {}: {error}", self.server.url))
    }

    async fn post(&mut self, body: Bytes) -> Result<(StatusCode, Bytes), Fault> {
        let mut kept = self.connection.take();
        // Servers close idle connections, which is no fault.
        if let Some(connection) = &mut kept
            && connection.sender.ready().await.is_err()
        {
            kept = None;
        }
        let mut connection = match kept {
            Some(connection) => connection,
            None => self.dial().await?,
        };
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut()) =
            (hyper::Method::POST, self.server.target.clone());
        *request.headers_mut() = self.server.headers.clone();
        let answer = connection.sender.send_request(request).await.map_err(|it| self.lost(it))?;
        let status = answer.status();
        let text = Limited::new(answer.into_body(), MAX_ANSWER).collect().await.ok();
        self.connection = text.is_some().then_some(connection);
        Ok((status, text.map(|text| text.to_bytes()).unwrap_or_default()))
    }
}

impl AsyncSink<Bytes> for Client {
    async fn write(&mut self, lines: &[Bytes], _: &[Timestamp]) -> Result<(), Fault> {
        let limit = self.server.timeout;
        let answer = tokio::time::timeout(limit, self.post(lines.concat().into())).await;
        let url = &self.server.url;
        let (status, text) =
            answer.map_err(|_| Fault::retry(format!("{url} gave no answer in {limit:?}")))??;
        if status.is_success() {
            self.has_succeeded = true;
            return Ok(());
        }
        let cause =
            format!("{url} answered {status}: {}", brief(String::from_utf8_lossy(&text).trim()));
        let help = match status.as_u16() {
            400 | 409 | 413 | 422 => return Err(Fault::reject(cause)),
            408 | 425 | 429 | 500.. => return Err(Fault::retry(cause)),
            401 | 403 => "check RHEA_HTTP_TOKEN, or RHEA_HTTP_USERNAME and RHEA_HTTP_PASSWORD",
            300..400 => "give the address that it leads to, since redirections are not followed",
            _ => "check the URL's path, and that the database exists",
        };
        // What has worked may work again, as while a server starts or a proxy is set up anew.
        Err(if self.has_succeeded { Fault::retry(cause) } else { Fault::fatal(cause) }.help(help))
    }
}
