//! From the `[mqtt]` and `[security]` tables to a broker that is safe to talk to.

use std::sync::Arc;

use rhea_core::config::Mqtt;
use rhea_core::strategy::{Identity, TransportError};
use rhea_io::mqtt::connection::Broker;
use rhea_io::net::BrokerUrl;
use rustls::{ClientConfig, RootCertStore};

use crate::transport::names::escape;
use crate::transport::security::credentials::{
    Credentials, client_builder, read_roots, unreadable,
};

/// Holds the password where `password_file` is not set.
const PASSWORD_VARIABLE: &str = "RHEA_MQTT_PASSWORD";

pub(super) fn broker(identity: Identity<'_>) -> Result<Broker, TransportError> {
    let (settings, security) = (&identity.config.mqtt, &identity.config.security);
    let url = BrokerUrl::parse(&settings.broker)?;
    let password = password(settings)?;
    if !url.address.is_loopback() && !security.insecure {
        if !url.tls {
            return Err(TransportError::new(
                format!("the broker {url} is off loopback and in plain text"),
                "use mqtts://, or set `insecure = true` under [security] to let anyone on the \
                 network read and forge the data",
            ));
        }
        if password.is_none() && security.certs.is_none() {
            return Err(TransportError::new(
                format!("the broker {url} is off loopback, and this machine has no credentials"),
                "set `certs` under [security] or `password_file` under [mqtt], or set \
                 `insecure = true` under [security] if the broker lets anyone in",
            ));
        }
    }
    let broker = if url.tls { Broker::secured(url, tls(identity)?) } else { Broker::plain(url) };
    Ok(match (settings.username.clone(), password) {
        (None, None) => broker,
        // A machine's own name is the one that the broker's topic rules expect.
        (name, password) => broker.login(
            name.unwrap_or_else(|| escape(identity.machine).into_owned()),
            password.unwrap_or_default(),
        ),
    })
}

fn password(settings: &Mqtt) -> Result<Option<String>, TransportError> {
    let Some(path) = &settings.password_file else {
        return Ok(std::env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty()));
    };
    let help = "put the broker's password in that file, or correct `password_file` under [mqtt]";
    let text = std::fs::read_to_string(path).map_err(|error| unreadable(path, error, help))?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => Err(unreadable(path, "it is empty", help)),
        text if text.len() > u16::MAX.into() => Err(unreadable(path, "it is too long", help)),
        password => Ok(Some(password.into())),
    }
}

fn tls(identity: Identity<'_>) -> Result<ClientConfig, TransportError> {
    let credentials = Credentials::load(identity, None)?;
    let roots = match (&identity.config.mqtt.ca_file, &credentials) {
        (Some(path), _) => Arc::new(read_roots(path, "correct `ca_file` under [mqtt]")?),
        (None, Some(credentials)) => credentials.roots.clone(),
        (None, None) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        }
    };
    Ok(match credentials {
        Some(credentials) => credentials.client(roots),
        None => client_builder().with_root_certificates(roots).with_no_client_auth(),
    })
}
