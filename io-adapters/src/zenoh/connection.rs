//! An embedded Zenoh router that talks only where it is told to, shared by Rhea's own crates.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use zenoh::Wait;
use zenoh::bytes::ZBytes;

use crate::net::{Address, Backoff};

/// The settings of a session in router mode: the one mode that opens while its peers are away,
/// and that reaches others through them.
#[derive(Clone, Debug)]
pub struct Router {
    /// Where it listens.
    pub listen: Option<Address>,
    /// Whom it dials, again and again.
    pub dial: Vec<Address>,
    /// Mutual TLS, in place of plain TCP.
    pub tls: Option<TlsFiles>,
    /// Zenoh's `access_control` table.
    pub access_control: Option<Value>,
    /// How long a link may be silent or stuck before it is closed.
    pub patience: Duration,
    /// The largest message that it puts together from fragments, in bytes.
    pub max_message: usize,
}

/// The PEM files of one end of mutual TLS.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The certificate of the authority that signed the peers'.
    pub authority: PathBuf,
    /// This end's certificate.
    pub certificate: PathBuf,
    /// This end's private key.
    pub key: PathBuf,
}

impl Router {
    /// Opens the session. Open, close and drop it on a thread outside any tokio runtime: Zenoh
    /// blocks in all three, and panics under a current-thread runtime.
    pub fn open(&self) -> zenoh::Result<zenoh::Session> {
        zenoh::open(zenoh::Config::from_json5(&self.settings().to_string())?).wait()
    }

    /// Opens a client of what it dials, under the same care. It fails if that is away.
    pub(super) fn open_as_client(&self) -> zenoh::Result<zenoh::Session> {
        let mut settings = self.settings();
        settings["mode"] = "client".into();
        zenoh::open(zenoh::Config::from_json5(&settings.to_string())?).wait()
    }

    fn settings(&self) -> Value {
        let protocol = if self.tls.is_some() { "tls" } else { "tcp" };
        let endpoint = |address: &Address| format!("{protocol}/{address}");
        let patience_ms = self.patience.as_millis() as u64;
        let mut settings = json!({
            "mode": "router",
            "listen": { "endpoints": Vec::from_iter(self.listen.iter().map(endpoint)) },
            "connect": {
                "endpoints": Vec::from_iter(self.dial.iter().map(endpoint)),
                "retry": {
                    "period_init_ms": Backoff::SHORTEST.as_millis() as u64,
                    "period_max_ms": Backoff::LONGEST.as_millis() as u64 / 2,
                    "period_increase_factor": 2,
                },
            },
            "scouting": {
                "delay": 0,
                "multicast": { "enabled": false },
                "gossip": { "enabled": false },
            },
            "timestamping": { "enabled": false },
            "transport": {
                "unicast": { "open_timeout": patience_ms, "max_sessions": 4096 },
                "link": {
                    "rx": { "max_message_size": self.max_message },
                    "tx": {
                        "lease": patience_ms,
                        "queue": {
                            // The most that Zenoh allows. They are allocated when first needed.
                            "size": { "control": 16, "interactive_high": 16, "data": 16 },
                            "congestion_control": {
                                "block": { "wait_before_close": patience_ms * 1000 },
                            },
                        },
                    },
                },
            },
        });
        if let Some(tls) = &self.tls {
            let (certificate, key) = (tls.certificate.to_string_lossy(), tls.key.to_string_lossy());
            settings["transport"]["link"]["tls"] = json!({
                "root_ca_certificate": tls.authority.to_string_lossy(),
                "listen_certificate": certificate,
                "listen_private_key": key,
                "connect_certificate": certificate,
                "connect_private_key": key,
                "enable_mtls": true,
                "verify_name_on_connect": true,
                "close_link_on_expiration": true,
            });
        }
        if let Some(rules) = &self.access_control {
            settings["access_control"] = rules.clone();
        }
        settings
    }
}

/// A payload as contiguous bytes, with no copy where it is large and in one piece.
pub fn contiguous(payload: &ZBytes) -> Bytes {
    /// Anything smaller is copied, since sharing it would pin a whole receive buffer of 64 KiB.
    const WORTH_SHARING: usize = 16 << 10;

    struct OnePiece(ZBytes);
    impl AsRef<[u8]> for OnePiece {
        fn as_ref(&self) -> &[u8] {
            self.0.slices().next().unwrap_or_default()
        }
    }

    if payload.len() >= WORTH_SHARING && payload.slices().count() == 1 {
        Bytes::from_owner(OnePiece(payload.clone()))
    } else {
        payload.to_bytes().into_owned().into()
    }
}
