//! MQTT with bad messages, bad logins and brokers that go away.

use std::collections::BTreeSet;
use std::process::Command;

use rhea::mqtt::{self, Payload, Subscription, Version};
use rhea::prelude::*;
use rhea_system_tests::broker::Broker;
use rhea_system_tests::parts::installed;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::site::Site;

use super::mqtt::{QUEUE_ALL, numbers, on_each, on_mosquitto};
use super::peer::Peer;
use super::{Live, Seen, assert_fails, eventually};

#[test]
fn oversize_and_malformed_messages_are_rejected_by_name() {
    on_each(|broker, settings| {
        let source = Subscription::new("a/+").broker(&settings).max_payload(64 << 10).items();
        let ((seen, items), (rejects, side)) = (Seen::of(&source), Seen::of(&source.rejects()));
        let (_live, peer) = (Live::start([items, side]), Peer::of(&broker));
        seen.probe(-1, |probe| peer.send("a/n", probe));
        peer.send("a/n", "1");
        peer.retain("a/big", vec![b' '; 1 << 20]);
        peer.send("a/bad", "{oops");
        peer.send("a/n", format!("{:>20480}", 2));
        assert_eq!(seen.until(2), [1, 2]);
        let rejects = Vec::from_iter(rejects.at_least(2).iter().map(ToString::to_string));
        assert!(rejects[0].starts_with("topic `a/big`: its 1048576 bytes are over"), "{rejects:?}");
        assert!(rejects[1].starts_with("topic `a/bad`: the payload is not"), "{rejects:?}");
        assert!(broker.log().matches(" as rhea").count() <= 1);
    });
}

#[test]
fn a_source_hears_again_after_a_restart_with_a_full_outbox() {
    on_each(|mut broker, settings| {
        let (seen, sink) = Seen::of(&numbers("in", &settings));
        let flood = Stream::from_iter(0u64..).sink(mqtt::publish("out").broker(&settings));
        let _live = Live::start([sink, flood]);
        for number in [1, 2] {
            let peer = Peer::of(&broker);
            seen.probe(-number, |probe| peer.send("in", probe));
            peer.send("in", number.to_string());
            assert_eq!(seen.until(number), Vec::from_iter(1..=number));
            broker.start();
        }
    });
}

#[test]
fn a_sink_sends_again_what_a_lost_connection_left() {
    on_mosquitto(QUEUE_ALL, |broker, settings| {
        let reader = Peer::of(&broker).subscribed("out");
        let (sender, numbers) = Stream::channel(5000);
        let live =
            Live::start([numbers.sink(mqtt::publish("out").broker(settings.client_id("w")))]);
        for round in 0..3 {
            (0..1000).for_each(|n| sender.send_blocking(round * 1000 + n).unwrap());
            reader.until(&format!("out {}", round * 1000));
            Peer::named(&broker, "w");
        }
        drop(sender);
        live.wait().unwrap();
        assert_eq!(BTreeSet::from_iter(reader.until("out 2999")).len(), 3000);
    });
}

#[test]
fn a_message_that_the_broker_never_takes_is_rejected() {
    // Past the second limit, mosquitto tells a 3.1.1 client nothing, so that one must know it.
    for (limit, known) in [("max_packet_size 2000", usize::MAX), ("message_size_limit 2000", 2000)]
    {
        on_mosquitto(&format!("allow_anonymous true\n{limit}"), |broker, settings| {
            let reader = Peer::of(&broker).subscribed("out");
            let is_told = settings == settings.clone().version(Version::V5);
            let settings = if is_told { settings } else { settings.max_packet(known) };
            let texts = Stream::from_iter(["a".into(), "x".repeat(5000), "b".into()]);
            let sink = mqtt::publish::<String>("out").broker(settings).payload(Payload::Text);
            let status = Live::start([texts.sink(sink).name("out")]).wait().unwrap();
            assert_eq!(status.node("out").unwrap().rejected, 1, "{limit}\n{}", broker.log());
            let mut received = reader.until("out b");
            received.dedup();
            assert_eq!(received, ["out a", "out b"]);
        });
    }
}

#[test]
fn logins_are_checked_and_forbidden_topics_are_rejected() {
    let (Some(program), site) = (installed("mosquitto_passwd"), Site::new("")) else { return };
    let (users, rules) = (site.path("users"), site.path("rules"));
    assert!(
        Command::new(program)
            .args(["-c", "-b"])
            .arg(&users)
            .args(["ann", "right"])
            .status()
            .unwrap()
            .success()
    );
    std::fs::write(&rules, "user ann\ntopic readwrite open/#\n").unwrap();
    let configuration = format!("password_file {}\nacl_file {}", users.display(), rules.display());
    on_mosquitto(&configuration, |broker, settings| {
        let wrong = settings.clone().login("ann", "hunter2");
        let refused = format!("the broker {} refused the login of `ann`", broker.url());
        assert_fails(numbers("in", &wrong).for_each(drop), &refused);
        assert_fails(Stream::just(1).sink(mqtt::publish("open/a").broker(wrong)), &refused);
        assert_fails(numbers("in", &settings).for_each(drop), "no login");

        let right = settings.login("ann", "right").version(Version::V5);
        let sink = mqtt::publish_each("{}/a", |it: &String| [it.clone()]).broker(right);
        let topics = Stream::from_iter(["open", "shut", "open"].map(String::from));
        let status = Live::start([topics.sink(sink).name("out")]).wait().unwrap();
        assert_eq!(status.node("out").unwrap().rejected, 1);
    });
}

#[test]
fn tls_needs_the_right_authority_and_a_certificate() {
    let site = Site::new("");
    let file = |name: &str| site.path(name).display().to_string();
    super::http::write_certificate(&site, "own");
    super::http::write_certificate(&site, "other");
    let (pem, key) = (file("own.pem"), file("own.key"));
    let configuration = format!(
        "allow_anonymous true\ncafile {pem}\ncertfile {pem}\nkeyfile {key}\nrequire_certificate true"
    );
    let Some(broker) = Broker::mosquitto_with(&configuration) else { return };
    let secured = mqtt::Broker::new(format!("mqtts://127.0.0.1:{}", broker.port()));
    let send = |broker: mqtt::Broker| Stream::just(1).sink(mqtt::publish("a").broker(broker));
    Live::start([send(secured.clone().ca_file(&pem).certificate(&pem, &key))]).wait().unwrap();
    let secured = secured.give_up_after(secs(0));
    assert_fails(send(secured.clone().ca_file(file("other.pem"))), "TLS with the broker");
    assert_fails(send(secured.ca_file(&pem)), "client's certificate");
}

#[test]
fn wrong_names_and_an_absent_broker_are_explained() {
    let url = format!("mqtt://{}", free_address());
    let absent = mqtt::Broker::new(&url).give_up_after(millis(200));
    assert_fails(numbers("a", &absent).for_each(drop), &format!("cannot reach the broker {url}"));
    assert_fails(numbers("a/#/b", &absent).for_each(drop), "`a/#/b` is no MQTT filter");
    assert_fails(Stream::just(1).sink(mqtt::publish("a/+").broker(absent)), "it holds a wildcard");
}

#[test]
fn a_stop_without_a_broker_counts_what_it_held() {
    let mut config = rhea::config::Config::default();
    config.limits.stop_deadline = millis(200);
    let sink = mqtt::publish("a").broker(format!("mqtt://{}", free_address()));
    let live = Live::with(config, [Stream::from_iter(1..=3).sink(sink).name("out")]);
    eventually("the items", || live.node("out").items_in == 3);
    live.running.stop();
    assert_eq!(live.wait().unwrap_err().status().node("out").unwrap().dropped, 3);
}
