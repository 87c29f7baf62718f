//! A source and a sink that behave as files do, and flows between them.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use rhea::adapter::{End, Read, Sink, SinkWriter, Source, SourceInfo, SourceReader};
use rhea::config::Config;
use rhea::operator::{self, Output, State};
use rhea::prelude::*;
use rhea::simulation::Simulation;
use rhea::{Data, Moment, Result};

pub const ENOUGH: Duration = minutes(10);

/// `edge` reads, `server` writes and coordinates, and `a` or `b` may compute. `links` is added to
/// the `[links]` table.
pub fn config(links: &str) -> Config {
    rhea::config::parse(&format!(
        "coordinator = 'server'\n[links]\ndelivery = 'durable'\n{links}\n[machines]\n\
         server.state_dir = 'server'\nedge.state_dir = 'edge'\n\
         a = {{ state_dir = 'a', skills = ['compute'] }}\n\
         b = {{ state_dir = 'b', skills = ['compute'] }}"
    ))
    .unwrap()
}

/// The same with only `edge` and `server`.
pub fn pair(links: &str) -> Config {
    let mut config = config(links);
    config.machines.retain(|name, _| name.len() > 1);
    config
}

pub fn started(seed: u64, flow: &Flow, machines: &[&str]) -> Simulation {
    let mut fleet = Simulation::new(seed);
    machines.iter().for_each(|machine| fleet.start(machine, flow).unwrap());
    fleet
}

/// Runs until each of `machines` has exited, which it must do without an error.
#[track_caller]
pub fn finish(fleet: &mut Simulation, machines: &[&str]) {
    let is_over = |fleet: &Simulation| machines.iter().all(|it| fleet.outcome(it).is_some());
    let has_ended = fleet.run_until(ENOUGH, is_over);
    for machine in machines {
        let outcome =
            fleet.outcome(machine).map(|outcome| outcome.map(drop).map_err(|it| it.to_string()));
        assert!(!matches!(outcome, Some(Err(_))), "{machine}: {outcome:?}");
    }
    let running = || machines.iter().filter(|it| fleet.outcome(it).is_none());
    assert!(has_ended, "{:#?}", Vec::from_iter(running().map(|it| (it, fleet.status(it)))));
}

/// The numbers below `len`, one every `pace`, from where its last commit left it.
#[derive(Clone)]
pub struct Counting {
    len: u32,
    pace: Duration,
    next: u32,
    due: Moment,
    acknowledged: Arc<Mutex<u32>>,
}

impl Counting {
    pub fn new(len: u32, pace: Duration) -> Self {
        Self { len, pace, next: 0, due: Moment::START, acknowledged: Arc::default() }
    }

    pub fn stream(&self) -> Stream<u32> {
        Stream::from_source(self.clone()).name("numbers")
    }

    /// How many it has been told are safe. A broker would have forgotten them.
    pub fn acknowledged(&self) -> u32 {
        *self.acknowledged.lock().unwrap()
    }
}

impl Source for Counting {
    type Item = u32;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        SourceInfo::replayable("counting")
    }

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl SourceReader<u32> for Counting {
    fn read(&mut self, out: &mut Output<'_, u32>) -> Result<Read> {
        if self.next == self.len {
            return Ok(Read::End);
        }
        if out.now() >= self.due {
            out.push(self.next);
            (self.next, self.due) = (self.next + 1, out.now() + self.pace);
        }
        Ok(Read::At(self.due))
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("next", &mut self.next)?;
        let (next, acknowledged) = (self.next, self.acknowledged.clone());
        state.after_commit(move || *acknowledged.lock().unwrap() = next);
        Ok(())
    }
}

/// Like a file: it is cut back to its committed length, and a crash loses what was not synced.
#[derive(Clone)]
pub struct Tape<T> {
    shared: Arc<Mutex<Recorded<T>>>,
    len: usize,
}

struct Recorded<T> {
    items: Vec<T>,
    synced: usize,
    end: Option<End>,
}

impl<T: Data> Tape<T> {
    pub fn new() -> Self {
        Self {
            shared: Arc::new(Mutex::new(Recorded { items: Vec::new(), synced: 0, end: None })),
            len: 0,
        }
    }

    /// As a former run left it.
    pub fn holding(items: Vec<T>) -> Self {
        let recorded = Recorded { synced: items.len(), items, end: None };
        Self { shared: Arc::new(Mutex::new(recorded)), len: 0 }
    }

    pub fn items(&self) -> Vec<T> {
        self.shared.lock().unwrap().items.clone()
    }

    pub fn count(&self) -> usize {
        self.shared.lock().unwrap().items.len()
    }

    pub fn end(&self) -> Option<End> {
        self.shared.lock().unwrap().end.clone()
    }
}

impl<T: Data> Sink<T> for Tape<T> {
    type Writer = Self;

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Data> SinkWriter<T> for Tape<T> {
    fn start(&mut self, _: &operator::Context<'_>) -> Result<()> {
        let mut tape = self.shared.lock().unwrap();
        assert!(self.len <= tape.synced, "a length was committed before it was synced");
        tape.items.truncate(self.len);
        tape.synced = self.len;
        Ok(())
    }

    fn poll_write(&mut self, items: &mut Vec<T>, _: &mut Context<'_>) -> Poll<Result<()>> {
        self.len += items.len();
        self.shared.lock().unwrap().items.append(items);
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, end: &End, _: &mut Context<'_>) -> Poll<Result<()>> {
        let mut tape = self.shared.lock().unwrap();
        (tape.synced, tape.end) = (self.len, Some(end.clone()));
        Poll::Ready(Ok(()))
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        let (len, shared) = (self.len, self.shared.clone());
        state.before_commit(move || {
            shared.lock().unwrap().synced = len;
            Ok(())
        });
        state.value("len", &mut self.len)
    }

    fn rewinds(&self) -> bool {
        true
    }
}

/// What [`computed`] emits.
pub type Row = (u32, u64);

/// How many flows [`computed`] has.
pub const SHAPES: u64 = 4;

/// What a machine that can `compute` makes of `numbers`. Its stateful node is named `work`.
pub fn computed(shape: u64, numbers: &Stream<u32>) -> Stream<Row> {
    let totals = |of: &Stream<u32>| of.scan(0, |sum, n| sum * 3 % 1009 + u64::from(n));
    match shape {
        0 => numbers
            .event_time(|n| Timestamp::from_secs((*n).into()), secs(0))
            .needs("compute")
            .key_by(|n| n % 3)
            .window(Window::tumbling(secs(7)))
            .aggregate(agg::count())
            .name("work")
            .needs("compute")
            .map(|window| (window.key, window.value + window.start.as_millis() as u64)),
        // Items wait in a queue of the `zip`, and one branch may cross machines that the other does not.
        1 => numbers
            .skip(5)
            .name("later")
            .zip(totals(numbers).name("work").needs("compute"))
            .name("pairs"),
        // The source is cancelled, and then another is opened.
        2 => {
            let first = numbers.take(25).name("first").needs("compute");
            let both =
                first.concat(Stream::from_iter(100..110).name("rest").on("edge")).name("both");
            totals(&both).name("work").needs("compute").map(|sum| (0, sum))
        }
        _ => totals(numbers).name("work").needs("compute").map(|sum| (1, sum)),
    }
}

/// A flow of `shape` over `len` numbers, with its sink and what that must hold in the end.
pub fn pipeline(shape: u64, numbers: &Counting, config: &Config) -> (Flow, Tape<Row>, Vec<Row>) {
    let tape = Tape::new();
    let sink = computed(shape, &numbers.stream().on("edge")).sink(tape.clone()).on("server");
    let expected = rhea::testing::items(&computed(shape, &Stream::from_iter(0..numbers.len)));
    assert!(expected.len() > 5);
    (Flow::new("failover", [sink]).config(config.clone()), tape, expected)
}

/// The machine that runs `work`, as the coordinator sees it.
pub fn worker(fleet: &Simulation) -> String {
    fleet.status("server").node("work").map(|node| node.machine.clone()).unwrap_or_default()
}
