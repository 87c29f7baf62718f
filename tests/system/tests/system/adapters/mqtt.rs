//! MQTT sources and sinks on a broker that behaves.

use std::process::Command;
use std::sync::{Arc, RwLock};

use bytes::Bytes;
use rhea::config::Config;
use rhea::mqtt::{self, Payload, Qos, Subscription, Version, Will};
use rhea::msgs::sensor_msgs::{Image, LaserScan};
use rhea::prelude::*;
use rhea_system_tests::broker::Broker;
use rhea_system_tests::parts::installed;

use super::peer::Peer;
use super::{Live, Seen, eventually};

pub const QUEUE_ALL: &str = "allow_anonymous true\nmax_queued_messages 0";

/// Runs `test` on mosquitto in both versions, and on rumqttd, where the adapter must fall back.
pub fn on_each(test: impl Fn(Broker, mqtt::Broker)) {
    on_mosquitto(QUEUE_ALL, &test);
    let broker = Broker::embedded();
    let settings = mqtt::Broker::new(broker.url());
    eprintln!("on rumqttd");
    test(broker, settings);
}

pub fn on_mosquitto(configuration: &str, test: impl Fn(Broker, mqtt::Broker)) {
    for version in [Version::V3, Version::V5] {
        let Some(broker) = Broker::mosquitto_with(configuration) else { return };
        let settings = mqtt::Broker::new(broker.url()).version(version);
        eprintln!("on mosquitto, {version:?}");
        test(broker, settings);
    }
}

pub fn numbers(filter: &str, broker: &mqtt::Broker) -> Stream<i64> {
    Subscription::new(filter).broker(broker).items().into()
}

fn connections(broker: &Broker) -> usize {
    broker.log().matches(" as rhea").count()
}

#[test]
fn a_relay_passes_a_burst_in_order_over_one_connection() {
    on_each(|broker, settings| {
        let input = numbers("in", &settings);
        let relay = input.filter(|n| *n > 0).sink(mqtt::publish("out").broker(&settings));
        let ((seen, probes), peer) = (Seen::of(&input), Peer::of(&broker));
        let (live, reader) = (Live::start([relay, probes]), Peer::of(&broker).subscribed("out"));
        seen.probe(-1, |probe| peer.send("in", probe));
        peer.burst("in", 1000);
        assert_eq!(
            reader.until("out 1000"),
            Vec::from_iter((1..=1000).map(|n| format!("out {n}")))
        );
        assert!(connections(&broker) <= 1, "{}", broker.log());
        assert!(live.stop().nodes.iter().all(|node| node.dropped == 0));
    });
}

#[test]
fn a_stalled_flow_slows_the_broker_and_keeps_its_connection() {
    on_mosquitto(&format!("{QUEUE_ALL}\nlog_type all"), |broker, settings| {
        let gate = Arc::new(RwLock::new(()));
        let passage = gate.clone();
        let input = numbers("in", &settings.keep_alive(secs(4))).name("in");
        let (seen, sink) = Seen::of(&input.inspect(move |_| drop(passage.read())));
        let (live, peer) = (Live::start([sink]), Peer::of(&broker));
        seen.probe(-1, |probe| peer.send("in", probe));
        let closed = gate.write().unwrap();
        peer.burst("in", 20_000);
        let count = |text| broker.log().matches(text).count();
        let pings = count("PINGREQ from rhea");
        eventually("keep-alives", || count("PINGREQ from rhea") >= pings + 2);
        assert!(count("PUBACK from rhea") < 20_000);
        drop(closed);
        assert_eq!(seen.until(20_000), Vec::from_iter(1..=20_000));
        assert_eq!((live.node("in").dropped, connections(&broker)), (0, 1));
    });
}

#[test]
fn overlapping_filters_each_get_a_message_once() {
    let test = |broker: Broker, settings: mqtt::Broker| {
        let filters = ["plant/pump/rpm", "plant/#", "plant/#", "+/pump/rpm"];
        let (seen, sinks): (Vec<_>, Vec<_>) =
            filters.iter().map(|it| Seen::of(&numbers(it, &settings))).unzip();
        let (_live, peer) = (Live::start(sinks), Peer::of(&broker));
        seen.iter().for_each(|seen| seen.probe(-1, |probe| peer.send("plant/pump/rpm", probe)));
        peer.send("plant/other", "5");
        ["1", "1", "2"].into_iter().for_each(|payload| peer.send("plant/pump/rpm", payload));
        let got = Vec::from_iter(seen.iter().map(|seen| seen.until(2)));
        assert_eq!(got, [&[1, 1, 2][..], &[5, 1, 1, 2], &[5, 1, 1, 2], &[1, 1, 2]]);
    };
    on_each(test);
    on_mosquitto("allow_anonymous true\nallow_duplicate_messages true", test);
}

#[test]
fn a_retained_message_counts_once_through_reconnections() {
    on_mosquitto(QUEUE_ALL, |broker, settings| {
        let (peer, settings) = (Peer::of(&broker), settings.client_id("counter"));
        peer.retain("a/state", "7");
        let (all, first) = Seen::of(&numbers("a/+", &settings));
        let (fresh, second) =
            Seen::of(&Subscription::new("a/+").broker(&settings).skip_retained().items());
        let _live = Live::start([first, second]);
        for round in 1..=4 {
            all.probe(-round, |probe| peer.send("a/probe", probe));
            fresh.probe(-round, |probe| peer.send("a/probe", probe));
            if round < 4 {
                // The broker hangs up on the other client of this id.
                Peer::named(&broker, "counter");
            }
        }
        peer.retain("a/state", "7");
        peer.send("a/probe", "9");
        assert_eq!((all.until(9), fresh.until(9)), (vec![7, 7, 9], vec![7, 9]));
    });
}

#[test]
fn every_qos_and_format_arrives_intact() {
    on_mosquitto(QUEUE_ALL, |broker, _| {
        let mut config = Config::default();
        config.mqtt.broker = broker.url();
        let frame =
            Bytes::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(640 * 480 * 3));
        let sent =
            Stream::just(frame.clone()).sink(mqtt::publish("frame").payload(Payload::Raw).retain());
        Live::with(config.clone(), [sent]).wait().unwrap();
        let (seen, sink) =
            Seen::of(&Subscription::new("#").payload(Payload::Raw).messages::<Bytes>());
        let live = Live::with(config, [sink]);
        let message = seen.at_least(1).remove(0);
        assert!(message.topic == "frame" && message.retained && message.payload == frame);
        live.stop();
    });
    on_mosquitto(QUEUE_ALL, |broker, settings| {
        for qos in [Qos::AtMostOnce, Qos::AtLeastOnce, Qos::ExactlyOnce] {
            let source =
                Subscription::new("n").broker(&settings).qos(qos).payload(Payload::MessagePack);
            let (seen, sink) = Seen::of(&source.items());
            let (_live, peer) = (Live::start([sink]), Peer::of(&broker));
            seen.probe(-1, |_| peer.send("n", [0xff]));
            let sink = mqtt::publish("n").broker(&settings).qos(qos).payload(Payload::MessagePack);
            Live::start([Stream::from_iter(1..=300).sink(sink.on_stop(0))]).wait().unwrap();
            assert_eq!(seen.until(0), Vec::from_iter((1..=300).chain([0])), "{qos:?}");
        }
    });
}

#[test]
fn text_scans_and_images_pass_between_mosquittos_own_clients() {
    fn pass<T: rhea::Data>(broker: &Broker, settings: &mqtt::Broker, item: T) -> Option<()> {
        let (sent, file) =
            (serde_json::to_vec(&item).unwrap(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, &sent).unwrap();
        let client = |program, flags: &[&str]| {
            let mut command = Command::new(installed(program)?);
            command.args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-q", "1"]);
            Some(command.args(flags).output().unwrap().stdout)
        };
        client("mosquitto_pub", &["-t", "in", "-r", "-f", file.path().to_str().unwrap()])?;
        let first = Subscription::new("in").broker(settings).items::<T>().take(1);
        Live::start([first.sink(mqtt::publish("out").broker(settings).retain())]).wait().unwrap();
        assert!(client("mosquitto_sub", &["-t", "out", "-C", "1", "-N", "-W", "120"])? == sent);
        Some(())
    }
    on_mosquitto(QUEUE_ALL, |broker, settings| {
        let ranges = Vec::from_iter((0..720u16).map(|n| f32::from(n) / 4.0));
        let data = Bytes::from_iter((0..640 * 480 * 3u32).map(|n| (n % 251) as u8));
        pass(&broker, &settings, String::from("grüß"));
        pass(&broker, &settings, LaserScan { ranges, ..LaserScan::default() });
        pass(&broker, &settings, Image { width: 640, height: 480, data, ..Image::default() });
    });
}

#[test]
fn text_in_a_topic_stays_in_its_level() {
    on_each(|broker, settings| {
        let reader = Peer::of(&broker).subscribed("room/+/t");
        let names = Stream::from_iter(["a/b", "#", "+\0", "", "Küche"].map(String::from));
        let sink =
            mqtt::publish_each("room/{}/t", |name: &String| [name.clone()]).body(String::len);
        Live::start([names.sink(sink.broker(settings))]).wait().unwrap();
        let expected =
            ["room/a%2Fb/t 3", "room/%23/t 1", "room/%2B%00/t 2", "room/%/t 0", "room/Küche/t 6"];
        assert_eq!(reader.until(expected[4]), expected);
    });
}

#[test]
fn a_will_is_published_on_a_loss_and_not_on_a_stop() {
    on_mosquitto(QUEUE_ALL, |broker, settings| {
        let settings = settings.client_id("robot").will(Will::new("state", "gone"));
        let (seen, sink) = Seen::of(&numbers("in", &settings));
        let (live, peer) = (Live::start([sink]), Peer::of(&broker).subscribed("state"));
        seen.probe(-1, |probe| peer.send("in", probe));
        Peer::named(&broker, "robot");
        seen.probe(-2, |probe| peer.send("in", probe));
        live.stop();
        eventually("the goodbye", || broker.log().contains("robot disconnected"));
        peer.send("state", "end");
        assert_eq!(peer.until("state end"), ["state gone", "state end"]);
    });
}

#[test]
fn a_session_keeps_messages_between_runs() {
    on_mosquitto(QUEUE_ALL, |broker, settings| {
        let (input, peer) = (numbers("in", &settings.session("logger")), Peer::of(&broker));
        let (seen, sink) = Seen::of(&input);
        let live = Live::start([sink]);
        seen.probe(-1, |probe| peer.send("in", probe));
        live.stop();
        peer.burst("in", 50);
        let (seen, sink) = Seen::of(&input);
        let _live = Live::start([sink]);
        assert_eq!(seen.until(50), Vec::from_iter(1..=50));
    });
}
