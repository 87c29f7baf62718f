//! `HOST:PORT`, checked without asking a name server.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

/// A host name or IP address with a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    /// Reads `HOST:PORT` or `[IPV6]:PORT`. The error says what is wrong with it.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self, &'static str> {
        if text.contains('/') {
            return Err("it holds a `/`");
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, port.ok_or("its port is not a number from 1 to 65535")?)
            }
            _ => (text, default_port.ok_or("it has no port")?),
        };
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => ip,
            None if host.is_empty() => return Err("it has no host"),
            None if host.contains(':') => return Err("an IPv6 address goes in brackets"),
            None if host.chars().all(|c| c.is_ascii_digit() || c == '.') => {
                host.parse::<IpAddr>().map(|_| host).map_err(|_| "its IP address is not valid")?
            }
            None if host.chars().all(in_name) => host,
            _ => return Err("its host is neither a name nor an IP address"),
        };
        Ok(Self { host: host.to_ascii_lowercase(), port })
    }

    /// The name or IP address, with no brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The host, if it is an IP address.
    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// Whether it certainly stays on this computer. No name but `localhost` counts, since what a
    /// name resolves to can change.
    pub fn is_loopback(&self) -> bool {
        self.ip().map_or(self.host == "localhost", |ip| ip.is_loopback())
    }

    /// Whether it stands for every interface, as `0.0.0.0` does.
    pub fn is_unspecified(&self) -> bool {
        self.ip().is_some_and(|ip| ip.is_unspecified())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literal_loopback_counts_as_loopback() {
        for (text, loopback) in [
            ("127.0.0.1:1", true),
            ("127.8.0.1:1", true),
            ("[::1]:1", true),
            ("localhost:1", true),
            ("localhost.example:1", false),
            ("127.0.0.1.example:1", false),
            ("0.0.0.0:1", false),
        ] {
            let address = Address::parse(text, None).unwrap();
            assert_eq!((address.to_string().as_str(), address.is_loopback()), (text, loopback));
        }
    }

    #[test]
    fn a_malformed_address_is_refused() {
        for text in ["", "a", ":1", "a:0", "a:65536", "::1:7", "[a]:1", "a#b=c:1", "1.2.3:4"] {
            assert!(Address::parse(text, None).is_err(), "{text}");
        }
    }
}
