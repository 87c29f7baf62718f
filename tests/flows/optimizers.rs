//! The passes on whole flows, with real links.

use rhea::prelude::*;
use rhea::simulation::{Conditions, Recorder, Simulation};
use rhea::testing::Script;
use rhea::{Args, Data, ExplainFormat, Status};
use serde_json::Value;

const FLEET: &str = "coordinator = 'server'\n[machines]\nserver = {}\na = {}\nb = {}\nc = {}\n";
const NO_PASSES: &str = "[strategies]\noptimizers = []";

fn flow<T: Data>(stream: &Stream<T>, config: &str) -> (Flow, Recorder<T>) {
    let recorder = Recorder::new();
    let flow = Flow::new("passes", [stream.sink(recorder.clone())]);
    (flow.config(rhea::config::parse(config).unwrap()), recorder)
}

fn run<T: Data>(stream: &Stream<T>, config: &str) -> (Vec<T>, Status) {
    let (flow, recorder) = flow(stream, config);
    let status = flow.run().unwrap();
    (recorder.items(), status)
}

fn explained(flow: &Flow) -> Value {
    serde_json::from_str(&flow.explain(ExplainFormat::Json).unwrap()).unwrap()
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|entry| &entry[field]).collect()
}

fn items_on_links(status: &Status) -> Vec<u64> {
    status.links.iter().map(|link| link.items).collect()
}

/// Figure 19 of the Rhea thesis.
#[test]
fn three_machines_send_only_the_items_that_pass_the_filter() {
    let sources = [("a", 0..1000u64), ("b", 1000..2000), ("c", 2000..3000)];
    let all = Stream::concat_all(sources.map(|(machine, range)| Stream::range(range).on(machine)));
    let stream = all.map(|n| n * 3).filter(|n| n % 10 == 0).take(300);
    let (items, status) = run(&stream, FLEET);
    assert_eq!(items, Vec::from_iter((0..300).map(|n| n * 30)));
    assert!(status.links.len() >= 3);
    for link in &status.links {
        let gathers = status.node("concat").unwrap().machine == link.from;
        assert_eq!(link.items, if gathers { 300 } else { 100 }, "{link:?}");
    }
    let (unoptimized, status) = run(&stream, &format!("{FLEET}{NO_PASSES}"));
    assert_eq!((unoptimized, items_on_links(&status)), (items, vec![1000; 3]));
}

/// Figure 29 of the Rhea thesis.
#[test]
fn nine_nodes_shrink_to_four_steps() {
    let left = Stream::from_iter([1, 2, 3]).repeat(2).map(|n| n + 1).map(|n| n * 2);
    let right = Stream::range(0..6).map(|n| n * 100);
    let stream = left.zip(right).map(|(a, b)| a + b);
    let explained = explained(&flow(&stream, "[machines.board]\nthreads = 4").0);
    assert_eq!(explained["before"]["nodes"].as_array().unwrap().len(), 9);
    let mut steps: Vec<_> =
        column(&explained["nodes"], "step").iter().map(|id| id.as_u64()).collect();
    steps.sort();
    steps.dedup();
    assert_eq!(steps.len(), 4);
    assert_eq!(column(&explained["rewrites"], "rule")[0], "repeat_in_source");
    assert_eq!(run(&stream, "").0, [4, 106, 208, 304, 406, 508]);
}

#[test]
fn unsound_rewrites_do_not_fire() {
    let parities = Stream::range(0..9u32).on("a").map(|n| n % 2).distinct();
    assert_eq!(run(&parities, FLEET).0, [0, 1]);

    let (numbers, never) = (|| Stream::range(0..3u32), Stream::never);
    for endless in [numbers().concat(never()), numbers().merge(never()), never().merge(numbers())] {
        let (flow, recorder) = flow(&endless, "[machines.only]");
        assert_eq!(explained(&flow)["rewrites"], Value::Array(Vec::new()));
        let mut fleet = Simulation::new(1);
        fleet.start("only", &flow).unwrap();
        assert!(!fleet.run_to_end(minutes(1)));
        assert_eq!((recorder.items(), recorder.end()), (vec![0, 1, 2], None));
    }
}

/// Each pass alone, all of them, and none.
fn each_choice_of_passes() -> [String; 5] {
    let all = "'filtering', 'granularity', 'placement'";
    ["", "'filtering'", "'granularity'", "'placement'", all]
        .map(|passes| format!("{FLEET}[strategies]\noptimizers = [{passes}]"))
}

#[test]
fn a_filter_starves_no_window_wherever_it_is_placed() {
    let open = |machine| {
        let rows = Script::new([(1, 80), (5, 10), (12, 10)].map(|row| (millis(1), row)));
        rows.live().on(machine).event_time(|row: &(i64, u8)| Timestamp::from_secs(row.0), secs(0))
    };
    for (rows, expected) in [(Stream::from(open("a")), 1), (open("a").merge(open("b")), 2)] {
        let high = rows.map(|row| row.1).filter(|value| *value > 50);
        let counts = high.window(Window::tumbling(secs(10))).aggregate(agg::count());
        let first = counts.first().map(|window| (window.start, window.value));
        for config in each_choice_of_passes() {
            let within_a_minute = first.timeout(minutes(1));
            assert_eq!(run(&within_a_minute, &config).0, [(Timestamp::EPOCH, expected)]);
        }
    }
}

#[test]
fn a_cycle_whose_body_ignores_it_waits_for_that_body_under_every_pass() {
    let stream = Stream::just(1).feedback(|_| Stream::timer(millis(20)).map(|n| n + 2));
    for config in each_choice_of_passes() {
        assert_eq!(run(&stream, &config).0, [1, 2], "{config}");
    }
}

fn readings(machine: &str) -> Stream<(i64, u8)> {
    Stream::from_iter((0..6000).map(|at| (at, (at % 4) as u8))).on(machine)
}

#[test]
fn the_window_of_one_source_runs_beside_it() {
    let keyed =
        readings("a").key_by(|row| row.1).event_time(|row| Timestamp::from_secs(row.0), secs(0));
    let counts = keyed
        .filter(|row| row.0 >= 0)
        .window(Window::tumbling(minutes(10)))
        .aggregate(agg::count());
    let (windows, status) = run(&counts, FLEET);
    assert_eq!((windows.len(), items_on_links(&status)), (40, vec![40]));
    assert_eq!(status.node("window").unwrap().machine, "a");
}

#[test]
fn several_sources_of_one_window_send_partials() {
    let stamped =
        |machine| readings(machine).event_time(|row| Timestamp::from_secs(row.0), secs(0));
    let all = stamped("a").merge(stamped("b")).merge(stamped("c"));
    let counts =
        all.key_by(|row| row.1).window(Window::tumbling(minutes(10))).aggregate(agg::count());
    let (windows, status) = run(&counts, FLEET);
    assert!(windows.len() == 40 && windows.iter().all(|window| window.value == 450));
    assert!(items_on_links(&status).iter().all(|&items| items <= 80), "{:?}", status.links);
    assert_eq!(run(&counts, &format!("{FLEET}{NO_PASSES}")).0, windows);
}

#[test]
fn a_report_corrects_a_wrong_hint_in_the_next_plan() {
    let rare = Stream::range(0..1000u64).on("a").flat_map(|n| (n % 100 == 0).then_some(n));
    let (flow, _) = flow(&rare.name("rare").hint_selectivity(5.0), FLEET);
    let directory = tempfile::tempdir().unwrap();
    let report = directory.path().join("report.json");
    let (mut writing, mut reading) = (Args::default(), Args::default());
    (writing.report, reading.plan_from) = (Some(report.clone()), Some(report.clone()));
    let runs_on = |flow: Flow| flow.run().unwrap().node("rare").unwrap().machine.clone();

    let refused = flow.clone().args(reading.clone()).run().unwrap_err().to_string();
    assert!(refused.contains("cannot plan from") && refused.contains("--report"), "{refused}");
    let by_key = format!("{FLEET}[strategies]\nplan_from = '{}'", report.display());
    let by_key = flow.clone().config(rhea::config::parse(&by_key).unwrap());
    assert_eq!(runs_on(by_key.clone().args(writing)), "server");
    assert_eq!(runs_on(flow.args(reading.clone())), "a");
    assert_eq!(runs_on(by_key), "a");

    let other = Flow::new("other", [rare.sink(Recorder::new())]).args(reading);
    assert!(other.run().unwrap_err().to_string().contains("not a report of the flow `other`"));
}

#[test]
fn a_machine_that_never_answers_neither_hangs_planning_nor_gets_a_free_node() {
    let config = "coordinator = 'server'\n[machines]\nserver = {}\nnear.skills = ['gpu']\nfar.skills = ['gpu']\n\
                  [[rtt]]\nbetween = ['server', 'near']\ntime = '1ms'";
    let (flow, recorder) = flow(&Stream::range(0..3).map(|n| n + 1).needs("gpu"), config);
    let mut fleet = Simulation::new(1);
    fleet.set_conditions(Conditions::default().delay(millis(50)));
    fleet.start("server", &flow).unwrap();
    fleet.start("far", &flow).unwrap();
    assert!(fleet.run_until(minutes(1), |_| recorder.end().is_some()));
    assert_eq!(recorder.items(), [1, 2, 3]);
    assert_eq!(fleet.status("far").node("map").unwrap().machine, "far");
}
