//! The first exchange on a connection: each side says `FLOW/MACHINE`, and checks the other's.

use std::time::Duration;

use quinn::{Connection, ConnectionError, VarInt};
use rhea_core::strategy::TransportError;
use rustls::pki_types::CertificateDer;

use crate::transport::names::{MAX_NAME, escape, unescape};
use crate::transport::security::credentials::Subject;

/// The close code of a connection that ends in good order.
pub(super) const GOODBYE: VarInt = VarInt::from_u32(0);
/// The close code of a connection that is refused. Its reason says why.
pub(super) const REFUSED: VarInt = VarInt::from_u32(1);

/// Who this side is.
pub(super) struct Greeter {
    pub flow: String,
    pub me: String,
    /// Whether a peer's name must be its certificate's.
    pub certified: bool,
}

/// Who the other side is.
pub(super) struct Greeted {
    pub machine: String,
    /// How long its certificate is still good for.
    pub trusted_for: Duration,
}

pub(super) enum Failure {
    Connection(ConnectionError),
    /// This side refused, and has told the other why.
    Refused(String),
}

impl Greeter {
    /// Greets the listener, which must be `expected`.
    pub async fn call(&self, connection: &Connection, expected: &str) -> Result<Greeted, Failure> {
        let (mut ours, mut theirs) = connection.open_bi().await.map_err(Failure::Connection)?;
        self.say(&mut ours).await;
        let peer = self.hear(connection, &mut theirs).await?;
        if peer.machine != expected {
            let why = format!("{:?} answers at the address of {expected:?}", peer.machine);
            return Err(refuse(connection, why));
        }
        Ok(peer)
    }

    /// Answers the greeting of a machine that dialled.
    pub async fn answer(&self, connection: &Connection) -> Result<Greeted, Failure> {
        let (mut ours, mut theirs) = connection.accept_bi().await.map_err(Failure::Connection)?;
        let peer = self.hear(connection, &mut theirs).await?;
        self.say(&mut ours).await;
        Ok(peer)
    }

    /// A failure to write shows as the connection's end.
    async fn say(&self, stream: &mut quinn::SendStream) {
        let greeting = format!("{}/{}", escape(&self.flow), escape(&self.me));
        let _ = stream.write_all(greeting.as_bytes()).await;
        let _ = stream.finish();
    }

    async fn hear(
        &self,
        connection: &Connection,
        stream: &mut quinn::RecvStream,
    ) -> Result<Greeted, Failure> {
        let greeting = stream.read_to_end(2 * MAX_NAME + 1).await.unwrap_or_default();
        if let Some(error) = connection.close_reason() {
            return Err(Failure::Connection(error));
        }
        self.check(connection, &greeting).map_err(|why| refuse(connection, why))
    }

    fn check(&self, connection: &Connection, greeting: &[u8]) -> Result<Greeted, String> {
        let names = str::from_utf8(greeting).ok().and_then(|text| text.split_once('/'));
        let (flow, machine) = names
            .and_then(|(flow, machine)| unescape(flow).zip(unescape(machine)))
            .ok_or("the greeting is garbled")?;
        if flow != self.flow {
            return Err(format!("{machine:?} runs the flow {flow:?}, not {:?}", self.flow));
        }
        if machine == self.me {
            return Err(format!("both ends run as {machine:?}"));
        }
        let mut trusted_for = Duration::MAX;
        if self.certified {
            let subject = subject(connection).ok_or("the certificate names no machine")?;
            if subject.machine != machine {
                return Err(format!("the certificate of {:?} claims {machine:?}", subject.machine));
            }
            trusted_for = subject.remaining();
        }
        Ok(Greeted { machine: machine.into_owned(), trusted_for })
    }
}

fn subject(connection: &Connection) -> Option<Subject> {
    let chain = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    Subject::of(chain.first()?)
}

/// Closes the connection, and tells the other side why.
pub(super) fn refuse(connection: &Connection, why: String) -> Failure {
    connection.close(REFUSED, why.as_bytes());
    Failure::Refused(why)
}

impl Failure {
    /// What to tell the user about `peer`, if it is more than silence or an orderly end.
    pub fn explain(&self, peer: &str) -> Option<TransportError> {
        use crate::transport::security::credentials::MISMATCH_HELP;
        const SAME_FLOW: &str = "run each machine once, under its own name and certificate, with \
            the same program and rhea.toml as the others";
        let (cause, help) = match self {
            Self::Refused(why) => (format!("refused {peer}: {why}"), SAME_FLOW),
            Self::Connection(ConnectionError::ApplicationClosed(close))
                if close.error_code == REFUSED =>
            {
                (format!("{peer} refused this machine: {}", printable(&close.reason)), SAME_FLOW)
            }
            Self::Connection(ConnectionError::TransportError(error)) => {
                (format!("refused {peer}: {error}"), MISMATCH_HELP)
            }
            Self::Connection(ConnectionError::ConnectionClosed(close))
                if close.error_code != quinn::TransportErrorCode::APPLICATION_ERROR =>
            {
                let why = printable(close.to_string().as_bytes());
                (format!("{peer} refused this machine: {why}"), MISMATCH_HELP)
            }
            Self::Connection(_) => return None,
        };
        Some(TransportError::new(cause, help))
    }
}

/// A peer's words, unable to forge a log line or steer a terminal.
fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(char::is_control, " ")
}
