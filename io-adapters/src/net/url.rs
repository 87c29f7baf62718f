//! Where an HTTP server takes data.

use std::fmt;

use super::Address;

/// `http[s]://HOST[:PORT][/PATH][?QUERY][#FRAGMENT]`. It is shown without its query, which may
/// hold a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HttpUrl {
    pub tls: bool,
    pub address: Address,
    /// The path and the query.
    pub target: String,
    pub fragment: Option<String>,
}

impl HttpUrl {
    /// The error says what is wrong, and does not repeat the URL.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let (tls, port, rest) = match url.split_once("://") {
            Some(("http", rest)) => (false, 80, rest),
            Some(("https", rest)) => (true, 443, rest),
            _ => return Err("it starts with neither http:// nor https://"),
        };
        let (rest, fragment) =
            rest.split_once('#').map_or((rest, None), |(a, b)| (a, Some(b.into())));
        let (host, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if host.contains('@') {
            return Err(
                "it holds a login, which belongs in RHEA_HTTP_USERNAME and RHEA_HTTP_PASSWORD",
            );
        }
        if !target.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>`\"".contains(&byte)) {
            return Err("its path has a character that must be percent-encoded");
        }
        let target = format!("/{}", target.strip_prefix('/').unwrap_or(target));
        Ok(Self { tls, address: Address::parse(host, Some(port))?, target, fragment })
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", if self.tls { "https" } else { "http" }, self.address, self.path())
    }
}
