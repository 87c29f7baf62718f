//! Who may see the dashboard.

use std::io::Read;
use std::net::IpAddr;
use std::path::Path;

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::http::uri::Authority;
use rhea_core::{Error, Result};

const VARIABLE: &str = "RHEA_UI_TOKEN";
const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 16..=512;
const HOW_TO_MAKE_ONE: &str = "make one with `openssl rand -hex 16`";

/// It has no `Debug`, so the token cannot reach a log.
pub(super) struct Access {
    is_loopback: bool,
    token: Option<String>,
}

/// The token in `file`, or else in the environment.
pub(super) fn token(file: Option<&Path>) -> Result<Option<String>> {
    let Some(file) = file else {
        let token = std::env::var_os(VARIABLE).filter(|token| !token.is_empty());
        return Ok(token.map(|token| token.to_string_lossy().trim().to_owned()));
    };
    let mut text = String::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(4096).read_to_string(&mut text));
    read.map_err(|cause| {
        Error::new(format!("cannot read the dashboard's token from {}: {cause}", file.display()))
            .help(format!("the file holds the token alone; {HOW_TO_MAKE_ONE}"))
    })?;
    Ok(Some(text.trim().to_owned()))
}

impl Access {
    pub fn new(address: IpAddr, token: Option<String>) -> Result<Self> {
        let is_loopback = address.to_canonical().is_loopback();
        let is_fit = |token: &str| {
            TOKEN_LENGTHS.contains(&token.len()) && token.bytes().all(|it| it.is_ascii_graphic())
        };
        match &token {
            None if !is_loopback => Err(Error::new(format!(
                "the dashboard at {address} could be reached from other machines, and has no token"
            ))
            .help(format!("set {VARIABLE} or give --ui-token-file; {HOW_TO_MAKE_ONE}"))),
            Some(token) if !is_fit(token) => Err(Error::new(
                "the dashboard's token is not 16 to 512 letters, digits and signs of ASCII",
            )
            .help(HOW_TO_MAKE_ONE)),
            _ => Ok(Self { is_loopback, token }),
        }
    }

    /// On loopback a request must name loopback too. Otherwise any web page could read the dashboard,
    /// by having its own name resolve to 127.0.0.1.
    pub fn is_own_host(&self, headers: &HeaderMap) -> bool {
        let named = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let is_loopback = |host: &str| {
            let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
            host.eq_ignore_ascii_case("localhost")
                || address.is_ok_and(|address| address.to_canonical().is_loopback())
        };
        !self.is_loopback || named.is_some_and(|named| is_loopback(named.host()))
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        header.and_then(|value| value.split_once(' ')).is_some_and(|(scheme, offered)| {
            // Every byte is compared, so the time taken does not tell how many were right.
            let differences = token.bytes().zip(offered.bytes()).map(|(a, b)| a ^ b);
            let difference = differences.fold(0, |all, one| std::hint::black_box(all | one));
            scheme.eq_ignore_ascii_case("bearer") && offered.len() == token.len() && difference == 0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789abcdef";

    fn access(address: &str, token: Option<&str>) -> Result<Access> {
        Access::new(address.parse().unwrap(), token.map(str::to_owned))
    }

    fn headers(name: hyper::header::HeaderName, value: &str) -> HeaderMap {
        HeaderMap::from_iter([(name, value.parse().unwrap())])
    }

    #[test]
    fn only_loopback_needs_no_token() {
        for address in ["0.0.0.0", "::", "192.0.2.1", "::ffff:192.0.2.1"] {
            assert!(access(address, None).is_err() && access(address, Some(TOKEN)).is_ok());
        }
        for address in ["127.0.0.1", "::1", "::ffff:127.0.0.1"] {
            assert!(access(address, None).is_ok());
        }
        for weak in ["", "hunter2", "a token with spaces in it"] {
            assert!(access("0.0.0.0", Some(weak)).is_err());
        }
    }

    #[test]
    fn the_whole_token_and_no_more_admits() {
        let access = access("0.0.0.0", Some(TOKEN)).unwrap();
        let admits = |value: &str| access.admits(&headers(AUTHORIZATION, value));
        assert!(admits(&format!("Bearer {TOKEN}")));
        let wrong =
            ["Bearer ", "Bearer 0123", "Bearer 0123456789abcdef0", "Bearer 0123456789abcdeF"];
        assert!(!wrong.into_iter().any(admits) && !access.admits(&HeaderMap::new()));
    }

    #[test]
    fn loopback_answers_only_to_its_own_names() {
        let access = access("127.0.0.1", None).unwrap();
        let is_own = |host| access.is_own_host(&headers(HOST, host));
        assert!(["localhost", "LOCALHOST:1", "127.0.0.1:7878", "[::1]:80"].into_iter().all(is_own));
        let foreign = ["rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test:80", ""];
        assert!(!foreign.into_iter().any(is_own) && !access.is_own_host(&HeaderMap::new()));
    }
}
