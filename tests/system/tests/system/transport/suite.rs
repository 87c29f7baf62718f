//! What every transport does.

use bytes::Bytes;
use rhea_core::strategy::{Frame, Identity, Lane};
use rhea_system_tests::carrier::Carrier;
use rhea_system_tests::on_each_carrier;

use super::end::{End, FLOW, assert_says, until};

on_each_carrier!(
    all_pairs_meet_whoever_starts_first,
    a_window_of_frames_arrives_whole_and_in_order,
    a_restarted_machine_is_reached_again,
    closing_sends_what_is_queued,
    an_urgent_frame_overtakes_bulk,
    names_stay_text,
    two_flows_do_not_meet,
    an_unlisted_machine_joins,
    an_overlong_name_is_refused,
);

async fn all_pairs_meet_whoever_starts_first(carrier: Carrier) {
    for order in [["a", "b", "hub1", "hub2"], ["hub2", "hub1", "b", "a"]] {
        let config = carrier.config(&["hub1", "hub2"], &["a", "b"]);
        let mut ends = Vec::new();
        for name in order {
            ends.push(End::open(&carrier, &config, name).await);
        }
        for (index, end) in ends.iter().enumerate() {
            for other in &ends[..index] {
                end.meet(other).await;
            }
            until("a connection is announced", || end.record().connections > 0).await;
        }
    }
}

async fn a_window_of_frames_arrives_whole_and_in_order(carrier: Carrier) {
    let config = carrier.config(&["hub"], &["a", "b"]);
    let a = End::open(&carrier, &config, "a").await;
    let receivers =
        [End::open(&carrier, &config, "hub").await, End::open(&carrier, &config, "b").await];
    let capacity = a.connection.capacity();
    assert!(!a.send("hub", Lane::Bulk, &vec![0; capacity.frame_bytes + 1]));
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    for receiver in &receivers {
        a.meet(receiver).await;
        let (mut sent, mut bytes) = (Vec::new(), 0);
        let mut len = capacity.frame_bytes;
        while sent.len() < capacity.frames_in_flight && bytes + len <= capacity.bytes_in_flight {
            let mut whole = vec![0; len];
            random.fill(&mut whole);
            whole[0] = 0;
            let mut body = Bytes::from(whole.clone());
            let head = body.split_to(random.usize(..=len.min(40)));
            assert!(a.connection.send(&receiver.name, Lane::Bulk, Frame { head, body }));
            sent.push(whole);
            bytes += len;
            len = if random.bool() {
                random.usize(1..100)
            } else {
                random.usize(1..=capacity.frame_bytes)
            };
        }
        let got = || {
            let record = receiver.record();
            let frames = record.frames.iter().filter(|(_, frame)| frame[0] == 0);
            frames.map(|(_, frame)| frame.clone()).collect::<Vec<_>>()
        };
        until("the window arrives", || got().len() >= sent.len()).await;
        assert!(got() == sent);
    }
}

async fn a_restarted_machine_is_reached_again(carrier: Carrier) {
    let config = carrier.config(&["hub"], &["a", "b"]);
    let mut ends = Vec::new();
    for name in ["hub", "a", "b"] {
        ends.push(End::open(&carrier, &config, name).await);
    }
    for _ in 0..ends.len() {
        ends[0].meet(&ends[1]).await;
        ends[0].meet(&ends[2]).await;
        let stopped = ends.remove(0);
        stopped.connection.close().await;
        ends.push(End::open(&carrier, &config, &stopped.name).await);
    }
    ends[1].meet(&ends[2]).await;
}

async fn closing_sends_what_is_queued(carrier: Carrier) {
    let config = carrier.config(&["hub"], &["a"]);
    let (hub, a) =
        (End::open(&carrier, &config, "hub").await, End::open(&carrier, &config, "a").await);
    a.meet(&hub).await;
    for _ in 0..10 {
        assert!(a.send("hub", Lane::Bulk, &[7; 5000]) && a.send("hub", Lane::Urgent, b"bye"));
    }
    a.connection.close().await;
    assert!(!a.send("hub", Lane::Urgent, b"late"));
    let counts = || (hub.senders_of(&[7; 5000]).len(), hub.senders_of(b"bye").len());
    until("the last frames arrive", || counts() == (10, 10)).await;
}

async fn an_urgent_frame_overtakes_bulk(carrier: Carrier) {
    let config = carrier.config(&["hub"], &["a"]);
    let (hub, a) =
        (End::open(&carrier, &config, "hub").await, End::open(&carrier, &config, "a").await);
    a.meet(&hub).await;
    // Filling the queue also shows that it is bounded.
    let bulk = Frame::from(Bytes::from(vec![1; 40_000]));
    let queued = (0..100_000).take_while(|_| a.connection.send("hub", Lane::Bulk, bulk.clone()));
    let queued = queued.count();
    assert!((100..100_000).contains(&queued), "{queued} frames were queued");
    assert!(a.send("hub", Lane::Urgent, b"stop"));
    until("the urgent frame arrives", || !hub.senders_of(b"stop").is_empty()).await;
    let record = hub.record();
    let before = record.frames.iter().take_while(|(_, frame)| frame != b"stop");
    let ahead = before.filter(|(_, frame)| frame.len() == bulk.len()).count();
    assert!(ahead < queued, "all {queued} bulk frames went first");
}

async fn names_stay_text(carrier: Carrier) {
    let names = ["hub/#", "+", "**", "$* å?"];
    let config = carrier.config(&names[..1], &names[1..]);
    let mut ends = Vec::new();
    for name in names {
        let identity = Identity::new("plant/+/** #1", name, &config);
        ends.push(End::try_open(&carrier, identity).await.unwrap());
    }
    for end in &ends[1..] {
        ends[0].meet(end).await;
    }
    ends[1].meet(&ends[2]).await;
    assert!(ends[0].send("**", Lane::Bulk, b"private"));
    for end in &ends[1..] {
        ends[0].reach(end).await;
        assert_eq!(end.senders_of(b"private").len(), usize::from(end.name == "**"));
    }
}

async fn two_flows_do_not_meet(carrier: Carrier) {
    let config = carrier.config(&["hub"], &["a"]);
    let (hub, a) =
        (End::open(&carrier, &config, "hub").await, End::open(&carrier, &config, "a").await);
    let stranger = End::try_open(&carrier, Identity::new("other", "a", &config)).await.unwrap();
    match carrier.distribution {
        "mqtt" => until("the stranger connects", || stranger.record().connections == 2).await,
        _ => stranger.told(&["`hub`", "flow"]).await,
    }
    for _ in 0..3 {
        stranger.send("hub", Lane::Urgent, b"foreign");
        stranger.send("hub", Lane::Bulk, b"foreign");
        a.meet(&hub).await;
    }
    assert!(hub.senders_of(b"foreign").is_empty() && stranger.record().frames.is_empty());
}

async fn an_unlisted_machine_joins(carrier: Carrier) {
    let config = carrier.config(&["hub"], &["a"]);
    let (hub, a) =
        (End::open(&carrier, &config, "hub").await, End::open(&carrier, &config, "a").await);
    let newcomer = End::open(&carrier, &config, "robot-17").await;
    newcomer.meet(&hub).await;
    newcomer.meet(&a).await;
}

async fn an_overlong_name_is_refused(carrier: Carrier) {
    let (config, name) = (carrier.config(&["hub"], &[]), "é".repeat(100));
    let error = End::try_open(&carrier, Identity::new(FLOW, &name, &config)).await.err().unwrap();
    assert_says(&error.to_string(), &["machine name", "too long"]);
}
