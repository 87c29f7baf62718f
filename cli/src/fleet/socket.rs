//! Asks one running program.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use rhea::control::{Answer, MAX_REQUEST, Request};
use serde::de::DeserializeOwned;

const PATIENCE: Duration = Duration::from_secs(10);
/// The status of 100,000 nodes is smaller than this.
const MAX_ANSWER: u64 = 64 << 20;

#[derive(Clone)]
pub(super) struct Socket(pub PathBuf);

impl Socket {
    /// What the program answers, or why it does not.
    pub fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T, String> {
        self.exchange(request)?.result
    }

    pub fn exchange<T: DeserializeOwned>(&self, request: &Request) -> Result<Answer<T>, String> {
        let line = serde_json::to_string(request).map_err(|cause| cause.to_string())? + "\n";
        if line.len() as u64 > MAX_REQUEST {
            return Err("the request is larger than 1 MiB".into());
        }
        let talk = || -> io::Result<Vec<u8>> {
            let mut stream = UnixStream::connect(&self.0)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.set_write_timeout(Some(PATIENCE))?;
            stream.write_all(line.as_bytes())?;
            let mut answer = Vec::new();
            BufReader::new(stream.take(MAX_ANSWER)).read_until(b'\n', &mut answer)?;
            Ok(answer)
        };
        match talk() {
            Ok(answer) if !answer.is_empty() => serde_json::from_slice(&answer)
                .map_err(|cause| format!("its answer is not understood: {cause}")),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                Err(format!("it has not answered in {} s", PATIENCE.as_secs()))
            }
            _ => {
                Err("its socket is closed: the flow is starting or ending, or the ssh server does \
                      not allow forwarding"
                    .into())
            }
        }
    }

    /// Whether a process on this computer listens there.
    pub fn is_open(&self) -> bool {
        UnixStream::connect(&self.0).is_ok()
    }
}
