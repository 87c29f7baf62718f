//! A durable MQTT source acknowledges only what is committed, and a durable sink loses nothing.

use std::path::Path;

use rhea::mqtt::{self, Subscription, Version};
use rhea::operator::{Operator, Output, State};
use rhea::{Delivery, Error, Result, files};
use rhea_system_tests::broker::Broker;

use super::peer::Peer;
use super::*;

pub fn durable(directory: &Path) -> Config {
    let mut config = Config::default();
    config.links.delivery = Delivery::Durable;
    config.machines.values_mut().for_each(|machine| machine.state_dir = Some(directory.into()));
    config
}

/// Fails the first commit that would cover the number that it holds, as a power cut might.
#[derive(Clone)]
struct Saboteur(i64, bool);

impl Operator<i64> for Saboteur {
    type Out = i64;

    fn on_item(&mut self, number: i64, out: &mut Output<'_, i64>) -> Result<()> {
        self.1 |= number == self.0;
        out.push(number);
        Ok(())
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if self.1 {
            state.before_commit(|| Err(Error::new("sabotaged")));
        }
        Ok(())
    }
}

fn written(path: &Path) -> Vec<i64> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| line.parse().ok()).collect()
}

#[test]
fn what_was_not_committed_comes_again_and_so_does_what_came_meanwhile() {
    for version in [Version::V3, Version::V5] {
        let Some(broker) = Broker::mosquitto() else { return };
        let (directory, peer) = (tempfile::tempdir().unwrap(), Peer::of(&broker));
        let output = directory.path().join("out.jsonl");
        let start = |fatal| {
            let from =
                Subscription::new("n").broker(mqtt::Broker::new(broker.url()).version(version));
            let numbers = from.items::<i64>().apply(Saboteur(fatal, false));
            Live::with(durable(directory.path()), [numbers.sink(files::jsonl(&output))])
        };
        let live = start(300);
        eventually("the subscription", || {
            peer.send("n", "0");
            !written(&output).is_empty()
        });
        peer.burst("n", 600);
        assert!(live.wait().unwrap_err().to_string().contains("sabotaged"));

        for last in [601, 602] {
            peer.send("n", last.to_string());
            let live = start(-1);
            eventually("the rest", || written(&output).contains(&last));
            live.stop();
        }
        let numbers: Vec<_> = written(&output).into_iter().filter(|n| *n > 0).collect();
        assert_eq!(numbers, Vec::from_iter(1..=602), "{version:?}");
    }
}

#[test]
fn messages_that_a_stalled_flow_has_no_room_for_are_left_with_the_broker() {
    const COUNT: usize = 90;
    let Some(broker) = Broker::mosquitto() else { return };
    let (directory, peer) = (tempfile::tempdir().unwrap(), Peer::of(&broker));
    let gate = Arc::new(Mutex::new(()));
    let from = Subscription::new("big").broker(broker.url()).payload(rhea::Payload::Raw);
    let waiting = gate.clone();
    let firsts = from.items::<bytes::Bytes>().name("big").map(move |bytes| {
        drop(waiting.lock());
        bytes[0]
    });
    let (seen, sink) = Seen::of(&firsts);
    let live = Live::with(durable(directory.path()), [sink]);
    eventually("the subscription", || {
        peer.send("big", [0]);
        !seen.all().is_empty()
    });
    let shut = gate.lock().unwrap();
    (1..=COUNT).for_each(|n| peer.send("big", vec![n as u8; 1 << 20]));
    drop(shut);
    eventually("the last", || seen.all().contains(&(COUNT as u8)));
    let firsts: Vec<_> = seen.all().into_iter().filter(|n| *n > 0).map(usize::from).collect();
    assert_eq!((firsts, live.stop().node("big").unwrap().dropped), (Vec::from_iter(1..=COUNT), 0));
}

#[test]
fn what_a_sink_could_not_publish_is_published_by_the_next_run() {
    let (mut broker, directory) = (Broker::embedded(), tempfile::tempdir().unwrap());
    let (url, output) = (broker.url(), directory.path().join("out.jsonl"));
    let start = || {
        let numbers = Stream::range(1..51);
        let published = numbers.sink(mqtt::publish("n").broker(&*url)).name("published");
        let mut config = durable(directory.path());
        config.limits.stop_deadline = Duration::from_millis(500);
        Live::with(config, [published, numbers.sink(files::jsonl(&output)).name("written")])
    };
    broker.stop();
    let live = start();
    eventually("the file", || written(&output).len() == 50);
    live.running.stop();
    drop(live.wait());
    broker.start();
    let peer = Peer::of(&broker).subscribed("n");
    assert_eq!(start().wait().unwrap().node("range").map_or(0, |it| it.items_out), 0);
    assert_eq!(peer.until("n 50"), Vec::from_iter((1..51).map(|n| format!("n {n}"))));
}
