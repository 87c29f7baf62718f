//! Planning, liveness and endings, where virtual time makes the result exact.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bytes::Bytes;
use rhea::adapter::End;
use rhea::config::Config;
use rhea::prelude::*;
use rhea::simulation::{Conditions, Recorder, Simulation};
use rhea::testing::Script;

use super::fleet::{Fleet, plain_config};
use super::kit::{Feed, Log, crossing};

const BOTH: &[&str] = &["server", "edge"];

pub fn started(machines: &[&str], flow: &Flow) -> Simulation {
    let mut fleet = Simulation::new(1);
    machines.iter().for_each(|machine| fleet.start(machine, flow).unwrap());
    fleet
}

fn state(fleet: &Simulation, seen_from: &str, of: &str) -> String {
    fleet.status(seen_from).machines.into_iter().find(|machine| machine.name == of).unwrap().state
}

/// A node named `detect` that either of `a` and `b` could run, between `edge` and `server`.
fn with_a_choice(feed: &Feed<u32>) -> (Flow, Recorder<u32>) {
    let mut config = plain_config(&["server", "edge", "a", "b"]);
    for name in ["a", "b"] {
        config.machines.get_mut(name).unwrap().skills.push("gpu".into());
    }
    let stored = Recorder::new();
    let detected = feed.stream().on("edge").map(|n| n + 1).needs("gpu").name("detect");
    (Flow::new("choice", [detected.sink(stored.clone())]).config(config), stored)
}

#[test]
fn a_free_node_goes_to_the_machine_that_is_measured_nearer() {
    for (near, far) in [("a", "b"), ("b", "a")] {
        let mut fleet = started(&["b", "a", "edge", "server"], &with_a_choice(&Feed::live()).0);
        fleet.set_conditions(Conditions::default().delay(millis(20)));
        fleet.set_conditions_between("edge", near, Conditions::default().delay(millis(2)));
        fleet.run_for(secs(1));
        let status = fleet.status(far);
        assert_eq!((status.epoch, &*status.node("detect").unwrap().machine), (1, near));
        let edge = status.machines.iter().find(|machine| machine.name == "edge").unwrap();
        assert_eq!((edge.rtt_ms[near], edge.rtt_ms[far]), (4.0, 40.0));
    }
}

#[test]
fn an_absent_machine_gets_no_free_node_and_has_the_plan_when_it_appears() {
    let log = Log::capture();
    for (present, absent) in [("a", "b"), ("b", "a")] {
        let feed = Feed::replayable();
        let (flow, stored) = with_a_choice(&feed);
        let mut fleet = started(&["server", "edge", present], &flow);
        feed.push([1]);
        fleet.run_for(secs(4));
        assert_eq!(stored.items(), [2]);
        assert_eq!(fleet.status("server").node("detect").unwrap().machine, present);
        assert_eq!(state(&fleet, "server", absent), "down");
        log.expect(&format!("waiting for machine `{absent}`"));

        fleet.start(absent, &flow).unwrap();
        fleet.run_for(secs(1));
        assert_eq!(fleet.status(absent).nodes, fleet.status("server").nodes);
        feed.complete();
        assert!(fleet.run_to_end(secs(1)));
    }
}

#[test]
fn the_work_runs_beside_the_source_however_late_that_starts() {
    let stored = Recorder::new();
    let few = Stream::from_iter(0..1000).on("edge").filter(|n| n % 100 == 0).name("few");
    let flow = Flow::new("late", [few.hint_selectivity(0.01).sink(stored.clone())]);
    let flow = flow.config(plain_config(BOTH));
    for [first, second] in [["server", "edge"], ["edge", "server"]] {
        let mut fleet = started(&[first], &flow);
        fleet.run_for(minutes(10));
        fleet.start(second, &flow).unwrap();
        assert!(fleet.run_to_end(secs(1)));
        assert_eq!(fleet.outcome("server").unwrap().unwrap().links[0].items, 10, "{first} first");
    }
}

#[test]
fn a_machine_with_another_program_is_named_on_both_sides_and_refused() {
    let log = Log::capture();
    let program =
        |count, config: &Config| crossing(&Stream::from_iter(0..9).on("edge").take(count), config);
    let (config, mut json) = (plain_config(BOTH), plain_config(BOTH));
    json.strategies.serializer = "json".into();
    let (flow, stored) = program(3, &config);
    let mut fleet = started(&["server"], &flow);
    for (other, difference) in [
        (program(4, &config).0, "node `readings` is `take(4)` on `edge` but `take(3)` on `server`"),
        (program(3, &json).0, "the serializer is `json` on `edge` but `msgpack` on `server`"),
        (flow.clone().version("2"), "the program's version is `2` on `edge`"),
    ] {
        fleet.start("edge", &other).unwrap();
        fleet.run_for(secs(1));
        let failure = fleet.outcome("edge").unwrap().unwrap_err();
        assert!(failure.is_refusal() && failure.status().epoch == 0);
        let text = failure.to_string();
        assert!(text.contains(difference) && text.contains("\nhelp: run the same"), "{text}");
        assert_eq!(state(&fleet, "server", "edge"), "mismatched");
    }
    log.expect("machine `edge` runs another flow, and takes no part: node `readings` is `take(3)`");
    fleet.start("edge", &flow).unwrap();
    assert!(fleet.run_to_end(secs(1)));
    assert_eq!(stored.items(), [0, 1, 2]);
}

#[test]
fn items_flow_without_the_coordinator_and_its_next_run_adopts_the_plan() {
    let (feed, stored) = (Feed::replayable(), Recorder::new());
    let mut config = plain_config(&["planner", "edge", "server", "a", "b"]);
    ["a", "b"]
        .iter()
        .for_each(|name| config.machines.get_mut(*name).unwrap().skills.push("gpu".into()));
    let detected = feed.stream().on("edge").map(|n: u8| n).needs("gpu").name("detect");
    let flow = Flow::new("away", [detected.sink(stored.clone()).on("server")]).config(config);
    let mut fleet = started(&["planner", "edge", "server", "a", "b"], &flow);
    fleet.set_conditions_between("edge", "a", Conditions::default().delay(millis(50)));
    fleet.run_for(secs(2));
    fleet.crash("planner");
    feed.push([1]);
    fleet.set_conditions_between("edge", "a", Conditions::default());
    fleet.set_conditions_between("edge", "b", Conditions::default().delay(millis(50)));
    fleet.run_for(minutes(1));
    assert_eq!(stored.items(), [1]);

    fleet.restart("planner").unwrap();
    fleet.run_for(secs(2));
    let status = fleet.status("planner");
    assert_eq!((&*status.node("detect").unwrap().machine, status.nodes[2].items_in), ("b", 1));
    feed.complete();
    assert!(fleet.run_to_end(secs(1)));
}

#[test]
fn of_two_plans_made_apart_the_younger_gives_way() {
    let feed = Feed::live();
    let (flow, stored) = with_a_choice(&feed);
    let mut fleet = started(&["server", "edge", "a", "b"], &flow);
    fleet.set_conditions_between("edge", "a", Conditions::default().delay(millis(50)));
    fleet.run_for(secs(5));
    ["server", "b"].iter().for_each(|other| fleet.partition("edge", other));
    fleet.crash("a");
    fleet.restart("edge").unwrap();
    fleet.run_for(secs(5));
    assert_eq!(fleet.status("edge").node("detect").unwrap().machine, "a");
    ["server", "b"].iter().for_each(|other| fleet.repair("edge", other));
    fleet.run_for(secs(15));
    let failure = fleet.outcome("edge").unwrap().unwrap_err();
    assert!(failure.is_refusal() && failure.to_string().contains("different plans"), "{failure}");
    fleet.restart("edge").unwrap();
    feed.push([1]);
    fleet.run_for(secs(1));
    assert_eq!(stored.items(), [2]);
}

#[test]
fn a_silent_machine_is_down_within_seconds_and_an_idle_flow_sends_only_heartbeats() {
    let log = Log::capture();
    let mut fleet = started(BOTH, &crossing(&Feed::<u8>::live().stream(), &plain_config(BOTH)).0);
    fleet.run_for(secs(10));
    let before = fleet.bytes_sent();
    fleet.run_for(secs(100));
    assert!(fleet.bytes_sent() - before <= 14_000, "{} bytes", fleet.bytes_sent() - before);

    fleet.set_conditions(Conditions::default().loss(0.1));
    assert!(!fleet.run_until(minutes(30), |fleet| state(fleet, "server", "edge") != "up"));
    fleet.partition("edge", "server");
    assert!(fleet.run_until(millis(3001), |fleet| state(fleet, "server", "edge") == "down"));
    fleet.run_for(hours(1));
    log.expect("machine `edge` is down; waiting for it");
    fleet.repair("edge", "server");
    assert!(fleet.run_until(secs(3), |fleet| state(fleet, "server", "edge") == "up"));
}

#[test]
fn nobody_hangs_when_all_after_the_end_is_lost() {
    let (flow, stored) = crossing(&Stream::from_iter(1..=5), &plain_config(BOTH));
    let mut fleet = started(BOTH, &flow);
    let is_cut = Arc::new(AtomicBool::new(false));
    let cut = is_cut.clone();
    fleet.meddle(move |_, _, frame| if cut.load(SeqCst) { vec![] } else { vec![frame] });
    assert!(fleet.run_until(secs(1), |_| stored.end().is_some()));
    is_cut.store(true, SeqCst);
    assert!(fleet.run_to_end(minutes(2)));
    BOTH.iter().for_each(|machine| drop(fleet.outcome(machine).unwrap().unwrap()));
}

#[test]
fn a_live_stream_goes_on_across_a_stop_of_either_end_and_loses_nothing() {
    let log = Log::capture();
    let feed = Feed::live();
    let (flow, stored) = crossing(&feed.stream(), &plain_config(BOTH));
    let mut fleet = started(BOTH, &flow);
    fleet.set_conditions(Conditions::default().delay(millis(30)));
    for n in 0..400 {
        match n {
            100 => fleet.stop("server"),
            200 => fleet.restart("server").unwrap(),
            _ => {}
        }
        feed.push([n]);
        fleet.run_for(millis(10));
    }
    fleet.stop("edge");
    fleet.run_for(minutes(5));
    assert_eq!(fleet.outcome("edge").unwrap().unwrap().links[0].dropped, 0);
    assert!(fleet.outcome("server").is_none());
    log.expect("machine `edge` has stopped; waiting for it to come back");

    fleet.restart("edge").unwrap();
    feed.push([400]);
    fleet.run_for(secs(1));
    log.expect("link `readings -> store` has a gap");
    fleet.stop("edge");
    fleet.run_for(secs(1));
    fleet.stop("server");
    assert!(fleet.run_to_end(millis(1)));
    assert_eq!((stored.items(), stored.end()), (Vec::from_iter(0..=400), Some(End::Stop)));
}

#[test]
fn a_receiver_that_crashed_fails_a_replayable_stream_and_never_sees_a_live_item_twice() {
    let log = Log::capture();
    for (feed, is_live) in [(Feed::replayable(), false), (Feed::live(), true)] {
        let (flow, stored) = crossing(&feed.stream(), &plain_config(BOTH));
        let mut fleet = started(BOTH, &flow);
        feed.push([1]);
        assert!(fleet.run_until(secs(1), |_| stored.count() == 1));
        fleet.crash("server");
        fleet.run_for(secs(5));
        feed.push([2]);
        feed.complete();
        fleet.restart("server").unwrap();
        assert!(fleet.run_to_end(secs(1)));
        for machine in BOTH {
            let outcome = fleet.outcome(machine).unwrap();
            assert_eq!(outcome.is_ok(), is_live, "{outcome:?}");
            assert!(outcome.err().is_none_or(|it| it.to_string().contains("`server` restarted")));
        }
        if is_live {
            assert_eq!(stored.items(), [1, 2]);
            log.expect("link `readings -> store` has a gap: machine `server` restarted");
        } else {
            assert_eq!(stored.items(), [1], "the middle of a stream is not a stream");
        }
    }
}

#[test]
fn a_link_that_is_down_holds_time_back_unless_it_is_given_up() {
    for (give_up_after, expected) in [(None, vec![]), (Some(secs(5)), vec![2])] {
        let (near, far, stored) = (Feed::live(), Feed::live(), Recorder::new());
        let timed = |feed: &Feed<i64>, machine| {
            feed.stream()
                .on(machine)
                .event_time(|&at| Timestamp::from_secs(at), secs(0))
                .on(machine)
        };
        let both = timed(&near, "server").merge(timed(&far, "edge")).on("server");
        let counts = both.window(Window::tumbling(secs(10))).aggregate(agg::count()).on("server");
        let mut config = plain_config(BOTH);
        config.links.give_up_after = give_up_after;
        config.strategies.optimizers = vec!["placement".into()];
        let sink = counts.map(|window| window.value).sink(stored.clone());
        let mut fleet = started(BOTH, &Flow::new("held", [sink]).config(config));
        near.push([1, 15]);
        far.push([2]);
        fleet.run_for(secs(1));
        fleet.partition("edge", "server");
        fleet.run_for(secs(10));
        assert_eq!(stored.items(), expected);
    }
}

#[test]
fn an_item_past_max_item_fails_its_stream_after_those_ahead_of_it() {
    let mut config = plain_config(BOTH);
    config.links.max_item = 1000;
    let sizes =
        Stream::from_iter([900, 1000, 900, 2000, 900].map(|size| Bytes::from(vec![0; size])));
    let (flow, stored) = crossing(&sizes, &config);
    let mut fleet = started(BOTH, &flow);
    assert!(fleet.run_to_end(secs(1)));
    let text = fleet.outcome("edge").unwrap().unwrap_err().to_string();
    assert!(text.starts_with("node `readings`") && text.contains("raise `max_item`"), "{text}");
    assert_eq!(stored.count(), 3);
}

#[test]
fn on_a_slow_path_bulk_links_share_fairly_and_hold_no_command_up() {
    const BANDWIDTH: u64 = 1_000_000;
    let bulk = |name: &str| {
        let blocks = Stream::from_iter((0..400).map(|_| Bytes::from(vec![0; 50_000])));
        blocks.on("edge").sink(Recorder::new()).on("server").name(name)
    };
    let (commands, obeyed) = (Feed::live(), Recorder::new());
    let latest = commands.stream().on("edge").delivery(Delivery::Latest).sink(obeyed.clone());
    let mut config = plain_config(BOTH);
    config.limits.batch_items = 1;
    let mut fleet =
        started(BOTH, &Flow::new("busy", [bulk("x"), bulk("y"), latest]).config(config));
    fleet.set_conditions(Conditions::default().delay(millis(10)).bandwidth(BANDWIDTH));
    fleet.run_for(secs(2));
    for n in 1..=20 {
        commands.push([n]);
        assert!(fleet.run_until(millis(150), |_| obeyed.count() == n), "command {n} was held up");
        fleet.run_for(millis(300));
    }
    let status = fleet.status("server");
    let [x, y] = ["x", "y"].map(|name| status.node(name).unwrap().items_in);
    assert!(x.abs_diff(y) <= 3, "{x} against {y}");
    let used = (x + y) as f64 * 50_000.0 / (BANDWIDTH as f64 * fleet.elapsed().as_secs_f64());
    assert!(used > 0.9, "only {used} of the bandwidth carried items");
}

#[test]
fn a_diamond_across_machines_stretches_instead_of_deadlocking() {
    let mut config = plain_config(BOTH);
    (config.links.max_backlog, config.limits.batch_items) = (1000, 64);
    config.strategies.optimizers = vec!["placement".into()];
    let (numbers, stored) = (Stream::from_iter(0..60_000).on("edge"), Recorder::new());
    let gaps = numbers.zip(numbers.skip(50_000).on("edge")).on("server").map(|(a, b)| b - a);
    let mut fleet =
        started(BOTH, &Flow::new("diamond", [gaps.sink(stored.clone())]).config(config));
    fleet.set_conditions(Conditions::default().loss(0.05));
    assert!(fleet.run_to_end(minutes(10)));
    assert_eq!(stored.items(), [50_000; 10_000]);
}

#[test]
fn latest_bounds_age_without_agreeing_clocks() {
    for (delay, expected) in [(millis(300), vec![1]), (millis(1100), vec![])] {
        let feed = Feed::live();
        let (flow, obeyed) =
            crossing(&feed.stream().delivery(Delivery::Latest), &plain_config(BOTH));
        for [first, second] in [["server", "edge"], ["edge", "server"]] {
            let (mut fleet, before) = (started(&[first], &flow), obeyed.count());
            fleet.run_for(hours(1));
            fleet.start(second, &flow).unwrap();
            fleet.run_for(secs(1));
            fleet.set_conditions(Conditions::default().delay(delay));
            feed.push([1]);
            fleet.run_for(secs(10));
            assert_eq!(obeyed.items()[before..], expected, "{first} first");
        }
    }
}

#[test]
fn a_stop_ends_by_its_deadline_though_a_sink_hangs() {
    let (flow, stored) = crossing(&Stream::from_iter(0..100_000), &plain_config(BOTH));
    stored.freeze();
    let mut fleet = started(BOTH, &flow);
    fleet.run_for(secs(1));
    fleet.stop("server");
    assert!(fleet.run_until(secs(10), |fleet| fleet.outcome("server").is_some()));
    let failure = fleet.outcome("server").unwrap().unwrap_err();
    assert!(failure.error().cause().starts_with("the stop did not finish in time"), "{failure}");
    let status = failure.status();
    let dropped = status.nodes.iter().map(|node| node.dropped).sum::<u64>();
    assert_eq!(dropped + status.links[0].dropped, 100_000);
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let run = |seed| {
        let (flow, _) = crossing(&Stream::from_iter(0..20_000), &plain_config(BOTH));
        let mut fleet = Simulation::new(seed);
        fleet
            .set_conditions(Conditions::default().loss(0.2).reordering(millis(9)).duplication(0.1));
        (&mut fleet as &mut dyn Fleet).start_all(BOTH, &flow);
        assert!(fleet.run_to_end(minutes(1)));
        (fleet.elapsed(), fleet.bytes_sent())
    };
    assert_eq!(run(5), run(5));
    assert_ne!(run(5), run(6));
}

#[test]
fn one_process_runs_every_machine_with_real_links_and_the_configured_distances() {
    let mut config = plain_config(BOTH);
    config.strategies.distribution = "zenoh".into();
    config.rtt.push(rhea::config::Rtt::new("edge", "server", millis(40)));
    let (flow, stored) = crossing(&Stream::from_iter(0..100_000), &config);
    let status = flow.run().unwrap();
    assert_eq!(stored.items(), Vec::from_iter(0..100_000));
    assert!(status.links[0].items == 100_000 && status.links[0].bytes > 300_000, "{status:?}");
    assert_eq!(status.machines[0].rtt_ms["server"], 40.0);

    let failing = Script::new([(secs(0), 1)]).fail(secs(0), "a bad row").cold();
    let (flow, stored) = crossing(&failing, &config);
    assert_eq!((flow.run().unwrap_err().error().cause(), stored.items()), ("a bad row", vec![1]));
}

#[tokio::test]
async fn a_stop_of_one_process_drains_its_live_links() {
    let feed = Feed::live();
    let (flow, stored) = crossing(&feed.stream(), &plain_config(BOTH));
    feed.push(0..5000);
    let running = flow.start().await.unwrap();
    while !feed.is_read() {
        tokio::task::yield_now().await;
    }
    running.stop();
    running.wait().await.unwrap();
    assert_eq!((stored.items(), stored.end()), (Vec::from_iter(0..5000), Some(End::Stop)));
}
