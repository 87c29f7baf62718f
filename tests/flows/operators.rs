//! What operators promise about threads, the async runtime and machines.

use std::sync::{Mutex, mpsc};

use rhea::config::Config;
use rhea::prelude::*;
use rhea::{Local, Terminal};

const TWO_MACHINES: &str = r#"
coordinator = "server"
machines.edge.skills = ["sensors"]
machines.server.skills = ["store"]
"#;

fn into_list<T: rhea::Data>(stream: &Stream<T>) -> (Terminal, mpsc::Receiver<T>) {
    let (sender, list) = mpsc::channel();
    (stream.for_each(move |item| sender.send(item).unwrap()), list)
}

#[test]
fn the_futures_of_map_async_can_use_tokio() {
    let doubled = Stream::range(0..100)
        .map_async(8, |n| async move { tokio::spawn(async move { n * 2 }).await.unwrap() });
    assert_eq!(doubled.to_vec().unwrap(), (0..200).step_by(2).collect::<Vec<_>>());
}

#[test]
fn a_blocked_logger_behind_a_shedding_node_does_not_stall_the_brake() {
    for shed in [Stream::drop_when_busy, Stream::latest_when_busy] {
        let readings = Stream::range(0..100_000u32);
        let (braked, wait_for_brake) = mpsc::channel();
        let gate = Mutex::new(Some(wait_for_brake));
        let logger = shed(&readings).name("shed").for_each(move |_| {
            if let Some(gate) = gate.lock().unwrap().take() {
                gate.recv_timeout(minutes(2)).expect("the brake waited for the logger");
            }
        });
        let brake = readings.last().for_each(move |_| braked.send(()).unwrap());
        let status = Flow::new("robot", [logger.name("logger"), brake]).run().unwrap();
        let (logged, dropped) =
            (status.node("logger").unwrap().items_in, status.node("shed").unwrap().dropped);
        assert!(dropped > 0 && logged + dropped == 100_000, "{logged} logged, {dropped} dropped");
    }
}

#[test]
fn a_local_value_stays_in_its_stretch_and_fails_by_name_on_a_link() {
    let numbers = Stream::range(0..3u8).needs("sensors");
    let unwrapped = |s: Stream<u8>| s.map(Local).map(|local| *local).needs("store");
    let (sink, list) = into_list(&numbers.together(unwrapped));
    Flow::new("kept", [sink]).default_config(TWO_MACHINES).run().unwrap();
    assert_eq!(list.try_iter().collect::<Vec<_>>(), [0, 1, 2]);

    let parted = numbers.map(Local).needs("sensors").for_each(drop).needs("store");
    let error = Flow::new("parted", [parted]).default_config(TWO_MACHINES).run().unwrap_err();
    assert!(error.to_string().contains("`Local<u8>`"), "{error}");
}

#[test]
fn no_pass_moves_a_filter_ahead_of_pairwise() {
    let mut plain = Config::default();
    plain.strategies.optimizers.clear();
    for config in [Config::default(), plain] {
        let rises = Stream::from_iter([10, 30, 20, 40]).pairwise().filter(|(_, newer)| *newer > 25);
        let (sink, list) = into_list(&rises);
        Flow::new("rises", [sink]).config(config).run().unwrap();
        assert_eq!(list.try_iter().collect::<Vec<_>>(), [(10, 30), (20, 40)]);
    }
}
