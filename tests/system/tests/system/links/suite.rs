//! What a link promises, on every network.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use rhea::adapter::End;
use rhea::config::WhenFull;
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::strategy::Frame;
use rhea::testing::Script;
use rhea_core::cluster::fuzz::in_another_version;
use rhea_strategies::transport::Memory;
use rhea_system_tests::broker::Broker;
use rhea_system_tests::carrier::Carrier;

use super::fleet::Fleet;
use super::kit::{Feed, Log, crossing};
use super::real::Real;

const BOTH: &[&str] = &["server", "edge"];

macro_rules! on_each_network {
    ($($test:ident,)*) => {$(
        mod $test {
            use super::*;

            #[test]
            fn simulation() {
                $test(&mut Simulation::new(1));
            }

            #[test]
            fn zenoh() {
                $test(&mut Real::new(Carrier::zenoh()));
            }

            #[test]
            fn rumqttd() {
                $test(&mut Real::new(Carrier::mqtt(Broker::embedded())));
            }

            #[test]
            fn mosquitto() {
                if let Some(broker) = Broker::mosquitto() {
                    $test(&mut Real::new(Carrier::mqtt(broker)));
                }
            }

            #[test]
            fn quic() {
                $test(&mut Real::new(Carrier::quic()));
            }
        }
    )*};
}

on_each_network! {
    the_first_items_wait_for_a_receiver_that_starts_later,
    a_machine_boots_with_its_uplink_down,
    a_backlog_is_never_overtaken,
    a_full_backlog_follows_its_rule_and_counts,
    a_stop_delivers_the_tail,
    a_stop_without_the_peer_ends_in_time_and_counts,
    a_frozen_consumer_slows_its_producer,
    a_cancellation_crosses,
    an_error_follows_its_items_and_ends_every_machine,
    a_handled_error_opens_a_dormant_source_across_a_link,
    time_crosses,
    latest_obeys_no_backlog,
    each_serializer_carries_the_same_items,
    an_item_of_100_mb_crosses,
    bad_frames_are_refused_while_the_flow_goes_on,
    a_tenth_of_the_frames_lost_loses_no_item,
    a_restart_fails_a_replayable_stream_and_leaves_a_gap_in_a_live_one,
}

fn the_first_items_wait_for_a_receiver_that_starts_later(fleet: &mut dyn Fleet) {
    for (order, pause) in
        [(["edge", "server"], 0), (["edge", "server"], 2), (["server", "edge"], 1)]
    {
        let (flow, stored) = crossing(&Stream::from_iter(1..=5), &fleet.config(BOTH));
        fleet.start(order[0], &flow);
        fleet.pass(secs(pause));
        fleet.start(order[1], &flow);
        for machine in BOTH {
            let status = fleet.exit(machine).unwrap();
            let counts = (status.node("readings").unwrap(), status.node("store").unwrap());
            assert_eq!((counts.0.items_out, counts.1.items_in), (5, 5), "as `{machine}` saw it");
            let link = &status.links[0];
            assert_eq!(
                (&*link.from, &*link.to, link.items, link.backlog),
                ("edge", "server", 5, 0)
            );
        }
        assert_eq!((stored.items(), stored.end()), (vec![1, 2, 3, 4, 5], Some(End::Complete)));
    }
}

fn a_machine_boots_with_its_uplink_down(fleet: &mut dyn Fleet) {
    let (feed, local, remote) = (Feed::live(), Recorder::new(), Recorder::new());
    let readings = feed.stream().on("edge");
    let sinks =
        [readings.sink(local.clone()).on("edge"), readings.sink(remote.clone()).on("server")];
    let flow = Flow::new("boot", sinks).config(fleet.config(BOTH));
    feed.push(1..=3);
    fleet.start("edge", &flow);
    fleet.wait("the local output has all", |_| local.items() == [1, 2, 3]);
    fleet.wait("the link holds them", |fleet| fleet.status("edge").links[0].backlog == 3);
    assert_eq!(fleet.status("edge").links[0].state, "down");

    fleet.start("server", &flow);
    fleet.wait("the remote output has all", |_| remote.items() == [1, 2, 3]);
    fleet.wait_for_link("edge", "up");
}

fn a_backlog_is_never_overtaken(fleet: &mut dyn Fleet) {
    let feed = Feed::live();
    let (flow, stored) = crossing(&feed.stream(), &fleet.config(BOTH));
    fleet.start_all(BOTH, &flow);
    feed.push(1..=2);
    fleet.wait("2 is there", |_| stored.count() == 2);
    fleet.meddle(Box::new(|from, _, frame| if from == "edge" { vec![frame] } else { vec![] }));
    feed.push([3]);
    fleet.wait("3 is there, unacknowledged", |_| stored.count() == 3);
    fleet.partition();
    feed.push(4..=6);
    fleet.wait_for_link("edge", "down");
    fleet.wait_for_link("server", "down");
    fleet.repair();
    feed.push(7..=8);
    feed.complete();
    BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
    assert_eq!(stored.items(), Vec::from_iter(1..=8));
}

fn a_full_backlog_follows_its_rule_and_counts(fleet: &mut dyn Fleet) {
    let mut config = fleet.config(BOTH);
    (config.links.max_backlog, config.links.when_full) = (10_000, WhenFull::DropNewest);
    config.limits.batch_items = 1;
    let feed = Feed::live();
    let (flow, stored) = crossing(&feed.stream(), &config);
    fleet.start_all(BOTH, &flow);
    fleet.wait_for_link("edge", "up");
    fleet.partition();
    feed.push((0..100).map(|n| (n, "x".repeat(1000))));
    feed.complete();
    fleet.wait("the link has been given all", |fleet| {
        let link = &fleet.status("edge").links[0];
        link.backlog + link.dropped == 100
    });
    fleet.repair();
    let link = &fleet.exit("server").unwrap().links[0];
    let kept: Vec<_> = stored.items().into_iter().map(|(n, _)| n).collect();
    assert_eq!((kept, link.items, link.dropped), (Vec::from_iter(0..10), 10, 90));
}

fn a_stop_delivers_the_tail(fleet: &mut dyn Fleet) {
    for stopped in BOTH {
        let (feed, local, remote) = (Feed::replayable(), Recorder::new(), Recorder::new());
        let rows = feed.stream().on("edge");
        let sinks = [rows.sink(local.clone()).on("edge"), rows.sink(remote.clone()).on("server")];
        fleet.start_all(BOTH, &Flow::new("tail", sinks).config(fleet.config(BOTH)));
        BOTH.iter().for_each(|machine| fleet.wait_for_link(machine, "up"));
        feed.push(1..=100);
        fleet.wait("the last row is read", |_| feed.is_read());
        fleet.stop(stopped);
        BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
        for output in [local, remote] {
            assert_eq!((output.items(), output.end()), (Vec::from_iter(1..=100), Some(End::Stop)));
        }
    }
}

fn a_stop_without_the_peer_ends_in_time_and_counts(fleet: &mut dyn Fleet) {
    let log = Log::capture();
    let mut config = fleet.config(BOTH);
    (config.limits.stop_deadline, config.links.max_backlog) = (secs(2), 1);
    let feed = Feed::replayable();
    let (flow, _) = crossing(&feed.stream(), &config);
    fleet.start_all(BOTH, &flow);
    fleet.wait_for_link("edge", "up");
    fleet.crash("server");
    feed.push(1..=100);
    fleet.wait("the last row is read", |_| feed.is_read());
    let asked = fleet.elapsed();
    fleet.stop("edge");
    let failure = fleet.exit("edge").unwrap_err();
    assert_eq!(failure.error().cause(), "the stop could not deliver 100 items");
    assert!(!failure.is_refusal());
    let link = &failure.status().links[0];
    assert!(fleet.elapsed() - asked < secs(9), "that is the default deadline, not ours");
    assert_eq!((link.items, link.dropped), (0, 100));
    assert!(log.has(&["100 items not delivered", "`readings -> store`", "`server`"]));
}

fn a_frozen_consumer_slows_its_producer(fleet: &mut dyn Fleet) {
    const ITEM: usize = 10_000;
    let mut config = fleet.config(BOTH);
    (config.links.max_backlog, config.limits.batch_bytes) = (200_000, 50_000);
    config.limits.batch_items = 5;
    let made = Arc::new(AtomicU64::new(0));
    let counter = made.clone();
    let frames = Stream::from_iter((0..1000u32).map(move |n| {
        counter.fetch_add(1, SeqCst);
        (n, Bytes::from(vec![0; ITEM]))
    }));
    let (flow, stored) = crossing(&frames, &config);
    stored.freeze();
    fleet.start_all(BOTH, &flow);
    fleet.wait("the backlog is full", |fleet| {
        fleet
            .status("edge")
            .links
            .first()
            .is_some_and(|link| link.items >= 20 && link.backlog >= 20)
    });
    fleet.pass(secs(1));
    let held = made.load(SeqCst) as usize * ITEM;
    assert!(held <= 1_300_000, "{held} bytes were made for a frozen consumer");
    stored.thaw();
    fleet.exit("server").unwrap();
    assert!(stored.items().iter().map(|(n, _)| *n).eq(0..1000));
}

fn a_cancellation_crosses(fleet: &mut dyn Fleet) {
    let stored = Recorder::new();
    let first = Stream::from_iter(0u64..).on("edge").take(3).on("server");
    let mut config = fleet.config(BOTH);
    config.strategies.optimizers = vec!["placement".into()];
    fleet.start_all(BOTH, &Flow::new("cancel", [first.sink(stored.clone())]).config(config));
    BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
    assert_eq!((stored.items(), stored.end()), (vec![0, 1, 2], Some(End::Complete)));
}

fn an_error_follows_its_items_and_ends_every_machine(fleet: &mut dyn Fleet) {
    let machines = &["server", "edge", "bystander"];
    let rows = Script::new([1, 2, 3].map(|n| (secs(0), n))).fail(secs(0), "a bad row").cold();
    let (stored, unrelated) = (Recorder::new(), Feed::<u8>::live().stream().on("bystander"));
    let sinks = [
        rows.on("edge").name("rows").sink(stored.clone()).on("server"),
        unrelated.sink(Recorder::new()).on("bystander"),
    ];
    let mut config = fleet.config(machines);
    config.links.down_after = secs(30);
    fleet.start_all(machines, &Flow::new("error", sinks).config(config));
    for machine in machines {
        let failure = fleet.exit(machine).unwrap_err();
        assert_eq!((failure.error().cause(), failure.error().node()), ("a bad row", Some("rows")));
        assert!(!failure.is_refusal());
        assert_eq!(failure.status().node("rows").unwrap().items_out, 3, "as `{machine}` saw it");
    }
    assert_eq!(stored.items(), [1, 2, 3]);
}

fn a_handled_error_opens_a_dormant_source_across_a_link(fleet: &mut dyn Fleet) {
    let (first, spare, stored) = (Feed::replayable(), Feed::replayable(), Recorder::new());
    let checked = first.stream().on("edge").map(|n| if n < 3 { n } else { panic!("too big") });
    let resumed = checked.on("edge").on_error_resume(spare.stream().on("edge")).on("server");
    fleet.start_all(
        BOTH,
        &Flow::new("resume", [resumed.sink(stored.clone())]).config(fleet.config(BOTH)),
    );
    spare.push([10, 11]);
    spare.complete();
    first.push([1, 2]);
    fleet.wait("the first items are there", |_| stored.count() == 2);
    assert!(!spare.is_read());
    first.push([3]);
    BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
    assert_eq!(stored.items(), [1, 2, 10, 11]);
}

fn time_crosses(fleet: &mut dyn Fleet) {
    let (feed, stored) = (Feed::live(), Recorder::new());
    let timed = feed.stream().on("edge").event_time(|&(at, _)| Timestamp::from_secs(at), secs(0));
    let kept = timed.on("edge").filter(|&(_, value): &(i64, u8)| value > 50).on("edge");
    let counts = kept.window(Window::tumbling(secs(10))).aggregate(agg::count()).on("server");
    let mut config = fleet.config(BOTH);
    config.strategies.optimizers = vec!["placement".into()];
    let sink = counts.map(|window| window.value).sink(stored.clone());
    fleet.start_all(BOTH, &Flow::new("time", [sink]).config(config));
    feed.push([(1, 80), (5, 90), (12, 10)]);
    fleet.wait("an item that never crosses closes the window", |_| stored.items() == [2]);
}

fn latest_obeys_no_backlog(fleet: &mut dyn Fleet) {
    let mut config = fleet.config(BOTH);
    config.links.max_age = secs(2);
    let feed = Feed::live();
    let (flow, obeyed) = crossing(&feed.stream().delivery(Delivery::Latest), &config);
    fleet.start_all(BOTH, &flow);
    BOTH.iter().for_each(|machine| fleet.wait_for_link(machine, "up"));
    feed.push([0]);
    fleet.wait("the first command is there", |_| obeyed.count() == 1);
    fleet.partition();
    feed.push(1..1000);
    fleet.wait("the producer is through", |_| feed.is_read());
    fleet.pass(millis(2500));
    feed.complete();
    fleet.repair();
    let status = fleet.exit("server").unwrap();
    assert_eq!((obeyed.items(), obeyed.end()), (vec![0], Some(End::Complete)));
    let dropped = status.nodes.iter().map(|node| node.dropped).sum::<u64>();
    assert_eq!(dropped + status.links[0].dropped, 999);
}

fn each_serializer_carries_the_same_items(fleet: &mut dyn Fleet) {
    let item = |n: u64| {
        let tags =
            BTreeMap::from([(format!("é\"{n}"), n.is_multiple_of(2).then_some(-0.1 * n as f64))]);
        (u64::MAX - n, tags, Bytes::from(n.to_le_bytes().to_vec()))
    };
    let mut sizes = Vec::new();
    for serializer in ["postcard", "msgpack", "json"] {
        let mut config = fleet.config(BOTH);
        config.strategies.serializer = serializer.into();
        let (flow, stored) = crossing(&Stream::from_iter((0..2000).map(item)), &config);
        fleet.start_all(BOTH, &flow);
        fleet.exit("edge").unwrap();
        sizes.push(fleet.exit("server").unwrap().links[0].bytes);
        assert!(stored.items().into_iter().eq((0..2000).map(item)), "{serializer}");
    }
    assert!(sizes[0] != sizes[1] && sizes[1] < sizes[2], "each was really used: {sizes:?}");
}

fn an_item_of_100_mb_crosses(fleet: &mut dyn Fleet) {
    let mut pattern = vec![0; 10_007];
    fastrand::Rng::with_seed(1).fill(&mut pattern);
    let items = [Bytes::from("before"), pattern.repeat(10_000).into(), Bytes::from("after")];
    let (flow, stored) = crossing(&Stream::from_iter(items.clone()), &fleet.config(BOTH));
    fleet.start_all(BOTH, &flow);
    BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
    assert!(stored.items() == items);
}

fn bad_frames_are_refused_while_the_flow_goes_on(fleet: &mut dyn Fleet) {
    let log = Log::capture();
    // A name of its own, since every test writes to one log.
    let noisy = format!("noisy-{}", fastrand::u32(..));
    let stored = Recorder::new();
    let sink = Stream::from_iter(0..5000).on(&noisy).sink(stored.clone()).on("server");
    let flow = Flow::new("noise", [sink]).config(fleet.config(&["server", &noisy]));
    let (mut rng, oversize) = (fastrand::Rng::with_seed(2), Bytes::from(vec![0; 5 << 20]));
    fleet.meddle(Box::new(move |_, _, frame| {
        let mut garbled = [&frame.head[..], &frame.body[..]].concat();
        let truncated = Bytes::copy_from_slice(&garbled[..rng.usize(..3)]);
        let at = rng.usize(..garbled.len());
        garbled[at] ^= 1 << rng.u8(..8);
        let oversize = Frame { head: frame.head.clone(), body: oversize.clone() };
        let newer = in_another_version(frame.clone());
        vec![truncated.into(), Bytes::from(garbled).into(), oversize, newer, frame]
    }));
    fleet.start_all(&["server", &noisy], &flow);
    fleet.exit("server").unwrap();
    assert_eq!(stored.items(), Vec::from_iter(0..5000));
    for cause in ["it is truncated\n", "checksum is wrong", "the limit is", "version 2 of the"] {
        assert!(log.has(&["refused a frame", &noisy, cause]), "{cause}");
    }
}

fn a_tenth_of_the_frames_lost_loses_no_item(fleet: &mut dyn Fleet) {
    let item = |n: u32| (n, Bytes::from(vec![n as u8; 1000]));
    let (flow, stored) = crossing(&Stream::from_iter((0..5000).map(item)), &fleet.config(BOTH));
    let mut rng = fastrand::Rng::with_seed(3);
    fleet.meddle(Box::new(move |_, _, frame| vec![frame; [0, 2, 1][rng.usize(..10).min(2)]]));
    fleet.start_all(BOTH, &flow);
    BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
    assert!(stored.items().into_iter().eq((0..5000).map(item)));
}

fn a_restart_fails_a_replayable_stream_and_leaves_a_gap_in_a_live_one(fleet: &mut dyn Fleet) {
    for (make, is_live) in [(Feed::replayable as fn() -> Feed<u8>, false), (Feed::live, true)] {
        let (config, before, after) = (fleet.config(BOTH), make(), make());
        let (flow, stored) = crossing(&before.stream(), &config);
        fleet.start_all(BOTH, &flow);
        before.push([1]);
        fleet.wait("the stream has begun", |_| stored.count() == 1);
        fleet.crash("edge");
        after.push([2]);
        after.complete();
        fleet.start("edge", &crossing(&after.stream(), &config).0);
        for machine in BOTH {
            match fleet.exit(machine) {
                Ok(_) => assert!(is_live),
                Err(failure) => {
                    let cause = "`edge` restarted and lost its place in link `readings -> store`";
                    assert!(!is_live && failure.to_string().contains(cause), "{failure}");
                }
            }
        }
        assert_eq!(stored.items(), if is_live { vec![1, 2] } else { vec![1] });
    }
}

#[test]
fn a_broker_that_restarts_loses_no_item() {
    for broker in [Some(Broker::embedded()), Broker::mosquitto()].into_iter().flatten() {
        let (mut real, feed) = (Real::new(Carrier::mqtt(broker)), Feed::replayable());
        let (flow, stored) = crossing(&feed.stream(), &real.config(BOTH));
        <dyn Fleet>::start_all(&mut real, BOTH, &flow);
        for round in 0..3 {
            feed.push(round * 1000..(round + 1) * 1000);
            <dyn Fleet>::wait(&mut real, "items flow again", |_| stored.count() > round * 1000);
            Arc::get_mut(&mut real.carrier).unwrap().broker.as_mut().unwrap().start();
        }
        feed.complete();
        <dyn Fleet>::exit(&mut real, "server").unwrap();
        assert_eq!(stored.items(), Vec::from_iter(0..3000));
    }
}

#[test]
fn two_flows_with_the_same_machines_on_one_network_do_not_meet() {
    let memory = Carrier { transport: Arc::new(Memory::default()), ..Carrier::quic() };
    for carrier in [Carrier::mqtt(Broker::embedded()), memory] {
        let first = Real::new(carrier);
        let mut fleets = [Real::new(first.carrier.clone()), first];
        let runs = [0, 1].map(|number| {
            let (feed, stored) = (Feed::replayable(), Recorder::new());
            let sink = feed.stream().on("edge").sink(stored.clone()).on("server");
            let fleet: &mut dyn Fleet = &mut fleets[number];
            fleet.start_all(
                BOTH,
                &Flow::new(format!("plant-{number}"), [sink]).config(fleet.config(BOTH)),
            );
            fleet.wait_for_link("edge", "up");
            (feed, stored)
        });
        for (number, (feed, _)) in runs.iter().enumerate() {
            feed.push([number; 100]);
            feed.complete();
        }
        for (number, (_, stored)) in runs.iter().enumerate() {
            let fleet: &mut dyn Fleet = &mut fleets[number];
            fleet.exit("server").unwrap();
            assert_eq!(stored.items(), [number; 100]);
        }
    }
}

#[test]
fn a_second_process_with_the_same_name_is_refused_and_the_first_goes_on() {
    for carrier in [Carrier::zenoh(), Carrier::quic(), Carrier::mqtt(Broker::embedded())] {
        let fleet: &mut dyn Fleet = &mut Real::new(carrier);
        let (feed, config) = (Feed::<u8>::replayable(), fleet.config(BOTH));
        let (flow, stored) = crossing(&feed.stream(), &config);
        fleet.start_all(BOTH, &flow);
        feed.push([1]);
        fleet.wait("the stream has begun", |_| stored.count() == 1);
        fleet.start("edge#2", &crossing(&Feed::<u8>::replayable().stream(), &config).0);
        let failure = fleet.exit("edge#2").unwrap_err();
        let is_named = failure.to_string().contains("`edge` is running already");
        assert!(failure.is_refusal() && is_named, "{failure}");
        feed.push([2]);
        feed.complete();
        BOTH.iter().for_each(|machine| drop(fleet.exit(machine).unwrap()));
        assert_eq!(stored.items(), [1, 2]);
    }
}
