//! An MQTT client that shares no logic with the adapter.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rhea_system_tests::broker::Broker;
use rumqttc::{Client, Event, MqttOptions, Packet, Publish, QoS};

use super::eventually;

pub struct Peer {
    client: Client,
    answers: Arc<AtomicUsize>,
    received: Arc<Mutex<Vec<Publish>>>,
}

impl Peer {
    pub fn of(broker: &Broker) -> Self {
        Self::named(broker, &format!("peer{}", fastrand::u64(..)))
    }

    /// Returns once it is connected. It does not connect again.
    pub fn named(broker: &Broker, id: &str) -> Self {
        let mut options = MqttOptions::new(id, "127.0.0.1", broker.port());
        options.set_max_packet_size(8 << 20, 8 << 20);
        let (client, mut connection) = Client::new(options, 10);
        let peer = Self { client, answers: Arc::default(), received: Arc::default() };
        let (answers, received) = (peer.answers.clone(), peer.received.clone());
        peer.ask(1, || {
            std::thread::spawn(move || {
                for event in connection.iter().map_while(Result::ok) {
                    match event {
                        Event::Incoming(Packet::Publish(message)) => {
                            received.lock().unwrap().push(message)
                        }
                        Event::Incoming(
                            Packet::ConnAck(_) | Packet::SubAck(_) | Packet::PubAck(_),
                        ) => {
                            answers.fetch_add(1, SeqCst);
                        }
                        _ => {}
                    }
                }
            });
        });
        peer
    }

    fn ask(&self, answers: usize, request: impl FnOnce()) {
        let due = self.answers.load(SeqCst) + answers;
        request();
        eventually("the broker's answer", || self.answers.load(SeqCst) >= due);
    }

    pub fn subscribed(self, filter: &str) -> Self {
        self.ask(1, || self.client.subscribe(filter, QoS::AtLeastOnce).unwrap());
        self
    }

    pub fn send(&self, topic: &str, payload: impl Into<Vec<u8>>) {
        self.ask(1, || self.client.publish(topic, QoS::AtLeastOnce, false, payload).unwrap());
    }

    pub fn retain(&self, topic: &str, payload: impl Into<Vec<u8>>) {
        self.ask(1, || self.client.publish(topic, QoS::AtLeastOnce, true, payload).unwrap());
    }

    /// Sends the numbers from 1 to `count` in one burst.
    pub fn burst(&self, topic: &str, count: usize) {
        let send = |n: usize| self.client.publish(topic, QoS::AtLeastOnce, false, n.to_string());
        self.ask(count, || (1..=count).try_for_each(send).unwrap());
    }

    /// Each as `TOPIC PAYLOAD`.
    pub fn received(&self) -> Vec<String> {
        let shown = |it: &Publish| format!("{} {}", it.topic, String::from_utf8_lossy(&it.payload));
        self.received.lock().unwrap().iter().map(shown).collect()
    }

    #[track_caller]
    pub fn until(&self, last: &str) -> Vec<String> {
        eventually(last, || self.received().iter().any(|message| message == last));
        self.received()
    }
}
