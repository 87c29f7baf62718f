//! One machine's end of a transport, with a record of all that reached it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rhea_core::config::Config;
use rhea_core::strategy::{Connection, Frame, Identity, Inbox, Lane, TransportError};
use rhea_system_tests::carrier::Carrier;

pub const FLOW: &str = "flow";

#[derive(Default)]
pub struct Record {
    pub frames: Vec<(String, Vec<u8>)>,
    pub problems: Vec<String>,
    pub connections: usize,
}

#[derive(Default)]
struct Recorder(Mutex<Record>);

impl Inbox for Recorder {
    fn frame(&self, from: &str, frame: Frame) {
        self.0.lock().unwrap().frames.push((from.into(), [frame.head, frame.body].concat()));
    }

    fn connected(&self) {
        self.0.lock().unwrap().connections += 1;
    }

    fn problem(&self, problem: &TransportError) {
        self.0.lock().unwrap().problems.push(problem.to_string());
    }
}

pub struct End {
    pub name: String,
    pub connection: Box<dyn Connection>,
    recorder: Arc<Recorder>,
}

impl End {
    pub async fn open(carrier: &Carrier, config: &Config, name: &str) -> Self {
        Self::try_open(carrier, Identity::new(FLOW, name, config)).await.unwrap()
    }

    pub async fn try_open(carrier: &Carrier, who: Identity<'_>) -> Result<Self, TransportError> {
        let recorder = Arc::new(Recorder::default());
        let connection = carrier.transport.open(who, recorder.clone()).await?;
        Ok(Self { name: who.machine.into(), connection, recorder })
    }

    /// The message with which opening fails.
    pub async fn refusal(carrier: &Carrier, config: &Config, name: &str) -> String {
        let outcome = Self::try_open(carrier, Identity::new(FLOW, name, config)).await;
        outcome.err().expect("opening is refused").to_string()
    }

    pub fn record(&self) -> std::sync::MutexGuard<'_, Record> {
        self.recorder.0.lock().unwrap()
    }

    pub fn send(&self, to: &str, lane: Lane, bytes: &[u8]) -> bool {
        self.connection.send(to, lane, Bytes::copy_from_slice(bytes).into())
    }

    /// Who sent each frame that equals `bytes`.
    pub fn senders_of(&self, bytes: &[u8]) -> Vec<String> {
        let record = self.record();
        record.frames.iter().filter(|(_, got)| got == bytes).map(|(from, _)| from.clone()).collect()
    }

    /// Sends on each lane until `other` has heard it, and checks whom it heard it from.
    pub async fn reach(&self, other: &End) {
        for lane in [Lane::Urgent, Lane::Bulk] {
            let hello = format!("hello {}", fastrand::u64(..)).into_bytes();
            let what = format!("{} reaches {} on {lane:?}", self.name, other.name);
            until(&what, || {
                let heard = !other.senders_of(&hello).is_empty();
                if !heard {
                    self.send(&other.name, lane, &hello);
                }
                heard
            })
            .await;
            assert_eq!(other.senders_of(&hello)[0], self.name);
        }
    }

    pub async fn meet(&self, other: &End) {
        self.reach(other).await;
        other.reach(self).await;
    }

    /// Waits for a problem that holds all of `words`.
    pub async fn told(&self, words: &[&str]) {
        let fits = |problem: &String| words.iter().all(|word| problem.contains(word));
        let what = format!("{} is told {words:?}", self.name);
        until(&what, || self.record().problems.iter().any(fits)).await;
    }
}

impl Drop for End {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(record) = self.recorder.0.lock()
        {
            eprintln!("{} was told {:#?}", self.name, record.problems);
        }
    }
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(45);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub fn assert_says(message: &str, words: &[&str]) {
    for word in words.iter().chain(&["\nhelp: "]) {
        assert!(message.contains(word), "no {word:?} in:\n{message}");
    }
}
