//! A durable MQTT source finds the session again that it began in format 1.

use std::path::Path;

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use rhea::mqtt::{self, Subscription};
use rhea_system_tests::broker::Broker;

use super::mqtt::numbers;
use super::mqtt_durable::durable;
use super::peer::Peer;
use super::{Live, Seen, eventually};

/// The client id of each source, and the entries of the store, in postcard.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/mqtt-1.state");
type Fixture = ([String; 2], Vec<(Vec<u8>, Vec<u8>)>);

const ABOUT: TableDefinition<&str, u32> = TableDefinition::new("about");
const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");

/// One source makes up all of its client id, and the other is given the start.
fn start(broker: &Broker, directory: &Path) -> (Live, [Seen<i64>; 2]) {
    let plain = mqtt::Broker::new(broker.url());
    let settings = [("plain", plain.clone()), ("named", plain.client_id("plant"))];
    let [(a, first), (b, second)] = settings.map(|(name, settings)| {
        let (seen, sink) = Seen::of(&Subscription::new("n").broker(settings).items().name(name));
        (seen, sink.name(format!("{name} sink")))
    });
    (Live::with(durable(directory), [first, second]), [a, b])
}

#[test]
fn what_the_broker_kept_for_a_session_of_format_1_is_delivered() {
    let Some(broker) = Broker::mosquitto() else { return };
    let (directory, peer) = (tempfile::tempdir().unwrap(), Peer::of(&broker));
    let (ids, entries): Fixture = postcard::from_bytes(&std::fs::read(FIXTURE).unwrap()).unwrap();
    for id in &ids {
        let (seen, sink) = Seen::of(&numbers("n", &mqtt::Broker::new(broker.url()).session(id)));
        let former = Live::start([sink]);
        seen.probe(-1, |probe| peer.send("n", probe));
        former.stop();
    }
    let witness = Peer::of(&broker).subscribed("n");
    peer.burst("n", 3);
    witness.until("n 3");

    let database = Database::create(directory.path().join("state.redb")).unwrap();
    let writing = database.begin_write().unwrap();
    writing.open_table(ABOUT).unwrap().insert("format", 1).unwrap();
    for (key, value) in entries {
        writing.open_table(ENTRIES).unwrap().insert(&key[..], &value[..]).unwrap();
    }
    writing.commit().unwrap();
    drop(database);

    let (live, seen) = start(&broker, directory.path());
    assert_eq!(seen.map(|seen| seen.until(3)), [[1, 2, 3]; 2]);
    for id in ids {
        eventually(&id, || broker.log().matches(&format!(" as {id} ")).count() >= 2);
    }
    live.stop();
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    let (ids, directory) = loop {
        let (broker, directory) = (Broker::mosquitto().unwrap(), tempfile::tempdir().unwrap());
        let id = |prefix| {
            let log = broker.log();
            Some(format!(
                "{prefix}{}",
                log.split_once(&format!(" as {prefix}"))?.1.split_once(' ')?.0
            ))
        };
        let (live, _) = start(&broker, directory.path());
        eventually("both sessions", || id("rhea").and(id("plant")).is_some());
        // A leading zero holds later releases to the padding too.
        if let Some(padded) = id("rhea0") {
            live.stop();
            break ([padded, id("plant").unwrap()], directory);
        }
    };
    let database = Database::open(directory.path().join("state.redb")).unwrap();
    let table = database.begin_read().unwrap().open_table(ENTRIES).unwrap();
    let entries = table.iter().unwrap().map(Result::unwrap);
    let fixture: Fixture =
        (ids, entries.map(|(k, v)| (k.value().into(), v.value().into())).collect());
    std::fs::write(FIXTURE, postcard::to_stdvec(&fixture).unwrap()).unwrap();
}
