//! What gossip costs, whom it finds, and what it refuses.

use bytes::Bytes;
use serde_json::json;

use super::swarm_of;
use crate::crdt::*;
use crate::replica::fuzz::{fuzz, writers};
use crate::replica::wire::{Message, Step};
use crate::replica::{Swarm, declare, declare_dynamic};
use crate::{agg, millis, secs};

#[test]
fn rounds_grow_with_the_logarithm_of_the_fleet() {
    let limit = declare("limit", LwwRegister::new(0));
    for size in [8usize, 32, 128] {
        let mut swarm = swarm_of(size, 1, &limit);
        swarm.run_for(secs(2));
        swarm.write(0, &limit, 1);
        let rounds = swarm.converge("limit").div_duration_f64(swarm.round());
        assert!(rounds <= f64::from(size.ilog2() + 3), "{rounds} rounds for {size} machines");
    }
}

#[test]
fn traffic_does_not_grow_with_the_sample_rate_and_a_quiet_fleet_sends_only_digests() {
    let samples = declare_dynamic("samples", BoundedLwwSet::new(20));
    let mean = samples.fold_dynamic("mean", agg::mean(|it: &f64| *it), None);
    let count = declare("count", GCounter::new());
    let [slow, fast] = [1, 50].map(|samples_a_step| {
        let mut swarm = swarm_of(5, 1, &mean.zip(&count));
        for n in 0..40 * 5 * samples_a_step {
            swarm.write(n % 5, &samples, n as f64);
            swarm.write(n % 5, &count, 1);
            swarm.run_for(millis(if (n + 1) % (5 * samples_a_step) == 0 { 100 } else { 0 }));
        }
        let busy = swarm.bytes_sent;
        swarm.run_for(secs(3));
        swarm.bytes_sent = 0;
        for _ in 0..1000 {
            swarm.run_for(millis(10));
            for (.., frame) in swarm.flights.values().flatten() {
                assert!(matches!(Message::decode(frame, 64), Ok(Message::Digest { .. })));
            }
        }
        assert!((1..=200).contains(&(swarm.bytes_sent / 5 / 10)), "{}", swarm.bytes_sent);
        busy
    });
    assert!(fast < slow * 11 / 10, "{slow} bytes, then {fast}");
}

#[test]
fn machines_that_know_only_the_coordinator_go_on_without_it() {
    let counter = declare("counter", GCounter::new());
    let mut swarm = Swarm::new(8, 1);
    swarm.config.machines.retain(|name, _| name == "m0");
    swarm.declare(&counter);
    swarm.start_all();
    swarm.run_for(secs(5));
    swarm.crash(0);
    swarm.loss = 1.0;
    (1..8).for_each(|at| swarm.write(at, &counter, 1));
    swarm.run_for(secs(60));
    swarm.loss = 0.0;
    swarm.converge("counter");
    assert_eq!(swarm.read(3, &counter), 7);
}

#[test]
fn a_newcomer_with_another_type_is_refused_with_both_names() {
    let limit = declare("limit", LwwRegister::new(1.5));
    let mut swarm = swarm_of(3, 1, &limit);
    swarm.crash(2);
    swarm.run_for(secs(5));
    let mut other = Swarm::new(3, 2);
    other.clock = swarm.clock.clone();
    other.declare(&declare("limit", GCounter::new()));
    other.start(2);
    (swarm.machines[2], swarm.failures) = (other.machines[2].take(), Some(Vec::new()));
    swarm.run_for(secs(5));
    let [(2, failure)] = &swarm.failures.unwrap()[..] else { panic!("only the newcomer fails") };
    let text = failure.to_string();
    assert!(text.contains("`limit` is a `GCounter` here"), "{text}");
    assert!(text.contains("but a `LwwRegister<f64>` on machine `m"), "{text}");
}

#[test]
fn a_register_is_set_as_json_and_shows_who_has_it() {
    let (limit, count) = (declare("limit", LwwRegister::new(1u8)), declare("n", GCounter::new()));
    let mut swarm = swarm_of(3, 1, &limit.zip(&count));
    swarm.sides[2] = 1;
    let replicas = swarm.replicas(0).clone();
    assert_eq!(replicas.set_json("limit", &json!(7)).unwrap().lack, ["m1", "m2"]);
    swarm.run_for(secs(1));
    let report = replicas.get_json("limit").unwrap();
    assert_eq!((report.value, &report.kind[..]), (json!(7), "LwwRegister<u8>"));
    assert_eq!((report.have, report.lack), (vec!["m0".into(), "m1".into()], vec!["m2".into()]));

    for (id, value, text) in [
        ("limit", json!(300), "give the JSON of a `u8`"),
        ("n", json!(1), "variable `n`: only a register or a flag can be set"),
        ("limt", json!(1), "this flow has `limit`, `n`"),
    ] {
        let error = replicas.set_json(id, &value).unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
    assert_eq!(swarm.read(0, &limit), 7);
}

#[test]
fn a_value_past_the_limit_is_refused_by_name() {
    let text = declare("text", LwwRegister::new(String::new()));
    let mut swarm = swarm_of(2, 1, &text);
    let huge = "x".repeat(5 << 20);
    assert!(swarm.replicas(0).set_json("text", &json!(huge)).is_err());
    swarm.failures = Some(Vec::new());
    swarm.write(0, &text, huge);
    swarm.run_for(secs(1));
    let failure = swarm.failures.unwrap()[0].1.to_string();
    assert!(failure.contains("variable `text`: a part of it has 524"), "{failure}");
}

#[test]
fn garbled_and_senseless_frames_are_refused_and_change_nothing() {
    let set = declare("set", OrSet::<u8>::new());
    let mut swarm = swarm_of(2, 1, &set);
    swarm.write(0, &set, 1);
    let kind = set.declaration.kind_tag();
    let about = |step| Message::About { id: "set".into(), kind, step };
    let messages = [
        about(Step::Buckets { salt: 0, sums: Vec::new() }),
        about(Step::Have { salt: 0, bits: 200, buckets: vec![(9, Vec::new())] }),
        about(Step::Parts { is_news: true, parts: vec![Bytes::from_static(b"\xc1")] }),
        Message::Chunk { message: 0, index: 2, count: 2, bytes: Bytes::from_static(b"x") },
    ];
    let gossip = swarm.machines[0].as_mut().unwrap();
    for frame in messages.iter().flat_map(|message| message.encode(999, 0)) {
        assert!(gossip.handle_frame("m1", &frame).is_err());
        for cut in 0..frame.len() {
            assert!(gossip.handle_frame("m1", &frame.body.slice(..cut).into()).is_err());
        }
    }
    assert!(gossip.take_failure().is_none());
    assert_eq!(swarm.read(0, &set), [1].into());
}

#[test]
fn mutated_messages_with_a_right_checksum_panic_no_machine() {
    let (mut swarm, mut messages) = (writers(4), Vec::new());
    (swarm.loss, swarm.jitter) = (0.3, millis(20));
    for _ in 0..150 {
        swarm.run_for(millis(10));
        let bodies = swarm.flights.values().flatten().map(|(.., frame)| frame.body[5..].to_vec());
        messages.extend(bodies.filter(|body| body.len() <= 255));
    }
    let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..40 {
        let mut input = Vec::new();
        for _ in 0..50 {
            let mut message = messages[rng.usize(..messages.len())].clone();
            let at = rng.usize(..message.len());
            match rng.u8(..4) {
                0 => message.truncate(at),
                1 => message.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
                _ => message[at] = rng.u8(..),
            }
            input.push(message.len() as u8);
            input.extend(message);
        }
        taken += fuzz(&input);
    }
    assert!((100..1900).contains(&taken), "{taken} of 2,000 were taken");
}
