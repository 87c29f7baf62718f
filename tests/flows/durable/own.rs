//! A user's own operators and sources take part in commits.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rhea::adapter::{self, AsyncSource, Fault};
use rhea::operator::{Operator, Output, State};
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea::{Data, Moment, Result};

use super::alone;

/// Takes no item for a while after each.
#[derive(Clone)]
pub struct Gap {
    length: Duration,
    until: Option<Moment>,
}

impl Gap {
    pub fn new(length: Duration) -> Self {
        Self { length, until: None }
    }
}

impl<T: Data> Operator<T> for Gap {
    type Out = T;

    fn on_item(&mut self, item: T, out: &mut Output<'_, T>) -> Result<()> {
        self.until = Some(out.now() + self.length);
        out.push(item);
        Ok(())
    }

    fn is_ready(&self) -> bool {
        self.until.is_none()
    }

    fn deadline(&self) -> Option<Moment> {
        self.until
    }

    fn on_deadline(&mut self, _: &mut Output<'_, T>) -> Result<()> {
        self.until = None;
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("until", &mut self.until)
    }
}

/// The numbers below 200, ten at a time.
struct Pages {
    next: u32,
    saves: bool,
    acknowledged: Arc<Mutex<u32>>,
}

impl AsyncSource for Pages {
    type Item = u32;
    const LIVE: bool = false;

    async fn connect(&mut self) -> Result<(), Fault> {
        let acknowledged = *self.acknowledged.lock().unwrap();
        assert!(
            self.next >= acknowledged,
            "{acknowledged} were acknowledged, {} committed",
            self.next
        );
        Ok(())
    }

    async fn read(&mut self) -> Result<Option<Vec<u32>>, Fault> {
        self.next += 10;
        Ok((self.next <= 200).then(|| (self.next - 10..self.next).collect()))
    }

    async fn acknowledge(&mut self) -> Result<(), Fault> {
        *self.acknowledged.lock().unwrap() = self.next;
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if self.saves { state.value("next", &mut self.next) } else { Ok(()) }
    }
}

fn paged(saves: bool, directory: &std::path::Path) -> (Flow, Arc<Mutex<u32>>) {
    let acknowledged = Arc::<Mutex<u32>>::default();
    let shared = acknowledged.clone();
    let pages = adapter::source(move || Pages { next: 0, saves, acknowledged: shared.clone() });
    let slow = Stream::from_source(pages).name("pages").apply(Gap::new(millis(3))).name("gap");
    let sink = slow.sink(files::jsonl(directory.join("out.jsonl")));
    (Flow::new("own", [sink]).config(alone(directory)), acknowledged)
}

#[test]
fn an_async_source_resumes_and_is_acknowledged_only_what_is_committed() {
    let directory = tempfile::tempdir().unwrap();
    let ((flow, acknowledged), mut fleet) = (paged(true, directory.path()), Simulation::new(5));
    fleet.start("robot", &flow).unwrap();
    let crashes = (0..1000).position(|round| {
        fleet.run_to_end(millis(5 + round * 7 % 60)) || fleet.restart("robot").is_err()
    });
    fleet.outcome("robot").unwrap().unwrap();
    assert!(crashes > Some(10) && *acknowledged.lock().unwrap() > 150);
    let written = files::read_jsonl::<u32>(directory.path().join("out.jsonl"));
    assert_eq!(written.to_vec().unwrap(), Vec::from_iter(0..200));
}

#[test]
fn a_source_that_would_repeat_its_items_is_refused_by_name() {
    let directory = tempfile::tempdir().unwrap();
    let error = paged(false, directory.path()).0.run().unwrap_err();
    assert_eq!(error.error().node(), Some("pages"));
    assert!(error.to_string().contains("saves no position"), "{error}");
}

#[derive(Clone)]
struct Excuse;

impl Operator<u32> for Excuse {
    type Out = u32;

    fn on_item(&mut self, item: u32, out: &mut Output<'_, u32>) -> Result<()> {
        out.push(item);
        Ok(())
    }

    fn on_error(&mut self, _: rhea::Error, out: &mut Output<'_, u32>) -> Result<()> {
        self.on_item(0, out)
    }

    fn handles_errors(&self) -> bool {
        true
    }
}

#[test]
fn an_operator_that_says_so_gets_to_handle_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let (failing, path) = (Stream::<u32>::error("no luck"), directory.path().join("out.jsonl"));
    let sink =
        failing.apply(Gap::new(millis(1))).name("gap").apply(Excuse).sink(files::jsonl(&path));
    Flow::new("own", [sink]).config(alone(directory.path())).run().unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "0\n");
}
