//! What is special to a broker.

use std::process::Command;

use rhea_core::strategy::Lane;
use rhea_system_tests::broker::Broker;
use rhea_system_tests::carrier::Carrier;
use rhea_system_tests::parts::installed;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS};

use super::end::{End, FLOW, assert_says, until};

fn both() -> impl Iterator<Item = Carrier> {
    [Some(Broker::embedded()), Broker::mosquitto()].into_iter().flatten().map(Carrier::mqtt)
}

#[tokio::test]
async fn an_absent_or_restarted_broker_is_named_and_reached_again() {
    for mut carrier in both() {
        let config = carrier.config(&[], &["a", "b"]);
        carrier.broker.as_mut().unwrap().stop();
        let (a, b) =
            (End::open(&carrier, &config, "a").await, End::open(&carrier, &config, "b").await);
        a.told(&["cannot reach the broker", &config.mqtt.broker, "help: start it"]).await;
        assert!(!a.send("b", Lane::Urgent, b"no path"));
        carrier.broker.as_mut().unwrap().start();
        a.meet(&b).await;

        while a.send("b", Lane::Bulk, &[0; 100_000]) {}
        carrier.broker.as_mut().unwrap().start();
        a.told(&["lost the broker"]).await;
        a.meet(&b).await;
    }
}

#[tokio::test]
async fn a_retained_oversize_message_is_skipped_without_reconnecting() {
    for carrier in both() {
        let mut options =
            MqttOptions::new("other", "127.0.0.1", carrier.broker.as_ref().unwrap().port());
        options.set_max_packet_size(4 << 20, 4 << 20);
        let (client, mut events) = AsyncClient::new(options, 1);
        let topic = format!("rhea/{FLOW}/b/a/b");
        client.publish(topic, QoS::AtLeastOnce, true, vec![0; 2 << 20]).await.unwrap();
        while !matches!(events.poll().await.unwrap(), Event::Incoming(Packet::PubAck(_))) {}

        let config = carrier.config(&[], &["a", "b"]);
        let (a, b) =
            (End::open(&carrier, &config, "a").await, End::open(&carrier, &config, "b").await);
        b.told(&["skipped a message"]).await;
        a.meet(&b).await;
        let record = b.record();
        assert_eq!(record.connections, 2, "one for each lane");
        assert!(record.frames.iter().all(|(_, frame)| frame.starts_with(b"hello")));
    }
}

#[tokio::test]
async fn a_broker_with_a_lower_packet_limit_is_named_and_small_frames_go_on() {
    let mosquitto = Broker::mosquitto_with("allow_anonymous true\nmax_packet_size 10000");
    for broker in [Some(Broker::embedded_with_limit(10_000)), mosquitto].into_iter().flatten() {
        let carrier = Carrier::mqtt(broker);
        let mut config = carrier.config(&[], &["a", "b"]);
        let (a, b) =
            (End::open(&carrier, &config, "a").await, End::open(&carrier, &config, "b").await);
        until("the limit is named", || {
            a.send("b", Lane::Bulk, &[0; 20_000]);
            a.record().problems.iter().any(|problem| problem.contains("`max_packet`"))
        })
        .await;
        a.reach(&b).await;
        let connections = a.record().connections;
        a.send("b", Lane::Bulk, &[0; 20_000]);
        a.reach(&b).await;
        assert_eq!(a.record().connections, connections);

        config.mqtt.max_packet = 10_000;
        let fitted = End::open(&carrier, &config, "c").await;
        fitted.reach(&b).await;
        let largest = vec![1; fitted.connection.capacity().frame_bytes];
        assert!(fitted.send("b", Lane::Bulk, &largest));
        until("the largest frame arrives", || b.senders_of(&largest) == ["c"]).await;
    }
}

#[tokio::test]
async fn a_bad_password_is_named_but_never_shown() {
    let Some(mosquitto_passwd) = installed("mosquitto_passwd") else { return };
    let directory = tempfile::tempdir().unwrap();
    let [users, good, bad] = ["users", "good", "bad"].map(|name| directory.path().join(name));
    std::fs::write(&users, "fleet:right-secret\n").unwrap();
    assert!(Command::new(mosquitto_passwd).arg("-U").arg(&users).status().unwrap().success());
    std::fs::write(&good, "right-secret\r\n").unwrap();
    std::fs::write(&bad, "wrong-secret\n").unwrap();
    let Some(broker) = Broker::mosquitto_with(&format!("password_file {}", users.display())) else {
        return;
    };
    let carrier = Carrier::mqtt(broker);
    let mut config = carrier.config(&[], &["a", "b", "c"]);
    config.mqtt.username = Some("fleet".into());

    config.mqtt.password_file = Some(directory.path().join("absent"));
    assert_says(&End::refusal(&carrier, &config, "c").await, &["absent", "password_file"]);
    config.mqtt.password_file = Some(bad);
    let c = End::open(&carrier, &config, "c").await;
    c.told(&["refused the login of `fleet`", "password_file"]).await;
    assert!(c.record().problems.iter().all(|problem| !problem.contains("secret")));
    config.mqtt.password_file = Some(good);
    End::open(&carrier, &config, "a").await.meet(&End::open(&carrier, &config, "b").await).await;
}

/// 0.0.0.0 counts as off loopback, yet leads only to this test's own broker.
#[tokio::test]
async fn leaving_loopback_takes_tls_and_credentials_or_consent() {
    let carrier = Carrier::mqtt(Broker::embedded());
    let mut config = carrier.config(&[], &["a", "b"]);
    let port = carrier.broker.as_ref().unwrap().port();
    config.mqtt.broker = format!("mqtts://0.0.0.0:{port}");
    assert_says(&End::refusal(&carrier, &config, "a").await, &["no credentials", "password_file"]);
    config.mqtt.broker = format!("mqtt://0.0.0.0:{port}");
    assert_says(&End::refusal(&carrier, &config, "a").await, &["plain text", "insecure = true"]);
    config.security.insecure = true;
    End::open(&carrier, &config, "a").await.meet(&End::open(&carrier, &config, "b").await).await;
}
