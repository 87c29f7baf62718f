//! Stores that were written in format 1 stay readable.

use std::path::{Path, PathBuf};

use rhea::operator::{Operator, Output};
use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea::{Result, Within};

use super::{emitted, feed, run_until};

const MACHINES: [&str; 2] = ["robot", "server"];

fn fixture(machine: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/state-1-{machine}.redb"))
}

/// While it is shut, items wait in the queue and the backlog before it.
#[derive(Clone)]
struct Gate(bool);

impl Operator<String> for Gate {
    type Out = String;

    fn on_item(&mut self, item: String, out: &mut Output<'_, String>) -> Result<()> {
        out.push(item);
        Ok(())
    }

    fn is_ready(&self) -> bool {
        self.0
    }
}

/// Each kind of container, with a queue, a journal and a feed between two machines.
fn flow(directory: &Path, seconds: Stream<i64>, is_open: bool, lines: &Recorder<String>) -> Flow {
    let stamped =
        seconds.on("robot").event_time(|at| Timestamp::from_secs(*at), secs(0)).on("robot");
    let keyed = stamped.key_by(|at| at % 2);
    let pairs =
        keyed.join(keyed.clone(), Within::after(secs(2)..=secs(2))).name("pairs").on("robot");
    let sums =
        pairs.window(Window::sliding(secs(6), secs(2))).aggregate(agg::sum(|it: &(i64, i64)| it.0));
    let texts =
        sums.name("sums").on("robot").map(|it| format!("{} {} {}", it.end, it.key, it.value));
    let numbered =
        texts.enumerate().name("numbered").on("robot").map(|(n, text)| format!("{n} {text}"));
    let held = numbered.name("lines").on("robot").apply(Gate(is_open)).name("gate").on("server");
    let text = "coordinator = 'server'\n[links]\ndelivery = 'durable'\n[limits]\nbatch_items = 2\n\
                [machines.robot]\n[machines.server]";
    let mut config = rhea::config::parse(text).unwrap();
    for (name, machine) in &mut config.machines {
        machine.state_dir = Some(directory.join(name));
    }
    Flow::new("fixture", [held.sink(lines.clone()).on("server")]).config(config)
}

#[test]
fn the_stores_of_format_1_go_on_as_an_undisturbed_run_would() {
    let (undisturbed, resumed) = (Recorder::new(), Recorder::new());
    let [fresh, restored] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for machine in MACHINES {
        std::fs::create_dir(restored.path().join(machine)).unwrap();
        std::fs::copy(fixture(machine), restored.path().join(machine).join("state.redb")).unwrap();
    }
    for (directory, seconds, lines) in [(fresh, 0..40, &undisturbed), (restored, 25..40, &resumed)]
    {
        let (sender, stream) = Stream::channel(100);
        seconds.for_each(|second| sender.send_blocking(second).unwrap());
        drop(sender);
        flow(directory.path(), stream.name("feed"), true, lines).run().unwrap();
    }
    assert!(undisturbed.items().len() > 30);
    assert_eq!(resumed.items(), undisturbed.items());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "writes the fixtures, for a new format"]
async fn write_the_fixtures() {
    let directory = tempfile::tempdir().unwrap();
    let flow = flow(directory.path(), feed(0..25), false, &Recorder::new());
    // It may end with the complaint that its backlog is not delivered.
    drop(run_until(flow, emitted("lines", 16)).await);
    for machine in MACHINES {
        std::fs::copy(directory.path().join(machine).join("state.redb"), fixture(machine)).unwrap();
    }
}
