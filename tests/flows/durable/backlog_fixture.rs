//! Backlogs of format 1 stay readable in each serializer, as do the halves of a split window.

use std::collections::BTreeMap;
use std::fs;

use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea_core::durable::Entry;
use rhea_core::durable::keys::{self, Kind, Space};
use serde::{Deserialize, Serialize};

use super::{holds, start_from, store_of};

/// By serializer, the store of each machine, in postcard.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/backlogs-1.state");
type Fixture = BTreeMap<String, [Vec<Entry>; 2]>;

const SERIALIZERS: [&str; 3] = ["msgpack", "postcard", "json"];
const MACHINES: [&str; 2] = ["robot", "server"];
const LEN: u64 = 100;

/// The shapes that serializers write differently.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Note {
    Nothing,
    Pair(i64, Option<f64>),
    Named { at: Timestamp, text: String, bytes: bytes::Bytes },
}

fn note(n: u64) -> Note {
    let (at, bytes) = (Timestamp::from_secs(n as i64), vec![0, 255].into());
    match n % 3 {
        0 => Note::Nothing,
        1 => Note::Pair(-(n as i64), (n > 4).then_some(0.25)),
        _ => Note::Named { at, text: format!("nº {n}"), bytes },
    }
}

/// All that reaches the server comes out as one text for the windows, and one for the notes.
fn flow(serializer: &str, texts: &Recorder<String>) -> Flow {
    let [near, far] = ["server", "robot"].map(|machine| {
        let ticks = Stream::interval(millis(100)).name(format!("{machine} ticks")).on(machine);
        let numbers = ticks.take(LEN as usize).name(format!("{machine} numbers")).on(machine);
        let timed = numbers.event_time(|n| Timestamp::from_millis(*n as i64 * 100), secs(0));
        timed.name(format!("{machine} time")).on(machine).hint_rate(100_000.0)
    });
    let windows = far.merge(&near).key_by(|n| n % 2).window(Window::sliding(secs(3), secs(1)));
    let sums = windows.aggregate((agg::count(), agg::mean(|n: &u64| *n as f64))).name("means");
    let sums = sums.map(|it| format!("{} {} {:?}", it.end, it.key, it.value));
    let seconds = Stream::interval(millis(500)).name("seconds").on("robot");
    let notes = seconds.take(20).name("some").on("robot").map(note).name("notes").on("robot");
    let notes = notes.map(|note| format!("{note:?}")).on("server");
    let sinks = [("windows", sums), ("notes", notes)].map(|(name, lines)| {
        let text = lines.fold(name.to_owned(), |text, line| text + "\n" + &line);
        let text = text.name(format!("{name} so far")).on("server");
        text.sink(texts.clone()).name(format!("{name} text")).on("server")
    });
    let config = rhea::config::parse(&format!(
        "coordinator = 'server'\nlinks.delivery = 'durable'\n\
         strategies.serializer = '{serializer}'\n\
         [machines]\nrobot.state_dir = 'r'\nserver.state_dir = 's'"
    ));
    Flow::new("backlogs", sinks).config(config.unwrap())
}

fn started(flow: &Flow) -> Simulation {
    let mut fleet = Simulation::new(1);
    MACHINES.iter().for_each(|machine| fleet.start(machine, flow).unwrap());
    fleet
}

fn finish(fleet: &mut Simulation, texts: &Recorder<String>) -> Vec<String> {
    assert!(fleet.run_to_end(minutes(5)));
    MACHINES.iter().for_each(|machine| drop(fleet.outcome(machine).unwrap().unwrap()));
    let mut texts = texts.items();
    texts.sort();
    texts
}

/// How many messages are in the backlog of the link out of `node`.
fn backlog(store: &[Entry], node: &str) -> usize {
    let is_message = |(key, _): &&Entry| {
        let Some((Kind::Journal, edge, rest)) = Space::parse(key) else { return false };
        edge.starts_with(node) && keys::number(rest).is_some()
    };
    store.iter().filter(is_message).count()
}

#[test]
fn backlogs_and_a_split_window_go_on_from_format_1_in_each_serializer() {
    let mut stored: Fixture = postcard::from_bytes(&fs::read(FIXTURE).unwrap()).unwrap();
    for serializer in SERIALIZERS {
        let (undisturbed, resumed) = (Recorder::new(), Recorder::new());
        let expected = finish(&mut started(&flow(serializer, &undisturbed)), &undisturbed);
        assert!(expected.len() == 2 && expected.iter().all(|text| text.lines().count() > 20));

        let [robot, server] = stored.remove(serializer).unwrap();
        assert!(backlog(&robot, "means/partial") > 1 && backlog(&robot, "notes") > 3);
        assert!(holds(&robot, "means/partial", "front") && holds(&server, "means", "tracks"));
        let (mut fleet, flow) = (Simulation::new(1), flow(serializer, &resumed));
        start_from(&mut fleet, "robot", &flow, robot);
        start_from(&mut fleet, "server", &flow, server);
        assert_eq!(finish(&mut fleet, &resumed), expected, "{serializer}");
        let status = fleet.outcome("robot").unwrap().unwrap();
        assert!(status.node("robot numbers").unwrap().items_out < LEN, "it began anew");
    }
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    let stores = SERIALIZERS.map(|serializer| {
        let mut fleet = started(&flow(serializer, &Recorder::new()));
        assert!(fleet.run_until(minutes(1), |it| holds(
            &store_of(it, "server"),
            "windows so far",
            "state"
        )));
        fleet.run_for(secs(2));
        fleet.partition("robot", "server");
        fleet.run_for(millis(2500));
        (serializer.to_owned(), MACHINES.map(|machine| store_of(&fleet, machine)))
    });
    fs::write(FIXTURE, postcard::to_stdvec(&Fixture::from(stores)).unwrap()).unwrap();
}
