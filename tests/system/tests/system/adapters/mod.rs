//! The MQTT, Zenoh and HTTP adapters, against real servers.

mod commands;
mod http;
mod mqtt;
mod mqtt_durable;
mod mqtt_faults;
mod mqtt_stored;
mod peer;
mod zenoh;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rhea::config::Config;
use rhea::status::NodeStatus;
use rhea::{Args, Data, Flow, RunError, Running, Status, Stream, Terminal};
use tokio::runtime::Runtime;

const DEADLINE: Duration = Duration::from_secs(90);

#[track_caller]
fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A flow that runs beside the test.
struct Live {
    running: Running,
    runtime: Runtime,
}

impl Live {
    fn start(sinks: impl IntoIterator<Item = Terminal>) -> Self {
        Self::with(Config::default(), sinks)
    }

    fn with(config: Config, sinks: impl IntoIterator<Item = Terminal>) -> Self {
        let runtime = Runtime::new().unwrap();
        let flow = Flow::new("test", sinks).args(Args::default()).config(config);
        Self { running: runtime.block_on(flow.start()).unwrap(), runtime }
    }

    fn node(&self, name: &str) -> NodeStatus {
        self.running.status().node(name).cloned().unwrap_or_default()
    }

    fn wait(self) -> Result<Status, RunError> {
        let ended = async { tokio::time::timeout(DEADLINE, self.running.wait()).await };
        self.runtime.block_on(ended).expect("the flow ends")
    }

    fn stop(self) -> Status {
        self.running.stop();
        self.wait().unwrap()
    }
}

#[track_caller]
fn assert_fails(sink: Terminal, text: &str) {
    let error = Live::start([sink]).wait().expect_err(text).to_string();
    assert!(
        error.contains(text) && error.contains("help:") && !error.contains("hunter2"),
        "{error}"
    );
}

/// What a stream has emitted.
#[derive(Clone)]
struct Seen<T>(Arc<Mutex<Vec<T>>>);

impl<T: Data> Seen<T> {
    fn of(stream: &Stream<T>) -> (Self, Terminal) {
        let seen = Self(Arc::default());
        let items = seen.0.clone();
        (seen, stream.for_each(move |item| items.lock().unwrap().push(item)))
    }

    fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    #[track_caller]
    fn at_least(&self, count: usize) -> Vec<T> {
        eventually(&format!("{count} items"), || self.0.lock().unwrap().len() >= count);
        self.all()
    }
}

impl Seen<i64> {
    /// Has `send` repeat a negative number until it is seen, which shows that the source is up.
    #[track_caller]
    fn probe(&self, number: i64, send: impl Fn(String)) {
        eventually("the subscription", || {
            send(number.to_string());
            self.all().contains(&number)
        });
    }

    /// All but the probes, once `last` has come.
    #[track_caller]
    fn until(&self, last: i64) -> Vec<i64> {
        eventually(&last.to_string(), || self.0.lock().unwrap().contains(&last));
        self.all().into_iter().filter(|number| *number >= 0).collect()
    }
}
