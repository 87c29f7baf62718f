//! Where an MQTT broker is.

use std::fmt;

use rhea_core::strategy::TransportError;

use super::Address;

/// `mqtt://HOST[:PORT]` or `mqtts://HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerUrl {
    /// The host and port.
    pub address: Address,
    /// Whether the scheme is `mqtts`.
    pub tls: bool,
}

impl BrokerUrl {
    /// Reads a broker's URL. One that holds a password is refused, and not repeated.
    pub fn parse(url: &str) -> Result<Self, TransportError> {
        if url.contains('@') {
            return Err(TransportError::new(
                "the broker's URL holds a user name or password, which would show in logs",
                "remove them, and set `username` and `password_file` under [mqtt]",
            ));
        }
        let invalid = |why: &str| {
            TransportError::new(
                format!("`{url}` is not a broker's URL: {why}"),
                "write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS",
            )
        };
        let (tls, port, rest) = match url.split_once("://") {
            Some(("mqtt", rest)) => (false, 1883, rest),
            Some(("mqtts", rest)) => (true, 8883, rest),
            _ => return Err(invalid("it starts with neither mqtt:// nor mqtts://")),
        };
        let address = Address::parse(rest.trim_end_matches('/'), Some(port)).map_err(invalid)?;
        Ok(Self { address, tls })
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "mqtts" } else { "mqtt" }, self.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_default_port() {
        assert_eq!(BrokerUrl::parse("mqtt://a").unwrap().to_string(), "mqtt://a:1883");
        assert_eq!(BrokerUrl::parse("mqtts://[::1]/").unwrap().to_string(), "mqtts://[::1]:8883");
    }

    #[test]
    fn a_password_in_the_url_is_not_repeated() {
        let error = BrokerUrl::parse("mqtt://me:hunter2@a:1").unwrap_err().to_string();
        assert!(error.contains("password_file") && !error.contains("hunter2"), "{error}");
    }
}
