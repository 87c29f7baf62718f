//! `rhea topic` and `sensors` on endpoints, run as a user runs them.

use std::process::Command;

use rhea_system_tests::broker::Broker;
use rhea_system_tests::parts::helper;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Exit, Process, Signal};
use rhea_system_tests::site::Site;
use serde_json::{Value, json};

use super::peer::Peer;

/// `flags` are split at spaces.
fn start(site: &Site, program: &str, flags: &str) -> Process {
    Process::start(Command::new(helper(program)).args(flags.split(' ')).current_dir(site.path("")))
}

fn topic(site: &Site, flags: &str, input: &str) -> Exit {
    let mut process = start(site, "rhea-command", &format!("topic {flags}"));
    process.send(input);
    process.wait()
}

/// A directory with no `rhea.toml`.
fn bare_site() -> Site {
    let site = Site::new("");
    std::fs::remove_file(site.path("rhea.toml")).unwrap();
    site
}

#[test]
fn what_is_published_is_listed_echoed_and_measured() {
    let (Some(broker), site) = (Broker::mosquitto(), bare_site()) else { return };
    let url = broker.url();
    topic(&site, &format!("pub {url}/a/b --retain"), "{\"n\": 1}\n").assert(0, &[]);
    topic(&site, &format!("pub {url}/c --retain --payload text"), "\"ON\"\noops\n")
        .assert(1, &["1 of the lines"]);
    assert_eq!(topic(&site, &format!("echo {url}/a/# --count 1"), "").stdout, "{\"n\":1}\n");
    let echoed = topic(&site, &format!("echo {url}/c --count 1 --payload text --with-topic"), "");
    assert_eq!(echoed.stdout, "{\"topic\":\"c\",\"payload\":\"ON\",\"retained\":true}\n");
    assert_eq!(topic(&site, &format!("list {url} --duration 5s"), "").stdout, "a/b\nc\n");
    let measured = topic(&site, &format!("hz {url}/# --count 2 --format json"), "");
    assert!(measured.assert(0, &[]).stdout.contains("\"messages\":2"));
}

#[test]
fn an_absent_broker_and_a_wrong_endpoint_have_their_exit_codes() {
    let (site, url) = (bare_site(), format!("mqtt://{}", free_address()));
    let exit = topic(&site, &format!("pub {url}/a --timeout 1s"), "1\n");
    exit.assert(1, &["will try again", "gave up", &format!("cannot reach the broker {url}")]);
    assert_eq!(exit.stderr.matches("will try again").count(), 1);
    let exit = topic(&site, "echo mqtt://ann:hunter2@127.0.0.1/a", "");
    assert!(!exit.assert(2, &["RHEA_MQTT_PASSWORD"]).stderr.contains("hunter2"));
}

#[test]
fn sensors_reads_a_recording_by_dotted_paths() {
    let site = bare_site();
    let message =
        |second: u32| json!({"header": {"stamp": {"sec": second}}, "temperature": second});
    let lines = String::from_iter([1, 3, 11].map(|second| format!("{}\n", message(second))));
    topic(&site, "pub run.mcap#/t --type sensor_msgs/Temperature", &lines).assert(0, &[]);
    assert!(topic(&site, "list run.mcap", "").stdout.starts_with("/t\tsensor_msgs/"));
    let flags = "--input run.mcap#/t --time header.stamp --window 10s --value";
    let exit = start(&site, "sensors", &format!("{flags} temperature")).wait();
    let means = exit
        .assert(0, &[])
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["mean"].clone());
    assert_eq!(Vec::from_iter(means), [2.0, 11.0]);
    start(&site, "sensors", &format!("{flags} temprature"))
        .wait()
        .assert(1, &["did you mean `temperature`"]);
}

#[test]
fn sensors_closes_the_last_window_of_a_quiet_topic() {
    let (Some(broker), site) = (Broker::mosquitto(), bare_site()) else { return };
    let (url, peer) = (broker.url(), Peer::of(&broker).subscribed("means"));
    peer.retain("plant/boiler/t", r#"{"at": 1700000000, "air": {"celsius": [21.5]}}"#);
    peer.retain("plant/cellar/t", r#"{"at": 1700000000}"#);
    let flags = format!(
        "--input {url}/plant/+/t --time at --key topic.1 --value air.celsius.0 --window 1s --idle-after 200ms --output {url}/means"
    );
    let mut sensors = start(&site, "sensors", &flags);
    sensors.wait_until("a window", |_| !peer.received().is_empty());
    sensors.wait_for_stderr("topic `plant/cellar/t`: it has no field `air.celsius.0`");
    let window: Value = serde_json::from_str(&peer.received()[0]["means ".len()..]).unwrap();
    assert_eq!((&window["key"], &window["mean"]), (&json!("boiler"), &json!(21.5)));
    sensors.signal(Signal::TERM);
    sensors.wait().assert(0, &["2 rows read, 0 late, 1 rejected"]);
}
