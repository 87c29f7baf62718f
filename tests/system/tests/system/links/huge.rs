//! An item that takes long to encode and to decode.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::time::Instant;

use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea_system_tests::carrier::Carrier;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fleet::Fleet;
use super::kit::Feed;
use super::real::Real;

const BOTH: &[&str] = &["server", "edge"];
const SIZE: usize = 5 << 20;

/// How many times a `Slow` has been held up, and how many times let go.
static HELD: AtomicU8 = AtomicU8::new(0);
static RELEASED: AtomicU8 = AtomicU8::new(0);

#[derive(Clone)]
struct Slow(String);

fn hold(text: &str) {
    if text.len() == SIZE {
        let (turn, since) = (HELD.fetch_add(1, SeqCst), Instant::now());
        while RELEASED.load(SeqCst) <= turn && since.elapsed() < minutes(3) {
            std::thread::sleep(millis(5));
        }
    }
}

impl Serialize for Slow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // JSON is, and the estimate of an item's size is not.
        if serializer.is_human_readable() {
            hold(&self.0);
        }
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Slow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).inspect(|text| hold(text)).map(Self)
    }
}

#[test]
fn it_holds_up_no_other_link_and_keeps_its_place() {
    let fleet: &mut dyn Fleet = &mut Real::new(Carrier::quic());
    let mut config = fleet.config(BOTH);
    (config.strategies.serializer, config.limits.batch_items) = ("json".into(), 1);
    let (maps, stored) = (Feed::replayable(), Recorder::new());
    let (commands, obeyed) = (Feed::live(), Recorder::new());
    let sinks = [
        maps.stream().on("edge").sink(stored.clone()).on("server"),
        commands.stream().on("edge").sink(obeyed.clone()).on("server"),
    ];
    fleet.start_all(BOTH, &Flow::new("huge", sinks).config(config));
    maps.push([1, SIZE, 2].map(|size| Slow("x".repeat(size))));
    maps.complete();
    for (turn, step) in [(1, "encoded"), (2, "decoded")] {
        fleet.wait(&format!("the item is being {step}"), |_| HELD.load(SeqCst) == turn);
        commands.push([turn]);
        fleet.wait("a command passes it", |_| obeyed.count() == usize::from(turn));
        RELEASED.store(turn, SeqCst);
    }
    commands.complete();
    BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
    assert_eq!(Vec::from_iter(stored.items().iter().map(|item| item.0.len())), [1, SIZE, 2]);
}
