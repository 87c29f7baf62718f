//! The HTTP sink and its settings.

use std::path::PathBuf;
use std::task::{self, Poll, ready};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rhea_core::operator::{Context, Tally};
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::{Data, Error, Moment, Result, Timestamp, secs};

use super::client::{Client, Server};
use super::line_protocol::Points;
use crate::adapter;
use crate::net::HttpUrl;
use crate::net::stream::{TlsFiles, variable};

/// Posts the items as JSON Lines.
pub fn jsonl(url: impl Into<String>) -> HttpSink {
    HttpSink {
        url: url.into(),
        points: None,
        headers: Vec::new(),
        tls: TlsFiles::default(),
        timeout: secs(30),
        give_up_after: None,
    }
}

/// Posts each item as a point of `measurement`, at the item's time, in InfluxDB's line protocol.
///
/// Text becomes tags, and numbers and bools become fields, under dotted names where they are
/// nested. A timestamp named `time` is the point's time, and any other a field of milliseconds.
pub fn influx(url: impl Into<String>, measurement: impl Into<String>) -> HttpSink {
    HttpSink { points: Some(Points::new(measurement.into())), ..jsonl(url) }
}

/// Line protocol if the path ends in `/write` or a `#measurement` follows, and else JSON Lines.
pub(crate) fn by_url(url: &str) -> HttpSink {
    match HttpUrl::parse(url) {
        Ok(HttpUrl { fragment: Some(measurement), .. }) => influx(url, measurement),
        Ok(parsed) if parsed.path().ends_with("/write") => influx(url, "rhea"),
        _ => jsonl(url),
    }
}

/// A sink that posts whatever is ready in one request, and waits for the answer.
///
/// - **Completion:** it ends once the server has accepted every item.
/// - **Errors:** fails if the first request shows a wrong URL or login. An item that cannot be
///   encoded, or that the server answers with 400, 409, 413 or 422, is counted as rejected.
/// - **Backpressure:** while the server is away or busy it slows its producer, and tries again.
#[derive(Clone)]
#[must_use]
pub struct HttpSink {
    url: String,
    points: Option<Points>,
    headers: Vec<(String, String)>,
    tls: TlsFiles,
    timeout: Duration,
    give_up_after: Option<Duration>,
}

// The URL and the headers may hold secrets.
rhea_core::brief_debug!(HttpSink { timeout, give_up_after });

impl HttpSink {
    /// For line protocol: makes exactly these fields tags, and any other text a field.
    pub fn tags(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        if let Some(points) = &mut self.points {
            points.tags = Some(names.into_iter().map(Into::into).collect());
        }
        self
    }

    /// Sends this header with each request. Without an `Authorization` among them, that comes from
    /// `RHEA_HTTP_TOKEN`, or from `RHEA_HTTP_USERNAME` with `RHEA_HTTP_PASSWORD`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Trusts the authority in this PEM file, in place of the system's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.authority = Some(path.into());
        self
    }

    /// Shows the server a certificate. Both files are PEM.
    pub fn certificate(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.tls.identity = Some((certificate.into(), key.into()));
        self
    }

    /// How long one request may take before it is made again. The default is 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Fails the stream once requests have failed for this long. By default it tries for ever.
    pub fn give_up_after(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { give_up_after: limit.into(), ..self }
    }

    fn server(&self) -> Result<Server> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::new(format!("the HTTP sink's URL is wrong: {why}"))
                .help("write http://HOST:PORT/PATH")
        };
        let url = HttpUrl::parse(&self.url).map_err(|why| refuse(&why))?;
        if let Some(points) = &self.points {
            points.series()?;
            let mut precisions =
                url.target.split(['?', '&']).filter_map(|it| it.strip_prefix("precision="));
            if precisions.any(|unit| !matches!(unit, "n" | "ns")) {
                return Err(Error::new(format!(
                    "{url} is given a `precision`, but times are in nanoseconds"
                ))
                .help("leave it out of the URL"));
            }
        }
        let headers = self.headers(&url)?;
        if headers.contains_key(AUTHORIZATION) && !url.tls && !url.address.is_loopback() {
            tracing::warn!("the login to {url} goes in plain text\nhelp: use https://");
        }
        let tls = url.tls.then(|| self.tls.clone().or_variables("RHEA_HTTP").load()).transpose()?;
        let target = url.target.parse().map_err(|why| refuse(&why))?;
        Ok(Server { url, target, headers, tls, timeout: self.timeout })
    }

    fn headers(&self, url: &HttpUrl) -> Result<HeaderMap> {
        let (content, scheme) = match self.points {
            Some(_) => ("text/plain; charset=utf-8", "Token"),
            None => ("application/x-ndjson", "Bearer"),
        };
        let login =
            variable("RHEA_HTTP_TOKEN").map(|token| format!("{scheme} {token}")).or_else(|| {
                let (name, password) =
                    (variable("RHEA_HTTP_USERNAME")?, variable("RHEA_HTTP_PASSWORD"));
                let pair = format!("{name}:{}", password.unwrap_or_default());
                Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
            });
        let address = url.address.to_string();
        let host = address.strip_suffix(if url.tls { ":443" } else { ":80" }).unwrap_or(&address);
        let usual = [("host", host), ("content-type", content), ("user-agent", "rhea")];
        let own = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let mut headers = HeaderMap::new();
        for (name, value) in
            usual.into_iter().chain(login.as_deref().map(|it| ("authorization", it))).chain(own)
        {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.ok_or_else(|| {
                Error::new(format!("the header {name:?} is not valid"))
                    .help("remove any line break from it")
            })?;
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

impl<T: Data> Sink<T> for HttpSink {
    type Writer = HttpWriter;

    fn op(&self) -> &'static str {
        "write"
    }

    fn reads_time(&self) -> bool {
        self.points.is_some()
    }

    fn open(&self) -> Result<HttpWriter> {
        let server = self.server()?;
        let posts =
            adapter::sink(move || Client::new(server.clone())).give_up_after(self.give_up_after);
        let (posts, points) = (Box::new(Sink::<Bytes>::open(&posts)?), self.points.clone());
        Ok(HttpWriter { posts, points, times: Vec::new(), is_posting: false, tally: None })
    }
}

/// An open [`HttpSink`].
pub struct HttpWriter {
    posts: Box<dyn SinkWriter<Bytes>>,
    points: Option<Points>,
    times: Vec<Timestamp>,
    is_posting: bool,
    tally: Option<Tally>,
}

impl HttpWriter {
    fn line<T: Data>(&mut self, item: &T, index: usize) -> Result<String, String> {
        let json = serde_json::to_string(item).map_err(|error| error.to_string())?;
        let Some(points) = &mut self.points else { return Ok(json + "\n") };
        // By way of text, since a JSON value widens an `f32`.
        let value = serde_json::from_str(&json).map_err(|error| error.to_string())?;
        points.line(value, self.times[index])
    }
}

impl<T: Data> SinkWriter<T> for HttpWriter {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.tally = Some(cx.tally());
        self.posts.start(cx)
    }

    fn set_times(&mut self, times: &[Timestamp]) {
        self.times = times.to_vec();
    }

    fn held(&self) -> usize {
        self.posts.held()
    }

    fn deadline(&self) -> Option<Moment> {
        self.posts.deadline()
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        let mut lines = Vec::new();
        if !std::mem::replace(&mut self.is_posting, true) {
            for (index, item) in items.drain(..).enumerate() {
                match self.line(&item, index) {
                    Ok(line) => lines.push(Bytes::from(line)),
                    Err(why) => self
                        .tally
                        .iter()
                        .for_each(|it| it.count_rejected(format_args!("an item: {why}"))),
                }
            }
        }
        let posted = ready!(self.posts.poll_write(&mut lines, cx));
        self.is_posting = false;
        Poll::Ready(posted)
    }
}
