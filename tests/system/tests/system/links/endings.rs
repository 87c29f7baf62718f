//! Who stays for whom, and what is said of a stream that ends early.

use rhea::prelude::*;

use super::control::started;
use super::fleet::plain_config;
use super::kit::{Feed, Log, crossing};

const BOTH: &[&str] = &["server", "edge"];

#[test]
fn a_relay_with_no_node_outlasts_an_outage() {
    let machines = ["server", "edge", "hub"];
    let (feed, mut config) = (Feed::<u8>::replayable(), plain_config(&machines));
    config.machines.get_mut("hub").unwrap().address = Some("127.0.0.1:7447".into());
    let mut fleet = started(&machines, &crossing(&feed.stream(), &config).0);
    fleet.run_for(secs(5));
    BOTH.iter().for_each(|machine| fleet.partition("hub", machine));
    fleet.run_for(hours(1));
    assert!(fleet.outcome("hub").is_none());
    BOTH.iter().for_each(|machine| fleet.repair("hub", machine));
    fleet.run_for(secs(5));
    feed.complete();
    assert!(fleet.run_to_end(secs(5)));
}

#[test]
fn the_receiver_says_why_its_stream_ends_early() {
    let log = Log::capture();
    for has_crashed in [false, true] {
        let feed = Feed::replayable();
        let (flow, stored) = crossing(&feed.stream(), &plain_config(BOTH));
        let mut fleet = started(BOTH, &flow);
        feed.push([1]);
        assert!(fleet.run_until(secs(1), |_| stored.count() == 1));
        let said = if has_crashed {
            fleet.crash("edge");
            fleet.stop("server");
            "link `readings -> store` is cut short: what machine `edge` had not delivered"
        } else {
            fleet.stop("edge");
            "machine `edge` has stopped, so link `readings -> store` ends early"
        };
        assert!(fleet.run_until(secs(10), |fleet| fleet.outcome("server").is_some()));
        log.expect(said);
    }
}
