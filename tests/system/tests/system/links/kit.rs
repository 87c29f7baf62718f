//! A source that a test feeds by hand, and the log.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, Once};
use std::task::Waker;

use rhea::adapter::{Read, Source, SourceInfo, SourceReader};
use rhea::config::Config;
use rhea::operator::Output;
use rhea::simulation::Recorder;
use rhea::{Data, Flow, Result, Stream};

/// `stream` made on `edge`, and recorded on `server`.
pub fn crossing<T: Data>(stream: &Stream<T>, config: &Config) -> (Flow, Recorder<T>) {
    let stored = Recorder::new();
    let sink = stream.on("edge").name("readings").sink(stored.clone()).on("server").name("store");
    (Flow::new("links", [sink]).config(config.clone()), stored)
}

/// Emits each item as a batch of its own.
#[derive(Clone)]
pub struct Feed<T> {
    live: bool,
    state: Arc<Mutex<Fed<T>>>,
}

struct Fed<T> {
    items: VecDeque<T>,
    end: Option<Result<()>>,
    reader: Option<Waker>,
}

impl<T: Data> Feed<T> {
    /// One that counts as a sensor.
    pub fn live() -> Self {
        let state = Fed { items: VecDeque::new(), end: None, reader: None };
        Self { live: true, state: Arc::new(Mutex::new(state)) }
    }

    /// One that counts as a file.
    pub fn replayable() -> Self {
        Self { live: false, ..Self::live() }
    }

    pub fn stream(&self) -> Stream<T> {
        Stream::from_source(self.clone()).into()
    }

    pub fn push(&self, items: impl IntoIterator<Item = T>) {
        self.change(|state| state.items.extend(items));
    }

    pub fn complete(&self) {
        self.change(|state| state.end = Some(Ok(())));
    }

    pub fn fail(&self, cause: &str) {
        self.change(|state| state.end = Some(Err(cause.into())));
    }

    /// Whether all that was pushed has been emitted.
    pub fn is_read(&self) -> bool {
        self.state.lock().unwrap().items.is_empty()
    }

    fn change(&self, change: impl FnOnce(&mut Fed<T>)) {
        let mut state = self.state.lock().unwrap();
        change(&mut state);
        state.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl<T: Data> Source for Feed<T> {
    type Item = T;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        if self.live { SourceInfo::live("feed") } else { SourceInfo::replayable("feed") }
    }

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Data> SourceReader<T> for Feed<T> {
    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        let mut state = self.state.lock().unwrap();
        state.reader = Some(out.waker().clone());
        Ok(match state.items.pop_front() {
            Some(item) => {
                out.push(item);
                Read::More
            }
            None => state.end.clone().transpose()?.map_or(Read::Pending, |()| Read::End),
        })
    }
}

/// The protocols' log lines in this process, each after the name of the thread that wrote it.
pub struct Log;

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

impl Log {
    pub fn capture() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let format = tracing_subscriber::fmt().with_ansi(false).with_thread_names(true);
            format
                .with_env_filter("rhea_core::cluster=info,rhea_core::durable=info")
                .with_writer(|| Self)
                .init();
        });
        Self
    }

    /// Whether any thread logged a line with all these parts.
    pub fn has(&self, parts: &[&str]) -> bool {
        LINES.lock().unwrap().iter().any(|line| parts.iter().all(|part| line.contains(part)))
    }

    /// Panics unless this test's own thread, which runs a simulation, logged `text`.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        let thread = std::thread::current();
        let own = thread.name().unwrap();
        let lines = LINES.lock().unwrap().clone();
        let lines: Vec<_> = lines.iter().filter(|line| line.contains(own)).collect();
        assert!(lines.iter().any(|line| line.contains(text)), "no {text:?} in {lines:#?}");
    }
}

impl io::Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LINES.lock().unwrap().push(String::from_utf8_lossy(line).into());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
