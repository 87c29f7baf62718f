//! How the processes of a pool find each other. Each dials those before it, and awaits the rest.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::task::Waker;
use std::time::{Duration, Instant};

use rhea_core::pool::{MAX_THREADS, Member, Seat};
use rhea_core::share::{Bidding, Line};
use rhea_core::{Error, Result, millis, secs};

use super::Outcomes;
use super::connection::Connection;
use super::roster::Roster;

/// It ends in the version of all that crosses a pool's connections.
const MAGIC: [u8; 8] = *b"rheapl\0\x01";
const RETRY_AFTER: Duration = millis(20);
/// The longest that one attempt keeps a stop waiting.
const ATTEMPT: Duration = secs(1);
/// A pool that is about to meet may still do so after a stop, and deliver what was emitted.
const GRACE: Duration = secs(1);
const TELL_AFTER: Duration = secs(2);

pub(super) struct Meeting<'a> {
    seat: &'a Seat,
    line: &'a Line,
    outcomes: Outcomes,
    /// By process, for the others that it has met.
    pub connections: Vec<Option<Connection>>,
    /// The machine of each worker, by process. Empty for those that it has not met.
    workers: Vec<Vec<String>>,
    started: Instant,
    stopped: Option<Instant>,
    has_told: bool,
}

/// What each end of a connection says first.
#[derive(Clone, Copy)]
struct Hello {
    token: u64,
    process: usize,
    threads: usize,
}

impl<'a> Meeting<'a> {
    pub fn new(seat: &'a Seat, line: &'a Line, outcomes: Outcomes) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let of =
            |member: &Member| vec![member.name.clone(); member.threads.unwrap_or(cores).max(1)];
        let mut workers = vec![Vec::new(); seat.processes().len()];
        workers[seat.process()] = seat.processes()[seat.process()].iter().flat_map(of).collect();
        let connections = workers.iter().map(|_| None).collect();
        let started = Instant::now();
        Self { seat, line, outcomes, connections, workers, started, stopped: None, has_told: false }
    }

    /// Waits until it has met every other process. Returns `None` if the flow stops first.
    pub fn hold(&mut self) -> Result<Option<Roster>> {
        let own = self.seat.process();
        let listener = (own + 1 < self.workers.len()).then(|| self.listen()).transpose()?;
        let mut call = None;
        while let Some(missing) = self.workers.iter().position(Vec::is_empty) {
            let attempt = match &listener {
                Some(listener) if missing > own => self.answer(listener),
                _ => self.dial(missing, &mut call)?,
            };
            match attempt {
                Ok((socket, hello)) => self.admit(socket, hello)?,
                Err(cause) if self.goes_on_waiting(missing, &cause)? => {}
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(Roster::new(std::mem::take(&mut self.workers))))
    }

    fn member(&self, process: usize) -> (&'a str, &'a str) {
        let Member { name, address, .. } = &self.seat.processes()[process][0];
        (name, address.as_deref().unwrap_or_default())
    }

    fn hello(&self) -> Hello {
        let process = self.seat.process();
        Hello { token: self.seat.token(), process, threads: self.workers[process].len() }
    }

    fn listen(&self) -> Result<TcpListener> {
        let (name, address) = self.member(self.seat.process());
        let listener = TcpListener::bind(address).map_err(|cause| {
            Error::new(format!("machine `{name}` cannot listen for its pool at {address}: {cause}"))
                .help(format!(
                    "set `pool_address` under [machines.{name}] to a free TCP port there"
                ))
        })?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    /// Takes one call. A caller that is not of this pool is turned away, and does no harm.
    fn answer(&self, listener: &TcpListener) -> io::Result<(TcpStream, Hello)> {
        let (mut socket, _) = listener.accept()?;
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(ATTEMPT))?;
        let (hello, own) = (Hello::read(&mut socket)?, self.hello());
        own.write(&mut socket)?;
        let is_awaited = self.workers.get(hello.process).is_some_and(Vec::is_empty);
        match hello.token == own.token && is_awaited {
            true => Ok((socket, hello)),
            false => Err(io::Error::other("a process of another program or plan called")),
        }
    }

    /// The inner error is worth another attempt. A `call` that is not answered yet is kept, since
    /// the other end answers only once it has met all before it.
    fn dial(
        &self,
        process: usize,
        call: &mut Option<TcpStream>,
    ) -> Result<io::Result<(TcpStream, Hello)>> {
        let (name, address) = self.member(process);
        let mut attempt = || {
            let mut socket = call.take().map_or_else(|| self.call(address), Ok)?;
            match socket.peek(&mut [0]) {
                Err(cause) if is_timeout(&cause) => {
                    *call = Some(socket);
                    Err(io::Error::other("it does not answer"))
                }
                _ => Hello::read(&mut socket).map(|hello| (socket, hello)),
            }
        };
        Ok(match attempt() {
            Ok((_, hello)) if hello.token != self.seat.token() => {
                return Err(Error::new(format!(
                    "the process at {address} is not machine `{name}` of this pool: it runs another \
                     program or plan"
                ))
                .help("run the same program with the same rhea.toml on every machine"));
            }
            Ok((_, hello)) if hello.process != process => Err(io::Error::other("another answered")),
            attempt => attempt,
        })
    }

    fn call(&self, address: &str) -> io::Result<TcpStream> {
        let mut attempt = Err(io::Error::other("its name has no address"));
        for address in address.to_socket_addrs()? {
            attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, ATTEMPT));
        }
        let mut socket = attempt?;
        socket.set_read_timeout(Some(ATTEMPT))?;
        self.hello().write(&mut socket)?;
        Ok(socket)
    }

    fn admit(&mut self, socket: TcpStream, Hello { process, threads, .. }: Hello) -> Result<()> {
        let (name, lost_after) = (self.member(process).0, self.seat.times().lost_after);
        let connection = Connection::new(socket, name, lost_after, self.outcomes.clone())?;
        self.connections[process] = Some(connection);
        self.workers[process] = vec![name.to_owned(); threads];
        Ok(())
    }

    /// Pauses after an attempt to meet `missing` has failed, unless it is time to give up.
    fn goes_on_waiting(&mut self, missing: usize, cause: &io::Error) -> Result<bool> {
        let ((name, address), waited) = (self.member(missing), self.started.elapsed());
        let bidding = self.line.bidding(Waker::noop());
        if bidding != Bidding::Run {
            let stopped = *self.stopped.get_or_insert_with(Instant::now);
            if bidding == Bidding::Abort || stopped.elapsed() >= GRACE {
                return Ok(false);
            }
        } else if waited >= self.seat.times().meet_within {
            let (limit, is_dialled) =
                (self.seat.times().meet_within, missing < self.seat.process());
            let why = if is_dialled { format!(" at {address}: {cause}") } else { String::new() };
            let cause = format!("machine `{name}` did not join the pool within {limit:?}{why}");
            return Err(Error::new(cause).help(format!(
                "start `{name}` and let the pool's machines reach each other's TCP ports, or raise \
                 `meet_within` under [pool] in rhea.toml"
            )));
        } else if waited >= TELL_AFTER && !std::mem::replace(&mut self.has_told, true) {
            tracing::info!("waiting for machine `{name}` to join the pool");
        }
        std::thread::sleep(RETRY_AFTER);
        Ok(true)
    }
}

fn is_timeout(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

impl Hello {
    fn write(self, socket: &mut TcpStream) -> io::Result<()> {
        let [token, process, threads] =
            [self.token, self.process as u64, self.threads as u64].map(u64::to_be_bytes);
        socket.write_all([MAGIC, token, process, threads].as_flattened())
    }

    fn read(socket: &mut TcpStream) -> io::Result<Self> {
        let mut words = [[0; 8]; 4];
        socket.read_exact(words.as_flattened_mut())?;
        let [_, token, process, threads] = words.map(u64::from_be_bytes);
        let [process, threads] =
            [process, threads].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
        match words[0] == MAGIC && (1..=MAX_THREADS).contains(&threads) {
            true => Ok(Self { token, process, threads }),
            false => Err(io::Error::other("it is no pool, or one of another version")),
        }
    }
}
