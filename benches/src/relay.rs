//! MQTT in, a filter, MQTT out: Rhea beside a relay written by hand on rumqttc.
//!
//! Both speak MQTT 3.1.1 at QoS 1, and parse and write the same JSON.

use std::time::{Duration, Instant};

use rhea::mqtt::{Broker, Subscription, Version};
use rhea::prelude::*;
use rumqttc::{AsyncClient, Event, EventLoop, MqttOptions, Packet, QoS};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::measure::Spread;
use crate::table::Table;
use crate::transport::Mosquitto;

const ROUNDS: usize = 5;
const MESSAGES: u64 = 40_000;
/// Under the 1,000 that mosquitto queues for a client before it drops.
pub const UNDER_WAY: u64 = 800;

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    number: u64,
    celsius: f64,
}

fn is_wanted(reading: &Reading) -> bool {
    reading.number.is_multiple_of(2)
}

pub fn client(port: u16) -> (AsyncClient, EventLoop) {
    let options = MqttOptions::new(format!("bench{}", fastrand::u64(..)), "127.0.0.1", port);
    let (client, mut events) = AsyncClient::new(options, 4096);
    events.network_options.set_tcp_nodelay(true);
    (client, events)
}

async fn next_reading(events: &mut EventLoop) -> Reading {
    loop {
        if let Event::Incoming(Packet::Publish(message)) = events.poll().await.expect("a broker") {
            return serde_json::from_slice(&message.payload).expect("a reading");
        }
    }
}

fn send(client: &AsyncClient, topic: &str, retain: bool, reading: &Reading) {
    let payload = serde_json::to_vec(reading).expect("a reading is JSON");
    client.try_publish(topic, QoS::AtLeastOnce, retain, payload).expect("the queue has room");
}

async fn by_hand(port: u16, input: String, output: String) {
    let (client, mut events) = client(port);
    client.try_subscribe(input, QoS::AtLeastOnce).expect("the queue has room");
    loop {
        let reading = next_reading(&mut events).await;
        if is_wanted(&reading) {
            send(&client, &output, false, &reading);
        }
    }
}

/// Messages a second through whatever relays `input` to `output`.
async fn drive(port: u16, input: &str, output: &str) -> f64 {
    let (client, mut events) = client(port);
    let reading = |number| Reading { number, celsius: 21.5 };
    client.try_subscribe(output, QoS::AtLeastOnce).expect("the queue has room");
    // Retained, so that it comes back as soon as the relay is up.
    send(&client, input, true, &reading(0));
    next_reading(&mut events).await;
    let (start, mut sent) = (Instant::now(), 0);
    for due in (2..=MESSAGES).step_by(2) {
        while sent < MESSAGES.min(due + UNDER_WAY) {
            sent += 1;
            send(&client, input, false, &reading(sent));
        }
        let next = tokio::time::timeout(Duration::from_secs(30), next_reading(&mut events)).await;
        assert_eq!(next.expect("no message is lost").number, due);
    }
    MESSAGES as f64 / start.elapsed().as_secs_f64()
}

async fn round(port: u16, number: usize) -> (f64, f64) {
    let topics = |side| ["in", "out"].map(|end| format!("{side}/{number}/{end}"));
    let [input, output] = topics("rhea");
    let broker = Broker::new(format!("mqtt://127.0.0.1:{port}")).version(Version::V3);
    let readings = Subscription::new(&input).broker(&broker).items::<Reading>();
    let relay = readings.filter(is_wanted).sink(mqtt::publish(&output).broker(broker));
    let flow = Flow::new("relay", [relay]).config(Default::default());
    let running = flow.start().await.expect("the flow starts");
    let rhea = drive(port, &input, &output).await;
    running.stop();
    running.wait().await.expect("the flow stops");

    let [input, output] = topics("hand");
    let relay = tokio::spawn(by_hand(port, input.clone(), output.clone()));
    let hand = drive(port, &input, &output).await;
    relay.abort();
    (rhea, hand)
}

pub fn run(table: &mut Table) {
    let broker = match Mosquitto::start() {
        Ok(broker) => broker,
        Err(error) => return eprintln!("skipped relay: cannot start mosquitto: {error}"),
    };
    let runtime = Runtime::new().expect("a runtime");
    let rounds =
        Vec::from_iter((0..ROUNDS).map(|number| runtime.block_on(round(broker.port, number))));
    let spread = |figure: fn(&(f64, f64)) -> f64| Spread::of(rounds.iter().map(figure));
    table.row(
        "MQTT in, filter, MQTT out",
        format_args!("{:.0} messages/s", spread(|it| it.0).median()),
        format_args!("rumqttc: {:.0} messages/s", spread(|it| it.1).median()),
        spread(|it| it.0 / it.1),
        "at least 0.9",
    );
}
