//! A broker, and how to log in to it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use rhea_core::config::Mqtt;
use rhea_core::{Error, Result};

use super::filter::check_topic;
use crate::net::BrokerUrl;
use crate::net::stream::{TlsFiles, variable};

/// How hard MQTT tries to deliver a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Qos {
    /// QoS 0: sent once, and not acknowledged.
    AtMostOnce,
    /// QoS 1: sent again until it is acknowledged.
    #[default]
    AtLeastOnce,
    /// QoS 2: the same, and not repeated while the broker keeps the [session](Broker::session).
    ExactlyOnce,
}

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// MQTT 3.1.1.
    V3,
    /// MQTT 5, in which a broker can say why it refuses a message.
    V5,
}

/// What the broker publishes if the connection is lost. A flow that ends in order withdraws it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Will {
    pub(super) topic: String,
    pub(super) payload: Bytes,
    pub(super) retain: bool,
}

impl Will {
    /// These bytes on `topic`, at QoS 1.
    pub fn new(topic: impl Into<String>, payload: impl Into<Bytes>) -> Self {
        Self { topic: topic.into(), payload: payload.into(), retain: false }
    }

    /// Has the broker keep it for later subscribers.
    pub fn retain(self) -> Self {
        Self { retain: true, ..self }
    }
}

/// A broker with the settings of a connection. Sources and sinks of one flow whose brokers are
/// equal share a connection. The default is the broker under `[mqtt]` in `rhea.toml`.
#[derive(Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Broker {
    url: Option<String>,
    pub(super) version: Option<Version>,
    pub(super) login: Option<(String, String)>,
    pub(super) tls: TlsFiles,
    pub(super) client_id: Option<String>,
    pub(super) keeps_session: bool,
    pub(super) will: Option<Will>,
    keep_alive: Option<Duration>,
    pub(super) max_packet: Option<usize>,
    pub(super) give_up_after: Option<Duration>,
}

impl Broker {
    /// The broker at `mqtt://HOST[:PORT]`, or `mqtts://HOST[:PORT]` for TLS.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// Speaks only this version. By default it tries 5, and then 3.1.1.
    pub fn version(self, version: Version) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Logs in. By default the login is the one under `[mqtt]` if this is that table's broker,
    /// and else `RHEA_MQTT_USERNAME` with `RHEA_MQTT_PASSWORD`.
    pub fn login(self, username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { login: Some((username.into(), password.into())), ..self }
    }

    /// Trusts the authority in this PEM file, in place of the system's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.authority = Some(path.into());
        self
    }

    /// Shows the broker a certificate. Both files are PEM.
    pub fn certificate(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.tls.identity = Some((certificate.into(), key.into()));
        self
    }

    /// The client's id, which no other client may use. By default it is random.
    pub fn client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// Has the broker queue messages under this client id while the flow is away.
    pub fn session(self, id: impl Into<String>) -> Self {
        Self { keeps_session: true, ..self.client_id(id) }
    }

    /// Leaves a last will.
    pub fn will(self, will: Will) -> Self {
        Self { will: Some(will), ..self }
    }

    /// After one and a half times this much silence, either end gives the connection up. The
    /// default is 20 s, and the least is 1 s.
    pub fn keep_alive(self, period: Duration) -> Self {
        Self { keep_alive: Some(period), ..self }
    }

    /// Rejects what would make a larger packet. Under MQTT 5 the broker states its own limit.
    pub fn max_packet(self, bytes: usize) -> Self {
        Self { max_packet: Some(bytes), ..self }
    }

    /// Fails once there has been no connection for this long. By default it tries for ever.
    pub fn give_up_after(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { give_up_after: limit.into(), ..self }
    }

    pub(super) fn keep_alive_seconds(&self) -> u16 {
        self.keep_alive.map_or(20, |period| period.as_secs().clamp(1, u16::MAX.into()) as u16)
    }

    /// Its address, and its settings with the gaps filled from `table` and the variables.
    pub(super) fn resolve(&self, table: &Mqtt) -> Result<(BrokerUrl, Self)> {
        let url =
            BrokerUrl::parse(self.url.as_ref().unwrap_or(&table.broker)).map_err(Error::new)?;
        let mut broker = Self { url: Some(url.to_string()), ..self.clone() };
        let password = || variable("RHEA_MQTT_PASSWORD").unwrap_or_default();
        // The table's secrets go to the table's broker alone.
        if BrokerUrl::parse(&table.broker).is_ok_and(|own| own == url) {
            broker.tls.authority = broker.tls.authority.or(table.ca_file.clone());
            if let (None, Some(name)) = (&broker.login, &table.username) {
                let from_file = table.password_file.as_deref().map(read_password).transpose()?;
                broker.login = Some((name.clone(), from_file.unwrap_or_else(password)));
            }
        }
        broker.login = broker.login.or_else(|| Some((variable("RHEA_MQTT_USERNAME")?, password())));
        broker.tls = broker.tls.or_variables("RHEA_MQTT");
        broker.check(&url)?;
        Ok((url, broker))
    }

    fn check(&self, url: &BrokerUrl) -> Result<()> {
        self.will.iter().try_for_each(|will| check_topic(&will.topic))?;
        let login = self.login.iter().flat_map(|(name, password)| [name.len(), password.len()]);
        let will = self.will.iter().map(|will| will.payload.len());
        if login.chain(will).chain(self.client_id.iter().map(String::len)).any(|len| len > 65_000) {
            return Err(Error::new(format!("a login, client id or will for {url} is too long"))
                .help("keep each under 65,000 bytes"));
        }
        Ok(())
    }
}

fn read_password(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        Error::new(format!("cannot read `{}`: {error}", path.display()))
            .help("put the broker's password in that file, or correct `password_file` under [mqtt]")
    })?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}

impl From<&str> for Broker {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<String> for Broker {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

impl From<&Self> for Broker {
    fn from(broker: &Self) -> Self {
        broker.clone()
    }
}

/// Shows no secret.
impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = self.url.as_deref().map(|url| url.rsplit('@').next());
        f.debug_struct("Broker").field("url", &url.flatten()).finish_non_exhaustive()
    }
}
