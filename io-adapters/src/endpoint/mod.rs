//! One string that names a source or a sink.

mod dispatch;
mod options;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use dispatch::EndpointSink;
pub use options::EndpointOptions;

use crate::net::{Address, BrokerUrl, HttpUrl};

/// Where items come from or go to, as a command line names it.
///
/// | String | Meaning |
/// |---|---|
/// | `data.csv`, `.tsv`, `.txt`, `.dat` | A table |
/// | `data.jsonl`, `.ndjson` | JSON Lines |
/// | any of those with `.gz` | The same, compressed |
/// | `-` | JSON Lines on standard input or output |
/// | `run.mcap`, `run.mcap#/scan` | A recording, or one of its topics |
/// | `mqtt://HOST:PORT/TOPIC`, `mqtts://…` | All that follows the port's slash is the topic, `#` too |
/// | `zenoh://HOST:PORT/KEY` | The same, through the router or peer there |
/// | `http://…`, `https://…` | A sink of JSON Lines, or of line protocol if the path ends in `/write` or a `#measurement` follows |
/// | `ros1:/scan`, `ros2:/scan` | A ROS topic |
///
/// ```
/// # use rhea_io::Endpoint;
/// let endpoint: Endpoint = "logs/Boiler.CSV.gz".parse()?;
/// assert_eq!(endpoint, Endpoint::Table("logs/Boiler.CSV.gz".into()));
/// # Ok::<(), rhea_io::EndpointError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Endpoint {
    /// A file of rows under a header.
    Table(PathBuf),
    /// A file with a JSON value on each line. The path `-` is standard input or output.
    JsonLines(PathBuf),
    /// An MCAP recording.
    Mcap {
        /// The file.
        path: PathBuf,
        /// One of its topics.
        topic: Option<String>,
    },
    /// An MQTT topic or filter.
    Mqtt {
        /// `mqtt://HOST:PORT` or `mqtts://HOST:PORT`.
        broker: String,
        /// The topic or filter.
        topic: String,
    },
    /// A Zenoh key expression.
    Zenoh {
        /// `HOST:PORT`.
        address: String,
        /// The key expression.
        key: String,
    },
    /// A URL to post to.
    Http(String),
    /// A ROS 1 topic.
    Ros1(String),
    /// A ROS 2 topic.
    Ros2(String),
}

/// Why an endpoint cannot be used.
///
/// ```
/// # use rhea_core::Error;
/// # use rhea_io::{Endpoint, EndpointError};
/// let error = "notes.doc".parse::<Endpoint>().unwrap_err();
/// assert!(matches!(error, EndpointError::UnknownFormat { .. }));
/// assert_eq!(Error::from(error).cause(), "cannot tell the format of `notes.doc` from its name");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// It names a protocol or a format that Rhea has no adapter for.
    #[error("{0} endpoints are not supported\nhelp: {FILES}")]
    #[non_exhaustive]
    Unsupported(String),
    /// Its address cannot be read. The text is not repeated, since it may hold a password.
    #[error("the {0} endpoint is wrong: {1}\nhelp: {FILES}")]
    #[non_exhaustive]
    Malformed(&'static str, String),
    /// Its name does not show its format.
    #[error("cannot tell the format of `{0}` from its name\nhelp: {FILES}")]
    #[non_exhaustive]
    UnknownFormat(String),
    /// Writing it would destroy the input.
    #[error("the output `{0}` is also the input\nhelp: write to another file")]
    #[non_exhaustive]
    OverwritesInput(String),
}

impl From<EndpointError> for rhea_core::Error {
    fn from(error: EndpointError) -> Self {
        let text = error.to_string();
        match text.rsplit_once("\nhelp: ") {
            Some((cause, help)) => Self::new(cause).help(help),
            None => Self::new(text),
        }
    }
}

const FILES: &str = "name a .csv, .tsv, .txt, .dat or .jsonl file, each also with .gz, \
                     `-` for JSON Lines on standard input or output, FILE.mcap#/TOPIC, \
                     mqtt://HOST:PORT/TOPIC, zenoh://HOST:PORT/KEY, http://HOST:PORT/PATH, \
                     ros1:/TOPIC or ros2:/TOPIC";

impl Endpoint {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::Table(path) | Self::JsonLines(path) | Self::Mcap { path, .. } => Some(path),
            _ => None,
        }
    }

    /// Its topic, filter or key, if it names one.
    pub fn topic(&self) -> Option<&str> {
        let topic = match self {
            Self::Mqtt { topic, .. } | Self::Zenoh { key: topic, .. } => topic,
            Self::Ros1(topic) | Self::Ros2(topic) | Self::Mcap { topic: Some(topic), .. } => topic,
            _ => return None,
        };
        Some(topic.as_str()).filter(|topic| !topic.is_empty())
    }

    /// The cargo feature of its adapter.
    fn feature(&self) -> &'static str {
        match self {
            Self::Table(_) | Self::JsonLines(_) => "files",
            Self::Mcap { .. } => "mcap",
            Self::Mqtt { .. } => "mqtt",
            Self::Zenoh { .. } => "zenoh",
            Self::Http(_) => "http",
            Self::Ros1(_) => "ros1",
            Self::Ros2(_) => "ros2",
        }
    }

    fn of_scheme(scheme: &str, rest: &str, whole: &str) -> Result<Self, EndpointError> {
        let place = rest.strip_prefix("//").unwrap_or(rest);
        let (host, topic) = place.split_once('/').unwrap_or((place, ""));
        let malformed = |kind, why: &str| EndpointError::Malformed(kind, why.into());
        match scheme {
            "mqtt" | "mqtts" if host.contains('@') => Err(malformed(
                "MQTT",
                "it holds a login, which belongs in RHEA_MQTT_USERNAME and RHEA_MQTT_PASSWORD",
            )),
            "mqtt" | "mqtts" => {
                let tls = scheme == "mqtts";
                let address = Address::parse(host, Some(if tls { 8883 } else { 1883 }));
                let address = address.map_err(|why| malformed("MQTT", why))?;
                Ok(Self::Mqtt {
                    broker: BrokerUrl { address, tls }.to_string(),
                    topic: topic.into(),
                })
            }
            "zenoh" => {
                let address =
                    Address::parse(host, Some(7447)).map_err(|why| malformed("Zenoh", why))?;
                Ok(Self::Zenoh { address: address.to_string(), key: topic.into() })
            }
            "http" | "https" => {
                HttpUrl::parse(whole).map_err(|why| malformed("HTTP", why))?;
                Ok(Self::Http(whole.into()))
            }
            "ros1" => Ok(Self::Ros1(rest.into())),
            "ros2" => Ok(Self::Ros2(rest.into())),
            _ => Err(EndpointError::Unsupported(format!("`{scheme}`"))),
        }
    }

    /// Fails if this output and `input` are one file, under whatever names.
    pub fn check_is_not(&self, input: &Self) -> Result<(), EndpointError> {
        let Some((output, input)) = self.path().zip(input.path()) else { return Ok(()) };
        let output = (output.as_os_str() != "-").then(|| identity(output)).flatten();
        let input = if input.as_os_str() == "-" { "/dev/stdin".as_ref() } else { input };
        if output.is_some() && output == identity(input) {
            return Err(EndpointError::OverwritesInput(self.to_string()));
        }
        Ok(())
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|about| (about.dev(), about.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// The extension that shows a file's format, in lower case.
pub(crate) fn format_extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    Some(name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1.to_owned())
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        if let Some((scheme, rest)) = text.split_once(':')
            && scheme.len() > 1
            && scheme.bytes().all(|b| b.is_ascii_alphanumeric())
            && (rest.starts_with("//") || matches!(scheme, "ros1" | "ros2"))
        {
            return Self::of_scheme(&scheme.to_ascii_lowercase(), rest, text);
        }
        if let Some(at) = text.to_ascii_lowercase().find(".mcap#") {
            let (path, topic) = text.split_at(at + ".mcap".len());
            let topic = Some(topic[1..].to_owned()).filter(|topic| !topic.is_empty());
            return Ok(Self::Mcap { path: path.into(), topic });
        }
        match format_extension(text.as_ref()).as_deref() {
            _ if text == "-" => Ok(Self::JsonLines(text.into())),
            Some("csv" | "tsv" | "txt" | "dat") => Ok(Self::Table(text.into())),
            Some("jsonl" | "ndjson") => Ok(Self::JsonLines(text.into())),
            Some("mcap") => Ok(Self::Mcap { path: text.into(), topic: None }),
            _ => Err(EndpointError::UnknownFormat(text.into())),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mcap { path, topic: Some(topic) } => write!(f, "{}#{topic}", path.display()),
            Self::Table(path) | Self::JsonLines(path) | Self::Mcap { path, .. } => {
                path.display().fmt(f)
            }
            Self::Mqtt { broker, topic } => write!(f, "{broker}/{topic}"),
            Self::Zenoh { address, key } => write!(f, "zenoh://{address}/{key}"),
            // Less its query, which may hold a key.
            Self::Http(url) => f.write_str(url.split('?').next().unwrap_or_default()),
            Self::Ros1(topic) | Self::Ros2(topic) => write!(f, "{}:{topic}", self.feature()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_shows_the_format() {
        for name in ["a.csv", "A.TSV", "x.y/a.txt.gz", "C://a.dat", "log 10:00.csv"] {
            assert_eq!(name.parse::<Endpoint>().unwrap(), Endpoint::Table(name.into()));
        }
        for name in ["-", "a.jsonl", "a.JSONL.GZ"] {
            assert_eq!(name.parse::<Endpoint>().unwrap(), Endpoint::JsonLines(name.into()));
        }
    }

    #[test]
    fn all_behind_the_address_is_the_topic() {
        for (text, topic) in [
            ("mqtt://127.0.0.1:1883/plant/#", Some("plant/#")),
            ("mqtts://[::1]:8883//a@b?c.csv", Some("/a@b?c.csv")),
            ("zenoh://a:7447/plant/**", Some("plant/**")),
            ("ros2:/scan", Some("/scan")),
            ("ros1:", None),
            ("run.mcap#/a.csv", Some("/a.csv")),
            ("run.mcap", None),
        ] {
            let endpoint: Endpoint = text.parse().unwrap();
            assert_eq!((endpoint.topic(), endpoint.to_string().as_str()), (topic, text));
        }
    }

    #[test]
    fn other_strings_are_refused_by_name() {
        for (name, message) in [
            ("kafka://127.0.0.1/a.csv", "`kafka` endpoints are not supported"),
            ("mqtt://me:hunter2@a/b", "the MQTT endpoint is wrong: it holds a login"),
            ("https://me:hunter2@a/b", "the HTTP endpoint is wrong: it holds a login"),
            ("zenoh://a:0/b", "the Zenoh endpoint is wrong: its port"),
            ("book.xlsx", "cannot tell the format of `book.xlsx`"),
            ("a.gz", "cannot tell the format of `a.gz`"),
        ] {
            let error = name.parse::<Endpoint>().unwrap_err().to_string();
            assert!(error.starts_with(message) && !error.contains("hunter2"), "{error}");
        }
    }
}
