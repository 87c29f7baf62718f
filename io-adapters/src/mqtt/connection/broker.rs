//! How to reach one broker, and what to tell the user when that fails.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use rhea_core::strategy::TransportError;
use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, EventLoop, MqttOptions, StateError,
    TlsConfiguration, TlsError, Transport, mqttbytes,
};

use crate::net::BrokerUrl;

/// The largest packet that MQTT can express. rumqttc answers a packet over its limit by
/// reconnecting, for ever if that packet is retained, so callers apply their limits themselves.
const PROTOCOL_MAX_PACKET: usize = (256 << 20) + 4;

/// A broker, with what it takes to log in. It has no `Debug`, since it holds a password.
#[derive(Clone)]
pub struct Broker {
    url: BrokerUrl,
    tls: Option<Arc<rustls::ClientConfig>>,
    login: Option<(String, String)>,
}

impl Broker {
    /// A broker to reach in plain text.
    pub fn plain(url: BrokerUrl) -> Self {
        Self { url, tls: None, login: None }
    }

    /// A broker to reach over TLS.
    pub fn secured(url: BrokerUrl, tls: rustls::ClientConfig) -> Self {
        Self { url, tls: Some(Arc::new(tls)), login: None }
    }

    /// Logs in with a name and a password, which may be empty.
    pub fn login(self, username: String, password: String) -> Self {
        Self { login: Some((username, password)), ..self }
    }

    pub(super) fn client(
        &self,
        id: &str,
        patience: Duration,
        requests: usize,
    ) -> (AsyncClient, EventLoop) {
        let seconds = patience.as_secs().clamp(2, u16::MAX.into());
        let mut options = MqttOptions::new(id, self.url.address.host(), self.url.address.port());
        options
            .set_keep_alive(Duration::from_secs(seconds))
            .set_max_packet_size(PROTOCOL_MAX_PACKET, PROTOCOL_MAX_PACKET);
        if let Some(tls) = &self.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls.clone())));
        }
        if let Some((username, password)) = &self.login {
            options.set_credentials(username, password);
        }
        let (client, mut events) = AsyncClient::new(options, requests);
        events.network_options.set_tcp_nodelay(true);
        events.network_options.set_connection_timeout(seconds);
        (client, events)
    }

    pub(super) fn explain(&self, error: &ConnectionError, was_up: bool) -> TransportError {
        use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
        let url = &self.url;
        let (cause, help) = match error {
            ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => (
                match &self.login {
                    Some((name, _)) => format!("the broker {url} refused the login of `{name}`"),
                    None => format!("the broker {url} does not let in a client with no login"),
                },
                "check `username` under [mqtt], and the password in `password_file` or \
                 RHEA_MQTT_PASSWORD",
            ),
            ConnectionError::ConnectionRefused(code) => (
                format!("the broker {url} refused the connection: {code:?}"),
                "its log says why; it must speak MQTT 3.1.1",
            ),
            ConnectionError::Tls(TlsError::Io(error)) => (
                format!("TLS with the broker {url} failed: {error}"),
                "check that the port speaks TLS, that the broker's certificate names this host \
                 and is in date, and that `ca_file` under [mqtt] is the authority that signed it",
            ),
            error if was_up => (
                format!("lost the broker {url}: {}", describe(error)),
                "check the broker and the network; Rhea keeps trying",
            ),
            ConnectionError::MqttState(_) | ConnectionError::NotConnAck(_) => (
                format!("{url} hung up before accepting the login: {}", describe(error)),
                "check the password and this machine's certificate, and that the port's scheme \
                 is right: mqtts:// for TLS, mqtt:// for plain text",
            ),
            error => (
                format!("cannot reach the broker {url}: {}", describe(error)),
                "start it, or correct `broker` under [mqtt]; Rhea keeps trying",
            ),
        };
        TransportError::new(cause, help)
    }

    pub(super) fn explain_forbidden(&self, filter: &str) -> TransportError {
        TransportError::new(
            format!("the broker {} refused the subscription to `{filter}`", self.url),
            "allow it in the broker's access rules",
        )
    }

    pub(super) fn explain_size(&self, bytes: usize) -> TransportError {
        TransportError::new(
            format!("the broker {} keeps hanging up on packets of {bytes} bytes", self.url),
            "set `max_packet` under [mqtt] to what the broker accepts, or raise its limit; \
             until then such packets are held back",
        )
    }
}

fn describe(error: &ConnectionError) -> String {
    const HUNG_UP: &str = "the connection was closed";
    match error {
        error if super::is_timeout(error) => "it does not answer".into(),
        ConnectionError::Io(error)
        | ConnectionError::MqttState(
            StateError::Io(error) | StateError::Deserialization(mqttbytes::Error::Io(error)),
        ) => match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                HUNG_UP.into()
            }
            _ => error.to_string(),
        },
        ConnectionError::MqttState(StateError::ConnectionAborted) => HUNG_UP.into(),
        ConnectionError::MqttState(error) => error.to_string(),
        error => error.to_string(),
    }
}
