//! Zenoh sources and sinks, with Zenoh's own library as the other side.

use std::sync::{Arc, Mutex};

use rhea::prelude::*;
use rhea::zenoh::{Session, Subscription, publish, publish_each};
use rhea_system_tests::ports::free_address;
use zenoh::Wait;

use super::{Live, Seen, assert_fails, eventually};

fn other_side(mode: &str, address: &str) -> zenoh::Session {
    let settings = serde_json::json!({
        "mode": mode,
        "listen": {"endpoints": [format!("tcp/{address}")]},
        "scouting": {"multicast": {"enabled": false}, "gossip": {"enabled": false}},
    });
    zenoh::open(zenoh::Config::from_json5(&settings.to_string()).unwrap()).wait().unwrap()
}

#[test]
fn a_source_waits_for_its_router_and_outlives_it() {
    let address = free_address();
    let source = Subscription::new("plant/**").session(&*address).items();
    let ((seen, items), (rejects, side)) = (Seen::of(&source), Seen::of(&source.rejects()));
    let live = Live::start([items, side]);
    for round in [1, 2] {
        let router = other_side("router", &address);
        seen.probe(-round, |probe| router.put("plant/a/b", probe).wait().unwrap());
        for (key, payload) in [("yard/a", "9"), ("plant/bad", "{"), ("plant/a", &round.to_string())]
        {
            router.put(key, payload).wait().unwrap();
        }
        assert_eq!(seen.until(round), Vec::from_iter(1..=round));
        router.close().wait().unwrap();
    }
    assert_eq!(rejects.at_least(2)[0].place, "topic `plant/bad`");
    live.stop();
}

#[test]
fn a_sink_delivers_all_before_it_ends_and_keeps_text_in_its_level() {
    for mode in ["router", "peer"] {
        let (address, got) = (free_address(), Arc::new(Mutex::new(Vec::new())));
        let (other, noted) = (other_side(mode, &address), got.clone());
        let note = move |it: zenoh::sample::Sample| {
            let payload = it.payload().try_to_string().unwrap();
            noted.lock().unwrap().push(format!("{} {payload}", it.key_expr()));
        };
        let _subscriber = other.declare_subscriber("room/*/t").callback(note).wait().unwrap();
        let sink =
            publish_each("room/{}/t", |n: &u32| [format!("**/{}", n % 2)]).session(&*address);
        Live::start([Stream::from_iter(0..5000).sink(sink)]).wait().unwrap();
        eventually(mode, || got.lock().unwrap().len() == 5000);
        let expected = (0..5000).map(|n| format!("room/%2A%2A%2F{}/t {n}", n % 2));
        assert_eq!(*got.lock().unwrap(), Vec::from_iter(expected));
        other.close().wait().unwrap();
    }
}

#[test]
fn a_flow_that_listens_needs_no_router() {
    let address = free_address();
    let (seen, sink) =
        Seen::of(&Subscription::new("a/*").session(Session::listen(&address)).messages::<u64>());
    let _listening = Live::start([sink]);
    let _sending =
        Live::start([Stream::interval(millis(10)).sink(publish("a/b").session(&*address))]);
    assert_eq!(seen.at_least(1)[0].topic, "a/b");
}

#[test]
fn faults_are_explained() {
    let address = free_address();
    let send = |key, session: Session| Stream::just(1).sink(publish(key).session(session));
    let absent = Session::connect(&address).give_up_after(millis(100));
    assert_fails(send("a", absent.clone()), &format!("cannot reach Zenoh at {address}"));
    assert_fails(send("a//b", absent.clone()), "`a//b` is no Zenoh key");
    assert_fails(send("a/*", absent), "holds a wildcard");
    let _taken = std::net::TcpListener::bind(&address).unwrap();
    assert_fails(send("a", Session::listen(&address)), "cannot listen");
}
