//! `rhea record` and `rhea replay`, on what is not ROS.

use std::process::Command;

use rhea::msgs::Packet;
use rhea::prelude::*;
use rhea_system_tests::broker::Broker;
use rhea_system_tests::parts::{helper, installed};
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Process, Signal};
use rhea_system_tests::shared::shared;
use tempfile::TempDir;

fn rhea(folder: &TempDir, arguments: &[&str]) -> Process {
    Process::start(Command::new(helper("rhea-command")).args(arguments).current_dir(folder))
}

/// What a recording has so far, a line for each message.
fn held(folder: &TempDir, file: &str) -> Vec<String> {
    let packets = rhea::mcap::Reader::new(folder.path().join(file)).items::<Packet>();
    let line = |it: Packet| format!("{} {}", it.channel.topic, String::from_utf8_lossy(&it.data));
    packets.map(line).to_vec().unwrap_or_default()
}

#[test]
fn a_killed_recorder_leaves_its_chunks_and_a_warning() {
    let folder = TempDir::new().unwrap();
    let mut recorder = rhea(&folder, &["record", "-", "--output", "run.mcap"]);
    recorder.send("{\"n\":1}\n{\"n\":2}\n");
    recorder.wait_until("a chunk", |_| held(&folder, "run.mcap").len() == 2);
    recorder.signal(Signal::KILL);
    recorder.wait();
    let replayed = rhea(&folder, &["replay", "run.mcap", "--to", "-"]).wait();
    assert_eq!(
        replayed.assert(0, &["is cut short after 2 messages"]).stdout,
        "{\"n\":1}\n{\"n\":2}\n"
    );
    rhea(&folder, &["record", "-", "--output", "run.mcap"]).wait().assert(2, &["--force"]);
    rhea(&folder, &["replay", "run.mcap", "--to", "./run.mcap"])
        .wait()
        .assert(2, &["also the input"]);
    assert_eq!(held(&folder, "run.mcap").len(), 2);
}

#[test]
fn mqtt_is_replayed_as_it_came() {
    let Some((broker, publish)) = Broker::mosquitto().zip(installed("mosquitto_pub")) else {
        return;
    };
    let (folder, url) = (TempDir::new().unwrap(), broker.url());
    let publish = |topic: &str, payload: &str, flags: &[&str]| {
        let mut command = Command::new(&publish);
        command.args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-q", "1"]);
        assert!(command.args(["-t", topic, "-m", payload]).args(flags).status().unwrap().success());
    };
    // A retained message shows when a recorder has subscribed.
    let record = |root: &str, file: &str| {
        publish(&format!("{root}/up"), "1", &["-r"]);
        let mut recorder = rhea(&folder, &["record", &format!("{url}/{root}/#"), "-o", file]);
        recorder.wait_until("its subscription", |_| !held(&folder, file).is_empty());
        recorder
    };
    let finish = |mut recorder: Process, file: &str, count: usize| {
        recorder.wait_until("the messages", |_| held(&folder, file).len() == count);
        recorder.signal(Signal::INT);
        recorder.wait().assert(0, &[]);
        held(&folder, file)
    };
    let recorder = record("plant", "first.mcap");
    for (topic, payload) in
        [("plant/a b", "{ \"x\": 1.50 }"), ("plant/lwt", "Online"), ("plant/a b", "2")]
    {
        publish(topic, payload, &[]);
    }
    let first = finish(recorder, "first.mcap", 4);
    assert_eq!(
        first,
        ["plant/up 1", "plant/a b { \"x\": 1.50 }", "plant/lwt Online", "plant/a b 2"]
    );

    let recorder = record("old", "second.mcap");
    rhea(&folder, &["replay", "first.mcap", "--to", &format!("{url}/old/"), "--speed", "max"])
        .wait()
        .assert(0, &[]);
    let second = finish(recorder, "second.mcap", 5);
    assert_eq!(second[1..], Vec::from_iter(first.iter().map(|line| format!("old/{line}"))));
}

#[test]
fn ros_messages_reach_zenoh_as_json() {
    let Some(file) = shared("data/mcap/ros2-talker.mcap") else { return };
    let (folder, root) = (TempDir::new().unwrap(), format!("zenoh://{}", free_address()));
    let record = ["record", &format!("{root}/**"), "--listen", "-o", "run.mcap", "--count", "1"];
    let mut recorder = rhea(&folder, &record);
    let replay = [
        "replay",
        file.to_str().unwrap(),
        "--to",
        &format!("{root}/*"),
        "--speed",
        "max",
        "--timeout",
        "2m",
    ];
    // Zenoh keeps nothing for a subscriber that is not yet known.
    recorder.wait_until("a message", |recorder| {
        let mut player = rhea(&folder, &replay);
        player.wait_until("an end", |player| player.has_exited() || recorder.has_exited());
        recorder.has_exited()
    });
    recorder.wait().assert(0, &[]);
    let heard = held(&folder, "run.mcap");
    assert!(heard[0].contains("Hello, world!") && heard[0].contains(" {\""), "{heard:?}");
}

#[test]
fn a_copy_keeps_the_recorded_times_and_a_wrong_topic_is_named() {
    let Some(file) = shared("data/mcap/ros1-camera.mcap") else { return };
    let (folder, name) = (TempDir::new().unwrap(), file.to_str().unwrap());
    rhea(&folder, &["replay", name, "--to", "copy.mcap", "--speed", "max"]).wait().assert(0, &[]);
    let packets = |file| rhea::mcap::Reader::new(file).items::<Packet>().to_vec().unwrap();
    assert!(packets(folder.path().join("copy.mcap")) == packets(file.clone()));
    rhea(&folder, &["replay", &format!("{name}#/nope"), "--to", "-"])
        .wait()
        .assert(2, &["no topic `/nope`"]);
    rhea(&folder, &["replay", name, "--to", "-", "--speed", "0"]).wait().assert(2, &["above 0"]);
}

#[test]
fn each_message_of_a_recording_keeps_its_own_topic() {
    let Some(file) = shared("data/mcap/ros2-talker.mcap") else { return };
    let echo = ["topic", "echo", file.to_str().unwrap(), "--with-topic"];
    let echoed = rhea(&TempDir::new().unwrap(), &echo).wait();
    for topic in ["/rosout", "/topic"] {
        let start = format!("{{\"topic\":\"{topic}\",");
        assert_eq!(echoed.assert(0, &[]).stdout.matches(&start).count(), 10, "{topic}");
    }
}
