//! Keeps one connection up, and moves bytes between it and its session.
//!
//! rumqttc's event loop is not used here: it cannot say which message an acknowledgement is for,
//! and it makes a system call for each message.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use rhea_core::share::Starting;
use rhea_core::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};

use super::link::Shared;
use super::packet::{
    BAD_LOGIN, DISCONNECT, Decoder, Incoming, Malformed, PING, Reply, Terms, WRONG_VERSION,
    describe,
};
use super::{Broker, Version};
use crate::lock;
use crate::net::stream::{DialError, Duplex, dial};
use crate::net::{Backoff, BrokerUrl, Outage, gave_up};

/// The longest wait before the first connection, in which the flow's other sources join.
const GATHER: Duration = Duration::from_millis(50);
const HANDSHAKE: Duration = Duration::from_secs(10);
/// How often acknowledgements that are kept back are looked at again.
const RECHECK: Duration = Duration::from_millis(100);
const READ_BYTES: usize = 64 << 10;

/// Why there is no connection.
enum Down {
    Dial(DialError),
    Refused(u8),
    Dismissed(u8),
    HungUp(Option<io::Error>),
    Silent,
    Malformed,
    /// It has left, so that the broker sends again what a durable source had no room for.
    Declined,
}

impl From<io::Error> for Down {
    fn from(error: io::Error) -> Self {
        Self::HungUp(Some(error))
    }
}

impl From<Malformed> for Down {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

struct Connection {
    stream: Box<dyn Duplex>,
    decoder: Decoder,
    terms: Terms,
}

pub(super) struct Task {
    url: BrokerUrl,
    broker: Broker,
    id: String,
    tls: Option<Arc<rustls::ClientConfig>>,
    shared: Arc<Shared>,
}

impl Task {
    pub fn new(
        url: BrokerUrl,
        mut broker: Broker,
        number: usize,
        shared: Arc<Shared>,
    ) -> Result<Self> {
        let id = match &broker.client_id {
            // Within the 23 letters and digits that every broker must accept.
            None => format!("rhea{:016x}", fastrand::u64(..)),
            Some(id) if number == 1 => id.clone(),
            Some(id) => format!("{id}-{number}"),
        };
        broker.will = broker.will.filter(|_| number == 1);
        if broker.login.is_some() && !url.tls && !url.address.is_loopback() {
            tracing::warn!("the login to {url} goes in plain text\nhelp: use mqtts://");
        }
        let tls = url.tls.then(|| broker.tls.load()).transpose()?;
        Ok(Self { url, broker, id, tls, shared })
    }

    pub async fn run(self, starting: &Starting) {
        tokio::select! {
            _ = timeout(GATHER, self.gathered(starting)) => {}
            () = self.leaving() => return,
        }
        if let Err(error) = self.stay_connected().await {
            let mut session = lock(&self.shared.session);
            session.receiving.fail(&error);
            session.failure = Some(error);
            session.wake_sinks();
        }
    }

    /// A kept session delivers at once, also for durable sources, of which `starting` knows nothing.
    async fn gathered(&self, starting: &Starting) {
        while self.broker.keeps_session || !starting.is_over() {
            sleep(Duration::from_millis(1)).await;
        }
    }

    async fn stay_connected(&self) -> Result<()> {
        let (mut backoff, mut outage) = (Backoff::default(), Outage::default());
        let (mut wait, mut down_since, mut was_ever_up) = (Duration::ZERO, Instant::now(), false);
        let mut has_warned = false;
        loop {
            let connected = tokio::select! {
                connected = async { sleep(wait).await; self.connect().await } => connected,
                () = self.leaving() => return Ok(()),
            };
            let (was_up, since) = (connected.is_ok(), Instant::now());
            let down = match connected {
                Ok(connection) => {
                    if std::mem::take(&mut has_warned) {
                        tracing::info!("connected to the broker {}", self.url);
                    }
                    let Err(down) = self.serve(connection).await else { return Ok(()) };
                    (was_ever_up, down_since, outage) = (true, Instant::now(), Outage::default());
                    down
                }
                Err(down) => down,
            };
            if matches!(down, Down::Declined) {
                wait = GATHER;
                continue;
            }
            let error = self.explain(&down, was_up);
            // A login that has worked may work again, as when a broker reloads its users.
            if !was_ever_up && matches!(down, Down::Refused(why) if BAD_LOGIN.contains(&why)) {
                return Err(error);
            }
            if let Some(limit) = self.broker.give_up_after.filter(|it| down_since.elapsed() >= *it)
            {
                return Err(gave_up(limit, error));
            }
            if outage.is_news(error.cause(), down_since.elapsed()) {
                tracing::warn!("will try again: {error}");
                has_warned = true;
            }
            wait = backoff.after(since.elapsed());
        }
    }

    async fn leaving(&self) {
        while !lock(&self.shared.session).is_leaving {
            self.shared.changed.notified().await;
        }
    }

    async fn connect(&self) -> Result<Connection, Down> {
        let attempt = async |version| {
            timeout(HANDSHAKE, self.log_in(version)).await.unwrap_or(Err(Down::Silent))
        };
        match attempt(self.broker.version.unwrap_or(Version::V5)).await {
            Err(Down::Refused(WRONG_VERSION) | Down::HungUp(_) | Down::Malformed)
                if self.broker.version.is_none() =>
            {
                attempt(Version::V3).await
            }
            outcome => outcome,
        }
    }

    async fn log_in(&self, version: Version) -> Result<Connection, Down> {
        let mut stream = dial(&self.url.address, self.tls.as_ref()).await.map_err(Down::Dial)?;
        let (mut hello, mut decoder) = (BytesMut::new(), Decoder::new(version));
        version.connect(&self.broker, &self.id, &mut hello);
        stream.write_all(&hello).await?;
        stream.flush().await?;
        loop {
            match decoder.next(0)? {
                Some(Incoming::Accepted(mut terms)) => {
                    terms.max_packet =
                        terms.max_packet.min(self.broker.max_packet.unwrap_or(usize::MAX));
                    return Ok(Connection { stream, decoder, terms });
                }
                Some(Incoming::Refused(reason)) => return Err(Down::Refused(reason)),
                Some(_) => return Err(Down::Malformed),
                None if stream.read_buf(&mut decoder.buffer).await? == 0 => {
                    return Err(Down::HungUp(None));
                }
                None => {}
            }
        }
    }

    /// Returns `Ok` once the last user has left.
    async fn serve(&self, connection: Connection) -> Result<(), Down> {
        {
            let mut session = lock(&self.shared.session);
            session.receiving.connected(&connection.terms);
            session.sending.connected(&connection.terms);
            session.is_up = true;
            session.wake_sinks();
        }
        let outcome = self.exchange(connection).await;
        let mut session = lock(&self.shared.session);
        session.is_up = false;
        session.receiving.disconnected();
        session.sending.disconnected(!matches!(outcome, Err(Down::Silent)));
        if session.is_leaving { Ok(()) } else { outcome.and(Err(Down::Declined)) }
    }

    async fn exchange(
        &self,
        Connection { stream, mut decoder, terms }: Connection,
    ) -> Result<(), Down> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let (mut out, mut is_flushed, mut heard) = (BytesMut::new(), true, Instant::now());
        let mut has_read = false;
        let keep_alive = terms.keep_alive.unwrap_or(self.broker.keep_alive_seconds());
        let period = Duration::from_secs(keep_alive.into()) / 2;
        let mut pings = interval_at(heard + period, period);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_written = out.is_empty() && is_flushed;
            let Some(is_owing) = self.step(&mut decoder, &terms, is_written, &mut out)? else {
                break;
            };
            if std::mem::take(&mut has_read) && !out.is_empty() {
                // Gives the flow a moment to answer, so that the broker wakes once for both.
                std::thread::yield_now();
                continue;
            }
            decoder.buffer.reserve(READ_BYTES);
            let has_output = !out.is_empty() || !is_flushed;
            let write = async {
                if !out.is_empty() {
                    is_flushed = false;
                    writer.write_buf(&mut out).await?;
                }
                if out.is_empty() {
                    writer.flush().await?;
                    is_flushed = true;
                }
                io::Result::Ok(())
            };
            tokio::select! {
                biased;
                written = write, if has_output => {
                    written?;
                    // A full socket that takes more is a sign of life too.
                    heard = if out.is_empty() { heard } else { Instant::now() };
                }
                _ = pings.tick() => {
                    if heard.elapsed() > 3 * period {
                        return Err(Down::Silent);
                    }
                    out.extend_from_slice(&PING);
                }
                read = reader.read_buf(&mut decoder.buffer) => {
                    if read? == 0 {
                        return Err(Down::HungUp(None));
                    }
                    (heard, has_read) = (Instant::now(), true);
                }
                () = self.shared.changed.notified() => {}
                () = async { sleep(RECHECK).await }, if is_owing => {}
            }
        }
        out.extend_from_slice(&DISCONNECT);
        let goodbye = async {
            writer.write_all(&out).await?;
            writer.shutdown().await?;
            // Reading until the broker hangs up keeps a reset from discarding the last writes.
            tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
        };
        let _ = timeout(HANDSHAKE, goodbye).await;
        Ok(())
    }

    /// Hands the session what has come, and takes what it has to send. Returns whether it keeps
    /// acknowledgements back, or `None` if the connection is to end.
    fn step(
        &self,
        decoder: &mut Decoder,
        terms: &Terms,
        is_written: bool,
        out: &mut BytesMut,
    ) -> Result<Option<bool>, Down> {
        let session = &mut *lock(&self.shared.session);
        let (receiving, sending) = (&mut session.receiving, &mut session.sending);
        if is_written {
            sending.on_written();
        }
        let max_payload = receiving.max_payload();
        while let Some(packet) = decoder.next(max_payload)? {
            match packet {
                Incoming::Publish { message, qos, id } => receiving.on_message(message, qos, id),
                Incoming::Reply { kind: Reply::PubRel, id, .. } => receiving.on_release(id, out),
                Incoming::Reply { kind: Reply::SubAck, id, reason } => {
                    receiving.on_subscribed(id, reason, &self.url.to_string());
                }
                Incoming::Reply { kind, id, reason } => sending.on_reply(kind, id, reason, out),
                Incoming::Disconnect(reason) => return Err(Down::Dismissed(reason)),
                Incoming::Accepted(_) | Incoming::Refused(_) => return Err(Down::Malformed),
                Incoming::Other => {}
            }
        }
        receiving.transmit(terms.version, out);
        sending.transmit(terms, out);
        let is_over = session.is_leaving || receiving.needs_resending();
        Ok((!is_over).then(|| receiving.is_owing()))
    }

    fn explain(&self, down: &Down, was_up: bool) -> Error {
        let url = &self.url;
        let why = match down {
            Down::Dial(DialError::Tcp(error) | DialError::Tls(error))
            | Down::HungUp(Some(error)) => error.to_string(),
            Down::Refused(reason) | Down::Dismissed(reason) => describe(*reason),
            Down::HungUp(None) | Down::Declined => "it hung up".into(),
            Down::Silent => "it does not answer".into(),
            Down::Malformed => "what it sends is not MQTT".into(),
        };
        let (cause, help) = match down {
            Down::Refused(reason) if BAD_LOGIN.contains(reason) => (
                match &self.broker.login {
                    Some((name, _)) => format!("the broker {url} refused the login of `{name}`"),
                    None => format!("the broker {url} does not let in a client with no login"),
                },
                "check the user name and password, which come from RHEA_MQTT_USERNAME and \
                 RHEA_MQTT_PASSWORD, from [mqtt] in rhea.toml, or from `Broker::login`",
            ),
            Down::Refused(_) => {
                (format!("the broker {url} refused the connection: {why}"), "its log says more")
            }
            Down::Dial(DialError::Tls(_)) => (
                format!("TLS with the broker {url} failed: {why}"),
                "check that the port speaks TLS, that the broker's certificate names this host and \
                 is in date, and that RHEA_MQTT_CA_FILE or `ca_file` is the authority that signed it",
            ),
            _ if was_up => {
                (format!("lost the broker {url}: {why}"), "check the broker and the network")
            }
            Down::HungUp(_) | Down::Malformed => (
                format!("the broker {url} did not answer the login: {why}"),
                "check the password and the client's certificate, and that the scheme suits the \
                 port: mqtts:// for TLS, mqtt:// for plain text",
            ),
            _ => (
                format!("cannot reach the broker {url}: {why}"),
                "start it, or correct its address",
            ),
        };
        Error::new(cause).help(help)
    }
}
