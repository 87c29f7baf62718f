//! A changed program keeps the state that fits it, and is refused the rest by name.

use std::path::Path;

use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::{Data, RunError, Terminal};
use serde::{Deserialize, Serialize};

use super::{alone, args, emitted, feed, run_until};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Total {
    sum: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct WithDefault {
    sum: u32,
    #[serde(default)]
    count: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Without {
    sum: u32,
    count: u32,
}

/// Each version keeps a running total, and the numbers that it has seen.
fn program(directory: &Path, input: &[u32], total: impl Fn(&Stream<u32>) -> Stream<u32>) -> Flow {
    let totals = total(&feed(input.to_vec()).distinct().name("seen"));
    let sink = totals.sink(files::jsonl(directory.join("out.jsonl"))).name("out");
    Flow::new("totals", [sink]).config(alone(directory))
}

fn summing<S: Data + Default>(sum: fn(&mut S) -> &mut u32) -> impl Fn(&Stream<u32>) -> Stream<u32> {
    move |numbers| {
        let add = move |mut total: S, n| {
            *sum(&mut total) += n;
            total
        };
        numbers.scan(S::default(), add).name("total").map(move |mut total| *sum(&mut total))
    }
}

/// Returns the output once `count` numbers are taken in.
async fn run(flow: Flow, count: u64, directory: &Path) -> Result<String, RunError> {
    run_until(flow, emitted("feed", count)).await?;
    Ok(std::fs::read_to_string(directory.join("out.jsonl")).unwrap().replace('\n', " "))
}

async fn after_the_first_version() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let first = program(directory.path(), &[1, 2], summing(|it: &mut Total| &mut it.sum));
    assert_eq!(run(first, 2, directory.path()).await.unwrap(), "1 3 ");
    directory
}

#[tokio::test(flavor = "multi_thread")]
async fn a_field_with_a_default_and_a_new_node_keep_the_state_and_can_be_taken_back() {
    let directory = after_the_first_version().await;
    let at = directory.path();
    let second = program(at, &[2, 4, 100], |numbers| {
        summing(|it: &mut WithDefault| &mut it.sum)(&numbers.filter(|n| *n < 100))
    });
    second.clone().args(args(true, &[])).run().unwrap();
    assert_eq!(run(second, 3, at).await.unwrap(), "1 3 7 ");
    let first = program(at, &[4, 5], summing(|it: &mut Total| &mut it.sum));
    assert_eq!(run(first, 2, at).await.unwrap(), "1 3 7 12 ");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_does_not_fit_is_refused_by_name_and_nothing_is_lost() {
    let directory = after_the_first_version().await;
    let at = directory.path();
    let misfits = [
        (program(at, &[], summing(|it: &mut Without| &mut it.sum)), "`count` is new, and has no"),
        (
            program(at, &[], |s| s.scan(0, |a, b| a + b).name("total")),
            "was a struct, and is now `u32`",
        ),
        (program(at, &[], |s| s.skip(3).name("total")), "that of `scan`, and it is now `skip(3)`"),
        (program(at, &[], Stream::clone), "is no durable node of this machine now"),
    ];
    for (flow, why) in misfits {
        let checked = flow.clone().args(args(true, &[])).run().unwrap_err();
        let started = run(flow.clone(), 1, at).await.unwrap_err();
        for error in [checked, started] {
            let text = error.to_string();
            assert!(error.is_refusal() && text.contains(why), "{text}");
            assert!(text.contains("node `total`") && !text.contains("`seen`"), "{text}");
        }
        for discard in ["total", "misfits", "all"] {
            flow.clone().args(args(true, &[discard])).run().unwrap();
        }
        assert!(flow.args(args(true, &["seen"])).run().is_err());
    }
    let first = program(at, &[2, 4], summing(|it: &mut Total| &mut it.sum));
    assert_eq!(run(first, 2, at).await.unwrap(), "1 3 7 ");
}

#[tokio::test(flavor = "multi_thread")]
async fn discarding_gives_up_just_what_is_named() {
    for (discard, output) in [("misfits", "1 3 4 "), ("total", "1 3 4 "), ("all", "2 6 ")] {
        let directory = after_the_first_version().await;
        let changed = program(directory.path(), &[2, 4], summing(|it: &mut Without| &mut it.sum));
        let outcome = run(changed.args(args(false, &[discard])), 2, directory.path()).await;
        assert_eq!(outcome.unwrap(), output, "{discard}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn another_flow_cannot_take_over_a_state_dir() {
    let directory = after_the_first_version().await;
    let other = Flow::new("other", [feed([1]).for_each(drop)]).config(alone(directory.path()));
    let error = run_until(other, |_| false).await.unwrap_err().to_string();
    assert!(error.contains("that of the flow `totals` on `robot`, not of `other`"), "{error}");
}

const FLEET: &str = "coordinator = 'server'\n[links]\ndelivery = 'durable'\n\
                     [machines.server]\nstate_dir = 's'\n[machines.robot]\nstate_dir = 'r'";

fn uplink<T: Data>(name: &str, item: fn(u32) -> T, stored: &Recorder<T>) -> Terminal {
    let ticks = Stream::interval(secs(1)).name(format!("{name} ticks")).on("robot");
    let items = ticks.map(move |n| item(n as u32)).name(name).on("robot");
    items.sink(stored.clone()).name(format!("{name} store")).on("server")
}

#[test]
fn a_machine_that_missed_an_upgrade_delivers_what_still_fits_and_keeps_the_rest() {
    let flow = |version, sinks: [Terminal; 2]| {
        Flow::new("fleet", sinks).version(version).config(rhea::config::parse(FLEET).unwrap())
    };
    let (old_totals, old_levels) = (Recorder::new(), Recorder::new());
    let old = flow(
        "1",
        [uplink("totals", |sum| Total { sum }, &old_totals), uplink("levels", |n| n, &old_levels)],
    );
    let (totals, texts) = (Recorder::new(), Recorder::new());
    let with_default = |sum| WithDefault { sum, count: 1 };
    let new = flow(
        "2",
        [uplink("totals", with_default, &totals), uplink("levels", |n| n.to_string(), &texts)],
    );

    let mut fleet = Simulation::new(2);
    fleet.start("server", &old).unwrap();
    fleet.start("robot", &old).unwrap();
    fleet.run_for(millis(10_500));
    fleet.crash("server");
    fleet.run_for(secs(10));
    fleet.start("server", &new).unwrap();
    fleet.restart("robot").unwrap();
    fleet.run_for(minutes(2));
    let sums = old_totals.items().into_iter().map(|it| it.sum);
    let mut sums: Vec<_> = sums.chain(totals.items().into_iter().map(|it| it.sum)).collect();
    sums.dedup();
    assert!(sums.len() > 100 && sums.iter().copied().eq(0..sums.len() as u32), "{sums:?}");
    assert!(texts.items().is_empty());

    fleet.start("robot", &new).unwrap();
    assert!(fleet.run_until(minutes(2), |fleet| fleet.outcome("robot").is_some()));
    let error = fleet.outcome("robot").unwrap().unwrap_err().to_string();
    assert!(error.contains("node `levels`: items wait in the backlog"), "{error}");
    assert!(error.contains("was `u32`, and is now text") && !error.contains("totals"), "{error}");

    fleet.start("server", &old).unwrap();
    fleet.start("robot", &old).unwrap();
    fleet.run_for(minutes(2));
    let mut levels = old_levels.items();
    levels.dedup();
    assert!(levels.len() > 200 && levels.iter().copied().eq(0..levels.len() as u32), "{levels:?}");
}
