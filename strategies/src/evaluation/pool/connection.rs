//! A connection between two processes of a pool, which timely cannot hang or panic on.
//!
//! Timely has no heartbeat, and panics when a socket fails. So its bytes travel in frames, with an
//! empty one now and then as a heartbeat, and it is handed only whole messages. When the peer is
//! lost, timely is shown an orderly end, and the supervisor is told the truth.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rhea_core::sync::lock;
use rhea_core::{Error, Result};
use timely::communication::allocator::zero_copy::stream;
use timely::communication::networking::MessageHeader;

use super::{Outcomes, letter};

const MAX_FRAME: usize = 1 << 20;
/// In place of a frame's length: the sender gives up, and the next frame has its error.
const LEAVING: u32 = u32::MAX;
const BEATS_BEFORE_LOST: u32 = 5;
/// Timely's header is six numbers, and ends its stream if they are all zero.
const HEADER_BYTES: usize = 6 * size_of::<u64>();
/// A letter, and what timely puts around it.
const MAX_MESSAGE: usize = letter::MAX_BYTES + 1024;

pub(super) struct Connection(Arc<Shared>);

struct Shared {
    peer: String,
    socket: TcpStream,
    /// The frame being written. Its lock keeps a heartbeat from landing inside another.
    frame: Mutex<Vec<u8>>,
    lost_after: Duration,
    outcomes: Outcomes,
}

impl Connection {
    /// Starts the heartbeat at once, since the peer may be ready before this process is.
    pub fn new(
        socket: TcpStream,
        peer: &str,
        lost_after: Duration,
        outcomes: Outcomes,
    ) -> Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(lost_after))?;
        let (peer, frame) = (peer.to_owned(), Mutex::default());
        let shared = Arc::new(Shared { peer, socket, frame, lost_after, outcomes });
        let weak = Arc::downgrade(&shared);
        std::thread::Builder::new().name("heartbeat".into()).spawn(move || {
            while weak.upgrade().is_some_and(|shared| shared.send(None, &[])) {
                std::thread::sleep(lost_after / BEATS_BEFORE_LOST);
            }
        })?;
        Ok(Self(shared))
    }

    /// What timely reads and writes. `threads` are timely's numbers for those of this process.
    pub fn stream(&self, threads: Range<usize>) -> Stream {
        Stream { shared: self.0.clone(), threads, bytes: Vec::new(), whole: 0..0, has_ended: false }
    }

    /// Tells the peer why this process gives up, so that it does not take this one for the cause.
    pub fn take_leave(&self, error: &Error) {
        let cause = serde_json::to_vec(error).expect("an error is only text");
        self.0.send(Some(LEAVING), &cause);
        _ = self.0.socket.shutdown(Shutdown::Write);
    }
}

impl Shared {
    /// Returns false if the connection is closed. Why is for the reader to find out.
    fn send(&self, mark: Option<u32>, bytes: &[u8]) -> bool {
        let mut frame = lock(&self.frame);
        frame.clear();
        frame.extend(mark.into_iter().chain([bytes.len() as u32]).flat_map(u32::to_be_bytes));
        frame.extend(bytes);
        let sent = (&self.socket).write_all(&frame);
        sent.inspect_err(|_| _ = self.socket.shutdown(Shutdown::Write)).is_ok()
    }

    /// Appends the bytes of the next frame.
    fn receive(&self, bytes: &mut Vec<u8>) -> Result<()> {
        match self.read_length()? {
            LEAVING => {
                let mut cause = Vec::new();
                self.read_frame(self.read_length()?, &mut cause)?;
                Err(serde_json::from_slice(&cause).unwrap_or_else(|_| self.garbled()))
            }
            length => self.read_frame(length, bytes),
        }
    }

    fn read_length(&self) -> Result<u32> {
        let mut length = [0; 4];
        (&self.socket).read_exact(&mut length).map_err(|cause| self.lost(&cause))?;
        Ok(u32::from_be_bytes(length))
    }

    fn read_frame(&self, length: u32, bytes: &mut Vec<u8>) -> Result<()> {
        if length as usize > MAX_FRAME {
            return Err(self.garbled());
        }
        let start = bytes.len();
        bytes.resize(start + length as usize, 0);
        (&self.socket).read_exact(&mut bytes[start..]).map_err(|cause| self.lost(&cause))
    }

    fn lost(&self, cause: &io::Error) -> Error {
        let Self { peer, lost_after, .. } = self;
        let (how, advice) = match cause.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => (
                format!("it has been silent for {lost_after:?}"),
                "; if it was only slow, raise `lost_after` under [pool] in rhea.toml",
            ),
            ErrorKind::UnexpectedEof => ("its connection closed".to_owned(), ""),
            _ => (format!("its connection failed: {cause}"), ""),
        };
        Error::new(format!(
            "the pool has lost machine `{peer}`, so the results are incomplete: {how}"
        ))
        .help(format!("see what became of `{peer}`, and start the flow again{advice}"))
    }

    fn garbled(&self) -> Error {
        Error::new(format!("machine `{}` of the pool sent what is not a message", self.peer))
            .help("run the same build on every machine")
    }
}

/// Neither reading nor writing it ever fails.
pub(super) struct Stream {
    shared: Arc<Shared>,
    threads: Range<usize>,
    /// What has been received.
    bytes: Vec<u8>,
    /// The part of that which timely may read next.
    whole: Range<usize>,
    has_ended: bool,
}

impl Stream {
    /// Receives until there is a whole message.
    fn refill(&mut self) -> Result<()> {
        self.bytes.drain(..self.whole.end);
        self.whole = 0..0;
        loop {
            while !self.has_ended
                && let Some(header) = self.next_header()?
            {
                self.whole.end += header.required_bytes();
                self.has_ended = header.length == 0;
            }
            if !self.whole.is_empty() {
                return Ok(());
            }
            self.shared.receive(&mut self.bytes)?;
        }
    }

    /// The header of the message behind the whole ones, if all of that has come.
    fn next_header(&self) -> Result<Option<MessageHeader>> {
        let rest = &self.bytes[self.whole.end..];
        // The fifth number is the length, which timely would trust.
        let Some(length) = rest.as_chunks().0.get(4) else { return Ok(None) };
        if u64::from_be_bytes(*length) > MAX_MESSAGE as u64 {
            return Err(self.shared.garbled());
        }
        let is_ours = |header: &MessageHeader| {
            self.threads.start <= header.target_lower && header.target_upper <= self.threads.end
        };
        match MessageHeader::try_read(rest) {
            Some(header) if header.length > 0 && !is_ours(&header) => Err(self.shared.garbled()),
            header => Ok(header),
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.whole.is_empty()
            && !self.has_ended
            && let Err(error) = self.refill()
        {
            _ = self.shared.outcomes.send(Err(error));
            // This also frees a writer that waits for a frozen peer.
            _ = self.shared.socket.shutdown(Shutdown::Both);
            (self.bytes, self.whole, self.has_ended) =
                (vec![0; HEADER_BYTES], 0..HEADER_BYTES, true);
        }
        let count = (&self.bytes[self.whole.clone()]).read(buffer)?;
        self.whole.start += count;
        Ok(count)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(MAX_FRAME);
        self.shared.send(None, &bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl stream::Stream for Stream {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Connection(self.shared.clone()).stream(self.threads.clone()))
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        _ = self.shared.socket.shutdown(how);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::sync::mpsc::{self, Receiver};

    use rhea_core::{millis, minutes};

    use super::*;

    /// A connection, the raw socket of its peer, and what its supervisor hears.
    fn pair(lost_after: Duration) -> (Connection, TcpStream, Receiver<Result<()>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (outcomes, heard) = mpsc::channel();
        let connection = Connection::new(socket, "b", lost_after, outcomes).unwrap();
        (connection, listener.accept().unwrap().0, heard)
    }

    fn message(target: u64, length: u64, body: &[u8]) -> Vec<u8> {
        let header = [1, 0, target, target + 1, length, 0].into_iter().flat_map(u64::to_be_bytes);
        header.chain(body.iter().copied()).collect()
    }

    fn frame(bytes: &[u8]) -> Vec<u8> {
        [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
    }

    fn read_all(connection: &Connection) -> Vec<u8> {
        let mut bytes = Vec::new();
        connection.stream(0..1).read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn wherever_the_peer_breaks_off_timely_sees_whole_messages_and_an_end() {
        let one = message(0, 3, b"abc");
        let wire = [frame(&one[..20]), frame(&[]), frame(&one[20..])].concat();
        for cut in 0..=wire.len() {
            let (connection, mut peer, heard) = pair(minutes(1));
            peer.write_all(&wire[..cut]).unwrap();
            peer.shutdown(Shutdown::Write).unwrap();
            let whole = if cut == wire.len() { &one[..] } else { &[] };
            assert_eq!(read_all(&connection), [whole, &[0; HEADER_BYTES]].concat(), "{cut}");
            let error = heard.try_recv().unwrap().unwrap_err();
            assert!(error.cause().contains("lost machine `b`"), "{error}");
        }
    }

    #[test]
    fn silence_is_a_loss() {
        let (connection, _peer, heard) = pair(millis(20));
        assert_eq!(read_all(&connection), [0; HEADER_BYTES]);
        assert!(heard.try_recv().unwrap().unwrap_err().cause().ends_with("silent for 20ms"));
    }

    #[test]
    fn what_timely_would_panic_on_is_refused() {
        let too_long = (MAX_FRAME as u32 + 1).to_be_bytes().to_vec();
        for wire in [too_long, frame(&message(0, u64::MAX, b"")), frame(&message(7, 1, b"x"))] {
            let (connection, mut peer, heard) = pair(minutes(1));
            peer.write_all(&wire).unwrap();
            assert_eq!(read_all(&connection), [0; HEADER_BYTES]);
            assert!(heard.try_recv().unwrap().unwrap_err().cause().contains("not a message"));
        }
    }

    #[test]
    fn a_peer_that_leaves_passes_on_the_cause() {
        let (connection, peer, heard) = pair(minutes(1));
        let peer = Connection::new(peer, "a", minutes(1), mpsc::channel().0).unwrap();
        let cause = Error::new("`c` is lost").help("restart it");
        peer.take_leave(&cause);
        read_all(&connection);
        assert_eq!(heard.try_recv().unwrap(), Err(cause));
    }
}
